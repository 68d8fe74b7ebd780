/* sonde symbolize: adds names to a recording afterwards. */
#include "recorder/symbolize.h"

#include <inttypes.h>

#include "base/text.h"
#include "base/units.h"
#include "cli/command.h"
#include "history/history.h"

static void print_results(const char *path, const GArray *results)
{
    int64_t named_count = 0;
    int64_t sourced_count = 0;
    int64_t unnamed_count = 0;
    if (results->len)
        printf("%8s %8s %8s %8s  %s\n", "Frames", "+Names", "+Lines", "Unnamed", "Binary");
    for (size_t i = 0; i < results->len; i++) {
        const SymbolizedBinary *binary = &g_array_index(results, SymbolizedBinary, i);
        g_autofree char *name = text_printable(binary->path);
        printf("%8" PRId64 " %8" PRId64 " %8" PRId64 " %8" PRId64 "  %s", binary->frame_count,
               binary->named_count, binary->sourced_count, binary->unnamed_count, name);
        if (binary->unnamed_count && binary->build_id)
            printf(" (build id %s)", binary->build_id);
        else if (binary->unnamed_count)
            printf(" (no build id, so no file can be matched to it)");
        putchar('\n');
        if (binary->failure)
            command_say("%s: %s.", binary->path, binary->failure);
        named_count += binary->named_count;
        sourced_count += binary->sourced_count;
        unnamed_count += binary->unnamed_count;
    }
    g_autofree char *name = text_printable(path);
    printf("%s: added names to %s frames and lines to %s.\n", name, units_count(named_count).text,
           units_count(sourced_count).text);
    if (unnamed_count)
        puts("For the rest, install debug packages, set DEBUGINFOD_URLS or give --symfs.");
}

static int run(const Command *command, int argc, char **argv)
{
    g_autofree char *symfs = NULL;
    g_autofree char *vmlinux = NULL;
    const GOptionEntry options[] = {
        {"symfs", 0, 0, G_OPTION_ARG_FILENAME, &symfs,
         "Look first in DIR: a copy of the recorded root, or a folder of files", "DIR"},
        {"vmlinux", 0, 0, G_OPTION_ARG_FILENAME, &vmlinux,
         "Add lines and inlined functions to kernel frames from FILE", "FILE"},
        {0},
    };
    g_autoptr(GError) error = NULL;
    g_autoptr(GOptionContext) parser = command_parser(command, options);
    if (!command_parse(command, parser, &argc, &argv, &error))
        return command_fail(error);
    if (argc > 2) {
        command_say("symbolize takes one recording. See 'sonde symbolize --help'.");
        return EXIT_BAD_INPUT;
    }
    const char *path = argc > 1 ? argv[1] : DEFAULT_RECORDING;
    if (history_is_at(path)) {
        command_say("symbolize takes a recording's file. An agent keeps no addresses, and names "
                    "functions as it runs: install the symbols on its host, and restart it.");
        return EXIT_BAD_INPUT;
    }
    g_autoptr(GArray) results = symbolize_recording(path, &(FileOptions){symfs, vmlinux}, &error);
    if (!results)
        return command_fail(error);
    print_results(path, results);
    return 0;
}

const Command symbolize_command = {
    .name = "symbolize",
    .arguments = "[FILE]",
    .summary = "Add names to a recording, from symbols installed since or kept elsewhere",
    .examples = "  sudo apt install libc6-dbg && sonde symbolize\n"
                "  sonde symbolize board.sonde --symfs ~/sysroot --vmlinux ~/linux/vmlinux\n\n"
                "The recording is changed in place. A file is used only if it has the recorded\n"
                "build id. The servers in DEBUGINFOD_URLS are asked for what is missing.\n",
    .run = run,
};
