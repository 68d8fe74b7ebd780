#include "runtimes/jvm/scopes.h"

#include "runtimes/jvm/instructions.h"

#define MAX_LOOP_BYTES 4096

/* What the JVM calls a PcDesc: the scope of a safepoint, or of the instructions up to an address.
 */
typedef struct {
    uint64_t address;
    uint32_t scope;
} Place;

/* They are many times the size of the frames that are wanted from them, so none are kept. */
typedef struct {
    const Hotspot *hotspot;
    GArray *places; /* Place, ascending */
    GBytes *scopes;
    GBytes *metadata; /* the addresses of the methods that scopes name */
} Tables;

static void tables_clear(Tables *tables)
{
    g_clear_pointer(&tables->places, g_array_unref);
    g_clear_pointer(&tables->scopes, g_bytes_unref);
    g_clear_pointer(&tables->metadata, g_bytes_unref);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Tables, tables_clear)

static GBytes *read_extent(const Hotspot *hotspot, Extent extent)
{
    return hotspot_read_bytes(hotspot, extent.start, extent.end - extent.start);
}

static Cursor cursor_at(GBytes *bytes, uint64_t position)
{
    Cursor cursor = cursor_over(g_bytes_get_data(bytes, NULL), g_bytes_get_size(bytes));
    cursor_seek(&cursor, position);
    return cursor;
}

/* It has no places if any table is unreadable. The JVM's first and last places have no scope. */
static Tables read_tables(const Hotspot *hotspot, const Blob *blob)
{
    Tables tables = {hotspot, g_array_new(FALSE, FALSE, sizeof(Place)),
                     read_extent(hotspot, blob->scopes), read_extent(hotspot, blob->metadata)};
    uint64_t entry_bytes = hotspot_place(hotspot, SIZE_OF_PLACE);
    g_autoptr(GBytes) bytes = read_extent(hotspot, blob->places);
    if (!bytes || !tables.scopes || !tables.metadata || entry_bytes < sizeof(uint64_t))
        return tables;
    for (Cursor table = cursor_at(bytes, 0); cursor_remaining(&table) >= entry_bytes;) {
        Cursor entry = cursor_slice(&table, entry_bytes);
        Place place = {blob->code + hotspot_take(hotspot, entry, FIELD_PLACE_PC),
                       hotspot_take(hotspot, entry, FIELD_PLACE_SCOPE)};
        if (place.scope)
            g_array_append_val(tables.places, place);
    }
    return tables;
}

/* The index of the first place at or after `pc`. */
static guint find_place(const Tables *tables, uint64_t pc)
{
    guint low = 0, high = tables->places->len;
    while (low < high) {
        guint middle = low + (high - low) / 2;
        if (g_array_index(tables->places, Place, middle).address < pc)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

static uint64_t place_address(const Tables *tables, guint index)
{
    return index < tables->places->len ? g_array_index(tables->places, Place, index).address
                                       : UINT64_MAX;
}

/* A scope begins with the offset of its caller's, its method's number, from 1, and its bytecode
 * index, from -1. */
static bool read_chain(const Tables *tables, guint index, ScopeChain *chain)
{
    const Hotspot *hotspot = tables->hotspot;
    size_t first = MAX_SCOPES;
    uint32_t offset = g_array_index(tables->places, Place, index).scope;
    while (offset && first) {
        Cursor stream = cursor_at(tables->scopes, offset);
        offset = hotspot_next_number(hotspot, &stream);
        Cursor method = cursor_at(tables->metadata, (hotspot_next_number(hotspot, &stream) - 1) *
                                                        (uint64_t)sizeof(uint64_t));
        uint32_t bytecode_index = hotspot_next_number(hotspot, &stream) - 1;
        chain->scopes[--first] = (Scope){cursor_u64(&method), (int32_t)bytecode_index};
        if (stream.failed || method.failed)
            return false;
    }
    chain->count = MAX_SCOPES - first;
    memmove(chain->scopes, chain->scopes + first, chain->count * sizeof(Scope));
    return !offset;
}

/* Cuts the chain where it parts from the other. */
static void keep_common(ScopeChain *chain, const ScopeChain *other)
{
    size_t last = 0;
    while (last + 1 < MIN(chain->count, other->count) &&
           chain->scopes[last].bytecode_index == other->scopes[last].bytecode_index &&
           chain->scopes[last + 1].method == other->scopes[last + 1].method)
        last++;
    chain->count = last + 1;
}

/* The target of a branch or jump that leads back, or else 0. */
static uint64_t loop_start(uint64_t address, const Instruction *instruction)
{
    bool is_transfer =
        instruction->control == CONTROL_BRANCH || instruction->control == CONTROL_JUMP;
    return is_transfer && instruction->distance < 0 ? address + instruction->distance : 0;
}

/* A loop may end in its exit and then a jump to its start. Where that exit leads back too, it is no
 * edge of this loop. */
static bool is_exit_before_jump(CodeWindow *window, uint64_t address, const Instruction *branch,
                                uint64_t pc)
{
    Instruction jump;
    uint64_t next = address + branch->size;
    if (branch->control != CONTROL_BRANCH || !code_window_decode(window, next, &jump) ||
        jump.control != CONTROL_JUMP)
        return false;
    return loop_start(next, &jump) > loop_start(address, branch) && loop_start(next, &jump) <= pc;
}

/* Whether the loop polls for a safepoint itself, rather than only in a call or an inner loop. */
static bool has_own_poll(const Tables *tables, CodeWindow *window, uint64_t start,
                         uint64_t back_edge)
{
    uint64_t poll = 0;
    guint index = find_place(tables, start);
    Instruction instruction = {0};
    for (uint64_t address = start; address < back_edge; address += instruction.size) {
        bool follows_call =
            instruction.control == CONTROL_CALL || instruction.control == CONTROL_INDIRECT_CALL;
        if (!code_window_decode(window, address, &instruction))
            return false;
        if (place_address(tables, index) == address) {
            poll = poll || follows_call ? poll : address;
            index++;
        }
        uint64_t inner = loop_start(address, &instruction);
        poll = inner > start && inner <= poll ? 0 : poll;
    }
    return poll;
}

/* Without -XX:+DebugNonSafepoints only safepoints have places, and the nearest may be any method's.
 * But a loop's own poll is of the method that has the loop, and all that is in the loop is of that
 * method or of its callees. */
static bool read_loop_chain(const Tables *tables, const Blob *blob, uint64_t pc, ScopeChain *chain)
{
    CodeWindow window = {.hotspot = tables->hotspot, .blob = blob};
    Instruction instruction;
    uint64_t start, end = pc;
    for (;; end += instruction.size) {
        if (end - pc > MAX_LOOP_BYTES || !code_window_decode(&window, end, &instruction))
            return false;
        start = loop_start(end, &instruction);
        if (start && start <= pc && place_address(tables, find_place(tables, start)) <= end &&
            !is_exit_before_jump(&window, end, &instruction, pc))
            break;
    }
    guint index = find_place(tables, start);
    if (pc - start > MAX_LOOP_BYTES || !has_own_poll(tables, &window, start, end) ||
        !read_chain(tables, index, chain))
        return false;
    for (ScopeChain other; place_address(tables, ++index) <= end;) {
        if (!read_chain(tables, index, &other))
            return false;
        keep_common(chain, &other);
    }
    chain->scopes[chain->count - 1].bytecode_index = -1;
    return true;
}

/* Each safepoint has an oop map, so any further places are those of other instructions. */
static bool read_nearby_chain(const Tables *tables, const Blob *blob, uint64_t pc, bool is_return,
                              ScopeChain *chain)
{
    if (tables->places->len <= hotspot_read(tables->hotspot, blob->oop_maps, FIELD_OOP_MAP_COUNT))
        return read_loop_chain(tables, blob, pc, chain);
    guint next = find_place(tables, pc + !is_return);
    return next < tables->places->len && read_chain(tables, next, chain);
}

bool scopes_find(const Hotspot *hotspot, const Blob *blob, uint64_t pc, bool is_return,
                 ScopeChain *chain)
{
    g_auto(Tables) tables = read_tables(hotspot, blob);
    guint index = find_place(&tables, pc);
    if (is_return && place_address(&tables, index) == pc && read_chain(&tables, index, chain))
        return true;
    if (!tables.places->len || !read_nearby_chain(&tables, blob, pc, is_return, chain)) {
        chain->scopes[0] = (Scope){blob->method, -1};
        chain->count = 1;
    }
    return false;
}
