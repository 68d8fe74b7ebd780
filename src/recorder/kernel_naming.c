#include "recorder/kernel_naming.h"

#include <inttypes.h>

#include "base/clock.h"
#include "symbols/function_name.h"
#include "symbols/kernel_symbols.h"
#include "symbols/protocol.h"

struct KernelNaming {
    StoreWriter *writer;
    Sink *warnings;
    KernelSymbols *symbols;
    /* An unknown address may be in a module or BPF program that was loaded since. Reading takes
     * tens of milliseconds and may not help, so it is repeated ever more rarely. */
    int64_t next_read_ns;
    int64_t read_interval_ns;
};

KernelNaming *kernel_naming_new(StoreWriter *writer, Sink *warnings)
{
    KernelNaming *naming = g_new(KernelNaming, 1);
    *naming = (KernelNaming){writer, warnings, .read_interval_ns = NS_PER_S / 2};
    return naming;
}

void kernel_naming_free(KernelNaming *naming)
{
    g_clear_pointer(&naming->symbols, kernel_symbols_free);
    g_free(naming);
}

static void record_identity(KernelNaming *naming, const Binary *binary)
{
    g_autofree char *build_id = kernel_build_id();
    if (build_id)
        store_writer_set_build_id(naming->writer, binary->id, build_id);
    if (naming->symbols) {
        g_autofree char *anchor =
            g_strdup_printf("0x%" PRIx64, kernel_symbols_anchor(naming->symbols));
        Sink *sink = store_writer_sink(naming->writer);
        sink->property(sink, KERNEL_ANCHOR_PROPERTY, anchor);
    }
}

static void read_symbols(KernelNaming *naming, const Binary *binary)
{
    g_autoptr(GError) error = NULL;
    g_clear_pointer(&naming->symbols, kernel_symbols_free);
    naming->symbols = kernel_symbols_read("/proc", &error);
    if (!naming->next_read_ns)
        record_identity(naming, binary);
    naming->next_read_ns = naming->symbols ? clock_now_ns() + naming->read_interval_ns : INT64_MAX;
    naming->read_interval_ns = MIN(naming->read_interval_ns * 2, 60 * NS_PER_S);
    if (!naming->symbols) {
        g_autofree char *message =
            g_strdup_printf("kernel frames have no names: %s.", error->message);
        naming->warnings->warning(naming->warnings, message);
    }
}

static const char *find(const KernelNaming *naming, uint64_t address)
{
    return naming->symbols ? kernel_symbols_find(naming->symbols, address) : NULL;
}

void kernel_naming_add(KernelNaming *naming, const Binary *binary, GArray *queries)
{
    for (size_t i = 0; i < queries->len; i++) {
        const SymbolQuery *query = &g_array_index(queries, SymbolQuery, i);
        if (!find(naming, query->position) && clock_now_ns() >= naming->next_read_ns)
            read_symbols(naming, binary);
        const char *symbol = find(naming, query->position);
        if (!symbol)
            continue;
        g_autofree char *function = function_name_demangle(symbol);
        FrameNaming found = {NAMING_SYMBOL, 0, symbol, &(FrameName){.function = function}, 1};
        store_writer_name_frame(naming->writer, query->frame_id, &found);
    }
}
