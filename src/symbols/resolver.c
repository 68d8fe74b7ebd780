#include "symbols/resolver.h"

#include <inttypes.h>

#include "elf/frame_index.h"
#include "elf/go_table.h"
#include "symbols/dwarf_sources.h"
#include "symbols/function_name.h"
#include "symbols/mini_debug.h"
#include "symbols/plt.h"

enum {
    BINARY,
    DEBUG,
    MINI_DEBUG,
    ALTERNATE,
    IMAGE_COUNT
};
enum {
    MAX_REMEMBERED_NAMES = 1024
};

struct Resolver {
    Image *images[IMAGE_COUNT]; /* any may be NULL */
    char *label;
    SymbolTable *symbols;
    GoTable *go;
    Plt *plt;
    FrameIndex *frames;    /* made when first needed */
    DwarfSources *sources; /* likewise */
    bool has_read_sources;

    GHashTable *demangled; /* by linkage name */
    GArray *names;         /* of the last naming */
    char *made_name;       /* likewise */
};

Resolver *resolver_new(Image *binary, Image *debug, Image *alternate, const char *label)
{
    Resolver *resolver = g_new(Resolver, 1);
    *resolver = (Resolver){
        .images = {[BINARY] = binary, [DEBUG] = debug, [ALTERNATE] = alternate},
        .label = g_strdup(label),
        .go = binary ? go_table_new(binary) : NULL,
        .demangled = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free),
        .names = g_array_new(FALSE, FALSE, sizeof(FrameName)),
    };
    if (binary && !(debug && image_has_section(debug, ".symtab")))
        resolver->images[MINI_DEBUG] = mini_debug_open(binary);
    resolver->symbols = symbol_table_new(resolver->images);
    resolver->plt = binary ? plt_new(binary, resolver->symbols) : NULL;
    return resolver;
}

void resolver_forget_sources(Resolver *resolver)
{
    g_clear_pointer(&resolver->sources, dwarf_sources_free);
    resolver->has_read_sources = false;
}

void resolver_free(Resolver *resolver)
{
    resolver_forget_sources(resolver);
    g_clear_pointer(&resolver->frames, frame_index_free);
    g_clear_pointer(&resolver->plt, plt_free);
    go_table_free(resolver->go);
    symbol_table_free(resolver->symbols);
    g_hash_table_unref(resolver->demangled);
    g_array_unref(resolver->names);
    for (size_t i = 0; i < IMAGE_COUNT; i++)
        image_free(resolver->images[i]);
    g_free(resolver->made_name);
    g_free(resolver->label);
    g_free(resolver);
}

void resolver_trim(Resolver *resolver)
{
    for (size_t i = 0; i < IMAGE_COUNT; i++) {
        if (resolver->images[i])
            image_trim(resolver->images[i]);
    }
}

bool resolver_address(const Resolver *resolver, uint64_t offset, uint64_t *address)
{
    return resolver->images[BINARY] &&
           image_code_address(resolver->images[BINARY], offset, address);
}

static const char *demangle(Resolver *resolver, const char *symbol)
{
    char *name = g_hash_table_lookup(resolver->demangled, symbol);
    if (!name) {
        name = function_name_demangle(symbol);
        g_hash_table_insert(resolver->demangled, g_strdup(symbol), name);
    }
    return name;
}

/* "_IO_fwrite.cold" is a part of the function that is known as "fwrite". */
static const char *name_of_symbol(Resolver *resolver, const char *symbol)
{
    g_autofree char *base = strchr(symbol, '.') ? function_name_base(symbol) : NULL;
    const char *whole = base ? symbol_table_preferred(resolver->symbols, base) : NULL;
    return demangle(resolver, whole ? whole : symbol);
}

/* An inlined "__libc_malloc" is "malloc". Other aliases may only be code that came out alike. */
static const char *name_of_inlined(Resolver *resolver, const char *symbol)
{
    const char *preferred =
        *symbol == '_' ? symbol_table_preferred(resolver->symbols, symbol) : NULL;
    return demangle(resolver, preferred ? preferred : symbol);
}

/* The entry that covers `address` or, in a gap, the next one. */
static bool find_frame_entry(Resolver *resolver, uint64_t address, FrameEntry *entry)
{
    if (!resolver->frames)
        resolver->frames =
            frame_index_new(resolver->images[resolver->images[BINARY] ? BINARY : DEBUG]);
    return frame_index_find(resolver->frames, address, entry);
}

/* A symbol without a size reaches to the next boundary that the unwind tables show. */
static bool label_reaches(Resolver *resolver, const Symbol *label, uint64_t address)
{
    FrameEntry entry;
    bool has_entry = find_frame_entry(resolver, label->start, &entry);
    if (has_entry && entry.start <= label->start)
        return address < entry.end;
    return !label->is_dynamic && (!has_entry || address < entry.start);
}

const Image *resolver_binary(const Resolver *resolver)
{
    return resolver->images[BINARY];
}

bool resolver_bounds(Resolver *resolver, uint64_t address, uint64_t *start, uint64_t *end)
{
    Symbol symbol;
    GoFunction function;
    FrameEntry entry = {0};
    if (symbol_table_find(resolver->symbols, address, &symbol) && symbol.size)
        entry = (FrameEntry){.start = symbol.start, .end = symbol.start + symbol.size};
    else if (resolver->go && go_table_find(resolver->go, address, &function))
        entry = (FrameEntry){.start = function.start, .end = function.end};
    else if (!find_frame_entry(resolver, address, &entry))
        return false;
    *start = entry.start;
    *end = entry.end;
    return *start <= address && address < *end;
}

static const char *find_symbol(Resolver *resolver, uint64_t address)
{
    Symbol symbol;
    if (symbol_table_find(resolver->symbols, address, &symbol) &&
        (symbol.size || label_reaches(resolver, &symbol, address)))
        return symbol.name;
    /* A signal handler returns to the very start of a trampoline, so its frame lies just before. */
    FrameEntry entry;
    if (symbol_table_find(resolver->symbols, address + 1, &symbol) && symbol.start == address + 1 &&
        find_frame_entry(resolver, address, &entry) && entry.start <= address &&
        entry.is_signal_frame)
        return symbol.name;
    return NULL;
}

/* Go's table comes before the symbols, whose names differ, so that stripping changes nothing. */
static bool name_from_go(Resolver *resolver, FrameNaming *naming)
{
    GoFunction function;
    if (!resolver->go || !go_table_find(resolver->go, naming->address, &function) ||
        function.start > naming->address || !*function.name)
        return false;
    GoRanges ranges = go_table_stack_deltas(resolver->go, &function);
    if (!go_ranges_next(&ranges))
        return false;
    go_table_sources(resolver->go, &function, naming->address, resolver->names);
    naming->level = NAMING_SOURCE;
    naming->symbol = function.name;
    return true;
}

static bool name_from_dwarf(Resolver *resolver, FrameNaming *naming)
{
    if (!resolver->has_read_sources) {
        Image *image = resolver->images[resolver->images[DEBUG] ? DEBUG : BINARY];
        resolver->sources = dwarf_sources_new(image, resolver->images[ALTERNATE]);
        resolver->has_read_sources = true;
    }
    if (resolver->sources)
        dwarf_sources_find(resolver->sources, naming->address, resolver->names);
    if (!resolver->names->len)
        return false;

    FrameName *names = (FrameName *)resolver->names->data;
    FrameName *outermost = &names[resolver->names->len - 1];
    if (!naming->symbol && !outermost->function) {
        g_array_set_size(resolver->names, 0);
        return false;
    }
    for (FrameName *inlined = names; inlined < outermost; inlined++)
        inlined->function = name_of_inlined(resolver, inlined->function);
    naming->symbol = naming->symbol ? naming->symbol : outermost->function;
    outermost->function = name_of_symbol(resolver, naming->symbol);
    naming->level = NAMING_SOURCE;
    return true;
}

static void name_without_sources(Resolver *resolver, FrameNaming *naming, const char *stub_target)
{
    FrameName name = {0};
    naming->level = NAMING_SYMBOL;
    if (stub_target) {
        name.function = resolver->made_name =
            g_strconcat(demangle(resolver, stub_target), "@plt", NULL);
    } else if (naming->symbol) {
        name.function = name_of_symbol(resolver, naming->symbol);
    } else {
        FrameEntry entry;
        uint64_t start = naming->address;
        if (find_frame_entry(resolver, start, &entry))
            start = MIN(start, entry.start);
        name.function = resolver->made_name =
            g_strdup_printf("%s+0x%" PRIx64, resolver->label, start);
        naming->level = NAMING_BOUNDS;
    }
    g_array_append_val(resolver->names, name);
}

FrameNaming resolver_name(Resolver *resolver, uint64_t address, bool with_sources)
{
    g_array_set_size(resolver->names, 0);
    g_clear_pointer(&resolver->made_name, g_free);
    if (g_hash_table_size(resolver->demangled) > MAX_REMEMBERED_NAMES)
        g_hash_table_remove_all(resolver->demangled);

    FrameNaming naming = {.address = address};
    if (!name_from_go(resolver, &naming)) {
        const char *stub_target = resolver->plt ? plt_target(resolver->plt, address) : NULL;
        naming.symbol = stub_target ? NULL : find_symbol(resolver, address);
        if (stub_target || !with_sources || !name_from_dwarf(resolver, &naming))
            name_without_sources(resolver, &naming, stub_target);
    }
    naming.names = (const FrameName *)resolver->names->data;
    naming.name_count = resolver->names->len;
    return naming;
}
