#include "runtimes/v8/strings.h"

#define MAX_NAME_UNITS 1024
#define MAX_PIECES 1024
#define UNITS_PER_READ 16384
#define RESOURCE_DATA 8 /* after the table of virtual functions */

typedef struct {
    uint64_t string;
    uint32_t first;
    uint32_t count;
} Piece;

static uint32_t length_of(ScriptWalk *walk, uint64_t string)
{
    return v8_field(walk, string, V8_STRING_LENGTH - 4) >> 32;
}

static uint64_t find_characters(ScriptWalk *walk, uint64_t string, uint64_t type)
{
    if ((type & V8_STRING_SHAPE) == V8_STRING_SEQUENTIAL)
        return string - V8_TAG + V8_STRING_DATA;
    if (type & V8_STRING_IS_UNCACHED)
        return walk_word(walk, v8_field(walk, string, V8_STRING_DATA) + RESOURCE_DATA);
    return v8_field(walk, string, V8_STRING_SECOND);
}

static bool visit_flat(ScriptWalk *walk, Piece piece, uint64_t type, V8UnitVisitor visit,
                       void *data)
{
    size_t width = type & V8_STRING_IS_ONE_BYTE ? 1 : 2;
    uint64_t address = find_characters(walk, piece.string, type) + width * piece.first;
    uint16_t units[UNITS_PER_READ];
    for (size_t count; (count = MIN(piece.count, UNITS_PER_READ)); piece.count -= count) {
        if (!walk_read(walk, address, units, width * count))
            return false;
        for (size_t i = count; width == 1 && i-- > 0;)
            units[i] = ((const uint8_t *)units)[i];
        visit(data, units, count);
        address += width * count;
    }
    return true;
}

/* Pushes the parts of an indirect string, the first one last. */
static void push_parts(ScriptWalk *walk, Piece piece, uint64_t type, GArray *pending)
{
    Piece part = {v8_field(walk, piece.string, V8_STRING_DATA), piece.first, piece.count};
    if ((type & V8_STRING_SHAPE) == V8_STRING_SLICED) {
        part.first += v8_integer(walk, piece.string, V8_STRING_SECOND);
    } else if ((type & V8_STRING_SHAPE) == V8_STRING_CONCATENATED) {
        uint32_t length = length_of(walk, part.string);
        part.count = MIN(piece.count, length - MIN(length, piece.first));
        Piece rest = {v8_field(walk, piece.string, V8_STRING_SECOND),
                      piece.first - MIN(length, piece.first), piece.count - part.count};
        g_array_append_val(pending, rest);
    }
    g_array_append_val(pending, part);
}

/* Unlike v8_type(), this takes a string that has moved for none, as its old place is soon reused.
 */
static uint64_t type_in_place(ScriptWalk *walk, uint64_t string)
{
    return string & V8_TAG ? v8_map_type(walk, v8_field(walk, string, 0)) : V8_NO_TYPE;
}

bool v8_visit_string(ScriptWalk *walk, uint64_t string, uint32_t max_units, V8UnitVisitor visit,
                     void *data)
{
    if (type_in_place(walk, string) >= V8_FIRST_NON_STRING)
        return false;
    uint32_t length = length_of(walk, string);
    g_autoptr(GArray) pending = g_array_new(FALSE, FALSE, sizeof(Piece));
    g_array_append_vals(pending, &(Piece){string, 0, MIN(length, max_units)}, 1);
    for (int i = 0; i < MAX_PIECES && pending->len; i++) {
        Piece piece = g_array_index(pending, Piece, pending->len - 1);
        g_array_set_size(pending, pending->len - 1);
        if (piece.count == 0)
            continue;
        uint64_t type = type_in_place(walk, piece.string);
        if (type >= V8_FIRST_NON_STRING)
            return false;
        if (type & V8_STRING_IS_INDIRECT)
            push_parts(walk, piece, type, pending);
        else if (!visit_flat(walk, piece, type, visit, data))
            return false;
    }
    return pending->len == 0;
}

static void append_units(void *array, const uint16_t *units, size_t count)
{
    g_array_append_vals(array, units, count);
}

char *v8_read_string(ScriptWalk *walk, uint64_t string)
{
    g_autoptr(GArray) array = g_array_new(TRUE, FALSE, sizeof(uint16_t));
    if (!v8_visit_string(walk, string, MAX_NAME_UNITS, append_units, array))
        return NULL;
    /* JavaScript allows half a surrogate pair, which GLib's conversion refuses. */
    GString *text = g_string_new(NULL);
    for (guint i = 0; i < array->len; i++) {
        gunichar character = g_array_index(array, uint16_t, i);
        gunichar next = g_array_index(array, uint16_t, i + 1);
        if (character >> 10 == 0xd800 >> 10 && next >> 10 == 0xdc00 >> 10) {
            character = 0x10000 + ((character & 0x3ff) << 10 | (next & 0x3ff));
            i++;
        }
        g_string_append_unichar(text,
                                character && g_unichar_validate(character) ? character : 0xfffd);
    }
    return g_string_free(text, FALSE);
}
