#include "runtimes/jvm/code_cache.h"

#include "base/clock.h"
#include "runtimes/jvm/instructions.h"
#include "runtimes/jvm/scopes.h"

#define MAX_HEAPS 8
#define FREE_SEGMENT 0xff
#define MAX_SEGMENT_HOPS 4096
#define ENTRY_OVERHEAD_BYTES 48
#define BLOB_OVERHEAD_BYTES 320

typedef struct {
    uint64_t start;
    uint64_t end;
    uint64_t segment_map;
    unsigned segment_bits;
} Heap;

typedef struct {
    Blob blob;
    int64_t read_ns;
    GHashTable *sites; /* by address * 2 + is_return */
    size_t size_bytes;
} KnownBlob;

struct CodeCache {
    const Hotspot *hotspot;
    Binary *names;
    JvmSymbolLimits limits;
    Extent reserved;
    Heap heaps[MAX_HEAPS];

    int64_t time_ns;
    int64_t refreshed_ns;
    bool is_full;
    GTree *blobs;       /* a set of KnownBlob, none of which overlap */
    GPtrArray *retired; /* those that have been replaced while this sample may still use them */
    size_t size_bytes;
    MethodTable methods;
};

static void free_blob(void *known)
{
    g_hash_table_unref(((KnownBlob *)known)->sites);
    g_free(known);
}

/* Blobs that overlap are equal. */
static int compare_blobs(const void *left, const void *right, G_GNUC_UNUSED void *data)
{
    const Blob *a = left, *b = right;
    return (a->start >= b->end) - (a->end <= b->start);
}

static void start_afresh(CodeCache *cache)
{
    g_clear_pointer(&cache->blobs, g_tree_unref);
    method_table_clear(&cache->methods);
    cache->blobs = g_tree_new_full(compare_blobs, NULL, NULL, free_blob);
    method_table_init(&cache->methods, cache->hotspot);
    cache->size_bytes = 0;
    cache->is_full = false;
    cache->refreshed_ns = cache->time_ns;
}

static void read_heaps(CodeCache *cache)
{
    const Hotspot *hotspot = cache->hotspot;
    uint64_t list = hotspot_read(hotspot, 0, FIELD_HEAPS);
    uint64_t count = MIN(hotspot_read(hotspot, list, FIELD_ARRAY_LENGTH), MAX_HEAPS);
    uint64_t entries = hotspot_read(hotspot, list, FIELD_ARRAY_DATA);
    for (uint64_t i = 0; i < count; i++) {
        uint64_t heap = script_memory_word(hotspot->memory, entries + i * sizeof heap);
        uint64_t memory = heap + hotspot_place(hotspot, FIELD_HEAP_MEMORY);
        uint64_t map = heap + hotspot_place(hotspot, FIELD_HEAP_SEGMENT_MAP);
        cache->heaps[i] = (Heap){hotspot_read(hotspot, memory, FIELD_SPACE_LOW),
                                 hotspot_read(hotspot, memory, FIELD_SPACE_LIMIT),
                                 hotspot_read(hotspot, map, FIELD_SPACE_LOW),
                                 hotspot_read(hotspot, heap, FIELD_HEAP_SEGMENT_BITS) % 32};
    }
    cache->reserved = (Extent){hotspot_read(hotspot, 0, FIELD_CODE_LOW),
                               hotspot_read(hotspot, 0, FIELD_CODE_HIGH)};
}

CodeCache *code_cache_new(const Hotspot *hotspot, Binary *names, JvmSymbolLimits limits)
{
    CodeCache *cache = g_new(CodeCache, 1);
    *cache = (CodeCache){hotspot, names, limits, .time_ns = clock_now_ns(),
                         .retired = g_ptr_array_new_with_free_func(free_blob)};
    read_heaps(cache);
    start_afresh(cache);
    return cache;
}

void code_cache_free(CodeCache *cache)
{
    g_ptr_array_unref(cache->retired);
    g_tree_unref(cache->blobs);
    method_table_clear(&cache->methods);
    g_free(cache);
}

void code_cache_begin(CodeCache *cache, int64_t time_ns)
{
    cache->time_ns = time_ns;
    g_ptr_array_set_size(cache->retired, 0);
    if (cache->is_full && time_ns - cache->refreshed_ns >= cache->limits.refresh_defer_ns)
        start_afresh(cache);
}

bool code_cache_is_full(const CodeCache *cache)
{
    return cache->is_full;
}

bool code_cache_holds(const CodeCache *cache, uint64_t address)
{
    return address >= cache->reserved.start && address < cache->reserved.end;
}

static bool has_room(const CodeCache *cache)
{
    return cache->size_bytes + cache->methods.size_bytes < (size_t)cache->limits.max_size_bytes;
}

static bool ask_for_room(CodeCache *cache)
{
    cache->is_full |= !has_room(cache);
    return has_room(cache);
}

const KnownMethod *code_cache_method(CodeCache *cache, uint64_t address)
{
    const KnownMethod *method =
        method_table_find(&cache->methods, address, cache->time_ns, has_room(cache));
    if (!method)
        ask_for_room(cache);
    return method;
}

/* A heap has a byte for each segment, which says how far to go back towards the start of its block.
 * Gives 0 for a free one. */
static uint64_t find_blob_start(const CodeCache *cache, uint64_t address)
{
    const Heap *heap = cache->heaps;
    while (address < heap->start || address >= heap->end) {
        if (++heap == cache->heaps + MAX_HEAPS)
            return 0;
    }
    uint64_t segment = (address - heap->start) >> heap->segment_bits;
    for (int hops = 0; hops < MAX_SEGMENT_HOPS; hops++) {
        uint8_t back;
        if (!script_memory_read(cache->hotspot->memory, heap->segment_map + segment, &back, 1) ||
            back == FREE_SEGMENT || back > segment)
            break;
        if (!back) {
            return heap->start + (segment << heap->segment_bits) +
                   hotspot_place(cache->hotspot, SIZE_OF_HEAP_BLOCK);
        }
        segment -= back;
    }
    return 0;
}

static void retire(CodeCache *cache, KnownBlob *known)
{
    g_tree_steal(cache->blobs, known);
    g_ptr_array_add(cache->retired, known);
    cache->size_bytes -= known->size_bytes;
}

static const Blob *add_blob(CodeCache *cache, uint64_t address)
{
    KnownBlob found = {.read_ns = clock_now_ns(), .size_bytes = sizeof found + BLOB_OVERHEAD_BYTES};
    if (!blob_read(cache->hotspot, find_blob_start(cache, address), &found.blob) ||
        address < found.blob.code || address >= found.blob.end)
        return NULL;
    for (KnownBlob *old; (old = g_tree_lookup(cache->blobs, &found));)
        retire(cache, old);
    KnownBlob *known = g_new(KnownBlob, 1);
    *known = found;
    known->sites = g_hash_table_new_full(NULL, NULL, NULL, g_free);
    g_tree_insert(cache->blobs, known, known);
    cache->size_bytes += known->size_bytes;
    return &known->blob;
}

const Blob *code_cache_blob(CodeCache *cache, uint64_t address)
{
    if (!code_cache_holds(cache, address))
        return NULL;
    KnownBlob *known = g_tree_lookup(cache->blobs, &(Blob){.start = address, .end = address + 1});
    if (known && cache->time_ns - known->read_ns > JVM_TRUST_NS) {
        known->read_ns = clock_now_ns();
        if (blob_is_replaced(cache->hotspot, &known->blob))
            retire(cache, g_steal_pointer(&known));
    }
    if (known)
        return address >= known->blob.code ? &known->blob : NULL;
    return ask_for_room(cache) ? add_blob(cache, address) : NULL;
}

static Site *new_site(size_t frame_count)
{
    Site *site = g_malloc0(sizeof *site + frame_count * sizeof(Frame));
    site->frame_count = frame_count;
    return site;
}

static Site *read_method_site(CodeCache *cache, const Blob *blob, uint64_t pc, bool is_return)
{
    if (!is_return && blob_is_in_stubs(blob, pc))
        return new_site(0);
    ScopeChain chain = {{{blob->method, -1}}, 1};
    bool has_own_place =
        blob->kind == BLOB_COMPILED && scopes_find(cache->hotspot, blob, pc, is_return, &chain);
    Site *site = new_site(chain.count);
    site->has_own_place = has_own_place;
    for (size_t i = 0; i < chain.count; i++) {
        const Scope *scope = &chain.scopes[chain.count - 1 - i];
        const KnownMethod *method =
            method_table_find(&cache->methods, scope->method, cache->time_ns, true);
        site->frames[i] =
            jvm_method_frame(method ? method->names : NULL, cache->names, scope->bytecode_index);
    }
    return site;
}

static Site *read_stub_site(const CodeCache *cache, const Blob *blob)
{
    g_autofree char *name = g_strdup_printf("[%s]", blob->name.text);
    Site *site = new_site(1);
    site->frames[0] = script_frame(cache->names, &(FrameName){.function = name});
    return site;
}

const Site *code_cache_site(CodeCache *cache, const Blob *blob, uint64_t pc, bool is_return)
{
    KnownBlob *known = g_tree_lookup(cache->blobs, blob);
    if (!known || &known->blob != blob)
        return NULL;
    void *key = GSIZE_TO_POINTER(pc * 2 + is_return);
    Site *site = g_hash_table_lookup(known->sites, key);
    if (site || !ask_for_room(cache))
        return site;
    site = blob_is_nmethod(blob) ? read_method_site(cache, blob, pc, is_return)
                                 : read_stub_site(cache, blob);
    site->follows_call = is_return && !site->has_own_place && code_follows_call(cache->hotspot, pc);
    g_hash_table_insert(known->sites, key, site);
    size_t size_bytes = sizeof *site + site->frame_count * sizeof(Frame) + ENTRY_OVERHEAD_BYTES;
    known->size_bytes += size_bytes;
    cache->size_bytes += size_bytes;
    return site;
}
