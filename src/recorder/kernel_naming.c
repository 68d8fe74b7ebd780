#include "recorder/kernel_naming.h"

#include <inttypes.h>

#include "base/clock.h"
#include "symbols/function_name.h"
#include "symbols/kernel_symbols.h"
#include "symbols/protocol.h"

struct EarlySymbols {
    GThread *thread;
};

struct KernelNaming {
    StoreWriter *writer;
    Sink *warnings;
    EarlySymbols *early; /* until the first read */
    KernelSymbols *symbols;
    /* An unknown address may be in a module or BPF program that was loaded since. Reading takes
     * tens of milliseconds and may not help, so it is repeated ever more rarely. */
    int64_t next_read_ns;
    int64_t read_interval_ns;
};

static void *read_early(G_GNUC_UNUSED void *unused)
{
    return kernel_symbols_read("/proc", NULL);
}

EarlySymbols *early_symbols_start(void)
{
    EarlySymbols *early = g_new(EarlySymbols, 1);
    early->thread = g_thread_new("sonde-naming", read_early, NULL);
    return early;
}

/* NULL if they could not be read. */
static KernelSymbols *early_symbols_finish(EarlySymbols *early)
{
    KernelSymbols *symbols = g_thread_join(early->thread);
    g_free(early);
    return symbols;
}

void early_symbols_free(EarlySymbols *early)
{
    KernelSymbols *symbols = early_symbols_finish(early);
    g_clear_pointer(&symbols, kernel_symbols_free);
}

void kernel_naming_adopt(KernelNaming *naming, EarlySymbols *early)
{
    naming->early = early;
}

KernelNaming *kernel_naming_new(StoreWriter *writer, Sink *warnings)
{
    KernelNaming *naming = g_new(KernelNaming, 1);
    *naming = (KernelNaming){writer, warnings, .read_interval_ns = NS_PER_S / 2};
    return naming;
}

void kernel_naming_free(KernelNaming *naming)
{
    g_clear_pointer(&naming->early, early_symbols_free);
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
    bool is_early = naming->early != NULL;
    if (is_early)
        naming->symbols = early_symbols_finish(g_steal_pointer(&naming->early));
    if (!naming->symbols)
        naming->symbols = kernel_symbols_read("/proc", &error);
    if (!naming->next_read_ns)
        record_identity(naming, binary);
    naming->next_read_ns = naming->symbols ? clock_now_ns() + naming->read_interval_ns : INT64_MAX;
    if (is_early && naming->symbols)
        naming->next_read_ns = 1; /* at once: it may lack our own BPF programs */
    naming->read_interval_ns = MIN(naming->read_interval_ns * 2, 60 * NS_PER_S);
    if (!naming->symbols)
        sink_warn(naming->warnings, "kernel frames have no names: %s.", error->message);
}

static const char *find(const KernelNaming *naming, uint64_t address)
{
    return naming->symbols ? kernel_symbols_find(naming->symbols, address) : NULL;
}

void kernel_naming_add(KernelNaming *naming, const Binary *binary, GArray *queries)
{
    for (size_t i = 0; i < queries->len; i++) {
        const SymbolQuery *query = &g_array_index(queries, SymbolQuery, i);
        const char *symbol;
        while (!(symbol = find(naming, query->position)) && clock_now_ns() >= naming->next_read_ns)
            read_symbols(naming, binary);
        if (!symbol)
            continue;
        g_autofree char *function = function_name_demangle(symbol);
        FrameNaming found = {NAMING_SYMBOL, 0, symbol, &(FrameName){.function = function}, 1};
        store_writer_name_frame(naming->writer, query->frame_id, &found);
    }
}
