#include "symbols/kernel_symbols.h"

#include <stdio.h>

#include "base/error.h"
#include "unit.h"

static KernelSymbols *read_planted(const char *kallsyms, const char *modules, GError **error)
{
    g_autofree char *folder = g_dir_make_tmp("sonde-XXXXXX", NULL);
    g_autofree char *kallsyms_path = g_build_filename(folder, "kallsyms", NULL);
    g_autofree char *modules_path = g_build_filename(folder, "modules", NULL);
    g_assert_true(g_file_set_contents(kallsyms_path, kallsyms, -1, NULL));
    g_assert_true(g_file_set_contents(modules_path, modules, -1, NULL));
    KernelSymbols *symbols = kernel_symbols_read(folder, error);
    remove(kallsyms_path);
    remove(modules_path);
    remove(folder);
    return symbols;
}

TEST(kernel_symbols, names_stop_at_the_end_of_the_kernel_and_of_each_module)
{
    g_autoptr(KernelSymbols) symbols = read_planted("1000 T _stext\n"
                                                    "1000 T __startup\n"
                                                    "1100 T __sched_text_start\n"
                                                    "1100 t __schedule\n"
                                                    "1200 T _etext\n"
                                                    "1300 D jiffies\n"
                                                    "9100 t second\t[disk]\n"
                                                    "9000 t first\t[disk]\n",
                                                    "disk 4096 1 - Live 0x9000\n"
                                                    "late 4096 0 - Live 0xb000 (O)\n",
                                                    NULL);
    g_assert_cmphex(kernel_symbols_anchor(symbols), ==, 0x1000);
    g_assert_null(kernel_symbols_find(symbols, 0xfff));
    g_assert_cmpstr(kernel_symbols_find(symbols, 0x1000), ==, "__startup");
    g_assert_cmpstr(kernel_symbols_find(symbols, 0x11ff), ==, "__schedule");
    g_assert_null(kernel_symbols_find(symbols, 0x1310));
    g_assert_cmpstr(kernel_symbols_find(symbols, 0x90ff), ==, "first");
    g_assert_cmpstr(kernel_symbols_find(symbols, 0x9fff), ==, "second");
    g_assert_null(kernel_symbols_find(symbols, 0xa000));
    g_assert_null(kernel_symbols_find(symbols, 0xb010));
}

TEST(kernel_symbols, hidden_addresses_are_an_error_with_a_remedy)
{
    g_autoptr(GError) error = NULL;
    g_assert_null(
        read_planted("0000000000000000 T _stext\n0000000000000000 T schedule\n", "", &error));
    g_assert_error(error, SONDE_ERROR, ERROR_PERMISSION);
    g_assert_nonnull(strstr(error->message, "kptr_restrict"));
}
