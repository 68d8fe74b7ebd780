/* The formats are in CPython's Objects/lnotab_notes.txt and InternalDocs/code_objects.md. */
#include "runtimes/python/lines.h"

#define NO_LINE_DELTA (-128)

enum {
    LOCATION_ONE_LINE = 10, /* to 12, for 0 to 2 lines further */
    LOCATION_NO_COLUMNS = 13,
    LOCATION_LONG = 14,
    LOCATION_NONE = 15,
};

/* Up to 3.9, a pair says how far on the next line starts, and by how much it differs. */
static uint32_t line_from_starts(Cursor table, uint32_t line, uint32_t offset)
{
    for (uint64_t start = 0; cursor_remaining(&table) >= 2;) {
        start += cursor_u8(&table);
        if (start > offset)
            break;
        line += (int8_t)cursor_u8(&table);
    }
    return line;
}

/* In 3.10, a pair has the length of a range and the change to its line. */
static uint32_t line_from_ranges(Cursor table, uint32_t line, uint32_t offset)
{
    for (uint64_t end = 0; cursor_remaining(&table) >= 2;) {
        end += cursor_u8(&table);
        int8_t delta = (int8_t)cursor_u8(&table);
        line += delta == NO_LINE_DELTA ? 0 : delta;
        if (end > offset)
            return delta == NO_LINE_DELTA ? 0 : line;
    }
    return 0;
}

/* Six bits a byte, the lowest first; the lowest of all is the sign. */
static uint32_t read_signed(Cursor *table)
{
    uint64_t value = 0;
    uint8_t byte = 0x40;
    for (unsigned shift = 0; byte & 0x40 && shift < 36; shift += 6) {
        byte = cursor_u8(table);
        value |= (uint64_t)(byte & 0x3f) << shift;
    }
    return value & 1 ? -(value >> 1) : value >> 1;
}

/* From 3.11, an entry starts with the only byte that has its top bit: 1, a form of four bits, and
 * three for the number of code units less one. */
static uint32_t line_from_locations(Cursor table, uint32_t line, uint32_t offset)
{
    for (uint64_t end = 0; cursor_remaining(&table);) {
        uint8_t head = cursor_u8(&table), form = head >> 3 & 15;
        if (!(head & 0x80))
            continue;
        if (form == LOCATION_NO_COLUMNS || form == LOCATION_LONG)
            line += read_signed(&table);
        else if (form >= LOCATION_ONE_LINE && form != LOCATION_NONE)
            line += form - LOCATION_ONE_LINE;
        end += 2 * ((uint64_t)(head & 7) + 1);
        if (end > offset)
            return form == LOCATION_NONE ? 0 : line;
    }
    return 0;
}

uint32_t python_line(unsigned minor, Cursor table, uint32_t first_line, uint32_t offset)
{
    return minor <= 9    ? line_from_starts(table, first_line, offset)
           : minor == 10 ? line_from_ranges(table, first_line, offset)
                         : line_from_locations(table, first_line, offset);
}
