#include "capture/trace/kernel_functions.h"

#include <stdio.h>

#include "base/clock.h"
#include "base/error.h"
#include "capture/trace/events.h"
#include "capture/trace_pattern.h"
#include "symbols/function_name.h"
#include "symbols/sorted.h"

/* A probe may be moved past a landing pad, and x86 reports the address after it. */
#define MAX_ENTRY_DISTANCE 16

typedef struct {
    uint64_t address;
    Function *function;
    GArray *fds;
} Entry;

struct KernelFunctions {
    GArray *entries; /* sorted */
    uint64_t getppid_address;
    GArray *measuring_fds;
};

static void add_symbol(KernelFunctions *functions, const char *const *patterns, bool *is_matched,
                       uint64_t address, const char *symbol)
{
    if (g_str_equal(symbol, "__x64_sys_getppid") || g_str_equal(symbol, "__arm64_sys_getppid"))
        functions->getppid_address = address;
    if (strstr(symbol, ".cold") || strstr(symbol, ".part.") || g_str_has_prefix(symbol, "__pfx_"))
        return;
    g_autofree char *name = function_name_base(symbol);
    bool is_wanted = false;
    for (size_t i = 0; patterns[i]; i++) {
        if (trace_pattern_matches(patterns[i], TRACE_KERNEL, name))
            is_wanted = is_matched[i] = true;
    }
    GArray *entries = functions->entries;
    if (!is_wanted || entries->len > TRACE_MAX_FUNCTIONS ||
        (entries->len && g_array_index(entries, Entry, entries->len - 1).address == address))
        return;
    Entry entry = {address, function_new(name), g_array_new(FALSE, FALSE, sizeof(int))};
    g_array_append_val(entries, entry);
}

static bool find_functions(KernelFunctions *functions, const char *const *patterns, GError **error)
{
    if (!probe_events_exist("kprobe"))
        return fail(error, ERROR_UNSUPPORTED,
                    "cannot trace '%s': this kernel has no kprobes (CONFIG_KPROBE_EVENTS).",
                    *patterns);
    FILE *file = fopen("/proc/kallsyms", "re");
    if (!file)
        return fail_errno(error, "cannot read /proc/kallsyms");
    g_autofree bool *is_matched = g_new0(bool, g_strv_length((char **)patterns));
    for (char line[1024], *rest; fgets(line, sizeof line, file);) { /* "ADDRESS TYPE NAME" */
        uint64_t address = g_ascii_strtoull(line, &rest, 16);
        line[strcspn(line, "\t\n")] = '\0';
        if (address && strlen(rest) > 3 && strchr("tTwW", rest[1]))
            add_symbol(functions, patterns, is_matched, address, rest + 3);
    }
    fclose(file);
    sorted_sort(functions->entries);
    for (size_t i = 0; patterns[i]; i++) {
        if (!is_matched[i])
            return fail(error, ERROR_USAGE,
                        "--trace '%s' matches no function in /proc/kallsyms. It may have been "
                        "inlined, or kernel.kptr_restrict may hide it.",
                        patterns[i]);
    }
    return functions->entries->len <= TRACE_MAX_FUNCTIONS ||
           fail(error, ERROR_USAGE,
                "--trace matches more than %d functions of the kernel. Narrow the pattern.",
                TRACE_MAX_FUNCTIONS);
}

KernelFunctions *kernel_functions_new(const char *const *patterns, GError **error)
{
    KernelFunctions *functions = g_new0(KernelFunctions, 1);
    functions->entries = g_array_new(FALSE, FALSE, sizeof(Entry));
    functions->measuring_fds = g_array_new(FALSE, FALSE, sizeof(int));
    if (find_functions(functions, patterns, error))
        return functions;
    g_autoptr(GArray) none = g_array_new(FALSE, FALSE, sizeof(int));
    kernel_functions_free(functions, none);
    return NULL;
}

void kernel_functions_free(KernelFunctions *functions, GArray *fds)
{
    for (guint i = 0; i < functions->entries->len; i++) {
        Entry *entry = &g_array_index(functions->entries, Entry, i);
        g_array_append_vals(fds, entry->fds->data, entry->fds->len);
        g_array_unref(entry->fds);
        function_free(entry->function);
    }
    g_array_unref(functions->entries);
    g_array_unref(functions->measuring_fds);
    g_free(functions);
}

guint kernel_functions_count(const KernelFunctions *functions)
{
    return functions->entries->len;
}

void kernel_functions_attach(KernelFunctions *functions, int entry_program_fd,
                             int return_program_fd, Sink *sink)
{
    int64_t hit_cost_ns = probe_events_measure_kernel_ns(
        functions->getppid_address, return_program_fd, functions->measuring_fds);
    for (guint i = 0; i < functions->entries->len; i++) {
        Entry *entry = &g_array_index(functions->entries, Entry, i);
        Probe *probe = &entry->function->probe;
        for (int is_return = 1, fd = 0; is_return >= 0 && fd >= 0; is_return--) {
            fd = probe_event_open_kernel(entry->address, is_return,
                                         is_return ? return_program_fd : entry_program_fd);
            if (fd >= 0)
                g_array_prepend_val(entry->fds, fd);
            else
                sink_warn(sink, "cannot trace kernel:%s: the kernel refused a probe (%s)",
                          probe->name, g_strerror(errno));
        }
        probe->id = probe_new_id();
        probe->origin = ORIGIN_KPROBE;
        probe->file = "[kernel]";
        probe->cost_ns = 2 * hit_cost_ns;
        sink->probe(sink, probe);
    }
    probe_events_close(functions->measuring_fds);
}

Function *kernel_functions_find(const KernelFunctions *functions, uint64_t address)
{
    const Entry *entry = sorted_floor(functions->entries, address);
    return entry && address - entry->address <= MAX_ENTRY_DISTANCE ? entry->function : NULL;
}

void kernel_functions_detach(KernelFunctions *functions, Function *function, Sink *sink)
{
    function->probe.governed = GOVERNED_OFF;
    function->probe.governed_ns = function->detached_ns = clock_now_ns();
    sink->probe(sink, &function->probe);
    for (guint i = 0; i < functions->entries->len; i++) {
        const Entry *entry = &g_array_index(functions->entries, Entry, i);
        if (entry->function == function)
            probe_events_close(entry->fds);
    }
}
