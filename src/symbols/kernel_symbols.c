/* kallsyms gives no sizes. A symbol reaches to the next one, but not past the end of its part of
 * the kernel, its module or its BPF program: code that came or went since must get no name. */
#include "symbols/kernel_symbols.h"

#include <linux/bpf.h>
#include <stdio.h>
#include <sys/syscall.h>

#include "base/descriptor.h"
#include "base/error.h"
#include "elf/image.h"
#include "symbols/function_name.h"
#include "symbols/sorted.h"

enum {
    MAX_BPF_FUNCTIONS = 256,
    TRAMPOLINE_BYTES = 4096
};

typedef struct {
    uint64_t start;
    uint32_t name; /* an offset in `names` */
    bool is_global;
} Entry;

typedef struct {
    uint64_t start;
    uint64_t end;
} Region;

struct KernelSymbols {
    GArray *entries;
    GString *names;
    GArray *regions;
    uint64_t anchor;
};

G_DEFINE_AUTOPTR_CLEANUP_FUNC(FILE, fclose)

static void add_region(KernelSymbols *symbols, uint64_t start, uint64_t end)
{
    Region region = {start, end};
    if (start && start < end)
        g_array_append_val(symbols->regions, region);
}

/* A line is "ADDRESS TYPE NAME", and then a tab and "[OWNER]" unless it is the kernel's own. */
static void add_line(KernelSymbols *symbols, char *line, uint64_t *init_start)
{
    char *rest;
    uint64_t address = g_ascii_strtoull(line, &rest, 16);
    if (!address || strnlen(rest, 4) < 4)
        return;
    char type = rest[1];
    char *name = rest + 3;
    size_t length = strcspn(name, "\t\n");
    bool is_trampoline = g_str_has_prefix(name + length, "\t[__builtin__");
    name[length] = '\0';

    if (g_str_equal(name, KERNEL_ANCHOR_SYMBOL))
        symbols->anchor = address;
    else if (g_str_equal(name, "_etext"))
        add_region(symbols, symbols->anchor, address);
    else if (g_str_equal(name, "_sinittext"))
        *init_start = address;
    else if (g_str_equal(name, "_einittext"))
        add_region(symbols, *init_start, address);
    else if (is_trampoline)
        add_region(symbols, address, address + TRAMPOLINE_BYTES);

    /* "__pfx_" names the padding before a function, which never runs. */
    if (!strchr("tTwW", type) || *name == '$' || g_str_has_prefix(name, "__pfx_"))
        return;
    Entry entry = {address, (uint32_t)symbols->names->len, g_ascii_isupper(type)};
    g_array_append_val(symbols->entries, entry);
    g_string_append_len(symbols->names, name, (gssize)length + 1);
}

/* A line is "NAME SIZE USES USERS STATE ADDRESS". A kernel without modules has no such file. */
static void add_modules(KernelSymbols *symbols, const char *proc_path)
{
    g_autofree char *path = g_build_filename(proc_path, "modules", NULL);
    g_autofree char *text = NULL;
    if (!g_file_get_contents(path, &text, NULL, NULL))
        return;
    g_auto(GStrv) lines = g_strsplit(text, "\n", -1);
    for (char **line = lines; *line; line++) {
        g_auto(GStrv) fields = g_strsplit(*line, " ", -1);
        if (g_strv_length(fields) >= 6) {
            uint64_t start = g_ascii_strtoull(fields[5], NULL, 16);
            add_region(symbols, start, start + g_ascii_strtoull(fields[1], NULL, 10));
        }
    }
}

static int bpf_call(int command, union bpf_attr *attributes)
{
    return (int)syscall(SYS_bpf, command, attributes, sizeof *attributes);
}

static void add_bpf_program(KernelSymbols *symbols, uint32_t id)
{
    union bpf_attr attributes;
    memset(&attributes, 0, sizeof attributes);
    attributes.prog_id = id;
    g_auto(Descriptor) fd = bpf_call(BPF_PROG_GET_FD_BY_ID, &attributes);

    uint64_t starts[MAX_BPF_FUNCTIONS] = {0};
    uint32_t sizes[MAX_BPF_FUNCTIONS] = {0};
    struct bpf_prog_info info;
    memset(&info, 0, sizeof info);
    info.nr_jited_ksyms = info.nr_jited_func_lens = MAX_BPF_FUNCTIONS;
    info.jited_ksyms = (uintptr_t)starts;
    info.jited_func_lens = (uintptr_t)sizes;
    attributes.info.bpf_fd = fd;
    attributes.info.info_len = sizeof info;
    attributes.info.info = (uintptr_t)&info;
    if (fd < 0 || bpf_call(BPF_OBJ_GET_INFO_BY_FD, &attributes) < 0)
        return;
    for (size_t i = 0; i < MAX_BPF_FUNCTIONS; i++)
        add_region(symbols, starts[i], starts[i] + sizes[i]);
}

static void add_bpf_programs(KernelSymbols *symbols)
{
    union bpf_attr attributes;
    memset(&attributes, 0, sizeof attributes);
    for (; bpf_call(BPF_PROG_GET_NEXT_ID, &attributes) == 0;
         attributes.start_id = attributes.next_id)
        add_bpf_program(symbols, attributes.next_id);
}

KernelSymbols *kernel_symbols_read(const char *proc_path, GError **error)
{
    g_autofree char *path = g_build_filename(proc_path, "kallsyms", NULL);
    g_autoptr(FILE) file = fopen(path, "re");
    if (!file) {
        error_set_errno(error, "cannot read %s", path);
        return NULL;
    }
    g_autoptr(KernelSymbols) symbols = g_new0(KernelSymbols, 1);
    symbols->entries = g_array_new(FALSE, FALSE, sizeof(Entry));
    symbols->names = g_string_new(NULL);
    symbols->regions = g_array_new(FALSE, FALSE, sizeof(Region));

    char line[1024];
    uint64_t init_start = 0;
    while (fgets(line, sizeof line, file))
        add_line(symbols, line, &init_start);
    if (!symbols->entries->len) {
        error_set(error, ERROR_PERMISSION,
                  "%s hides its addresses. Run with sudo, with the sysctl kernel.kptr_restrict at "
                  "0 or 1",
                  path);
        return NULL;
    }
    add_modules(symbols, proc_path);
    add_bpf_programs(symbols);
    sorted_sort(symbols->entries);
    sorted_sort(symbols->regions);
    return g_steal_pointer(&symbols);
}

void kernel_symbols_free(KernelSymbols *symbols)
{
    g_array_unref(symbols->entries);
    g_string_free(symbols->names, TRUE);
    g_array_unref(symbols->regions);
    g_free(symbols);
}

/* Lower is better. A name like "__sched_text_start" only marks where a section begins. */
static size_t alias_rank(const KernelSymbols *symbols, const Entry *entry)
{
    const char *name = symbols->names->str + entry->name;
    size_t rank = g_str_has_suffix(name, "text_start") || g_str_has_suffix(name, "text_end") ||
                  g_str_equal(name, "_text") || g_str_equal(name, "_stext");
    rank = rank * 32 + (size_t)(function_name_obscurity(name) + 1);
    rank = rank * 2 + !entry->is_global;
    return rank * 1024 + strlen(name);
}

const char *kernel_symbols_find(const KernelSymbols *symbols, uint64_t address)
{
    const Region *region = sorted_floor(symbols->regions, address);
    const Entry *last = sorted_floor(symbols->entries, address);
    if (!region || !last || address >= region->end || last->start < region->start)
        return NULL;
    const Entry *first = (const Entry *)symbols->entries->data;
    const Entry *best = last;
    for (const Entry *alias = last; alias > first && alias[-1].start == last->start; alias--) {
        if (alias_rank(symbols, alias - 1) < alias_rank(symbols, best))
            best = alias - 1;
    }
    return symbols->names->str + best->name;
}

uint64_t kernel_symbols_anchor(const KernelSymbols *symbols)
{
    return symbols->anchor;
}

char *kernel_build_id(void)
{
    g_autofree char *notes = NULL;
    size_t size;
    if (!g_file_get_contents("/sys/kernel/notes", &notes, &size, NULL))
        return NULL;
    return image_build_id_in_notes(cursor_over(notes, size), 4);
}
