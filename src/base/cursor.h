/* A bounds-checked reader over borrowed bytes; all binary parsing goes through it.
 *
 * A read past the end gives zero and sets `failed`, which stays set, so a parser reads a whole
 * record and checks once. Numbers are little-endian, like every machine that Sonde runs on. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

typedef struct {
    const uint8_t *data;
    size_t size;
    size_t position;
    bool failed;
} Cursor;

static inline Cursor cursor_over(const void *data, size_t size)
{
    return (Cursor){.data = data, .size = data ? size : 0};
}

/* Over a GBytes. A macro, so that this header needs no GLib. */
#define cursor_over_bytes(bytes) cursor_over(g_bytes_get_data(bytes, NULL), g_bytes_get_size(bytes))

static inline size_t cursor_remaining(const Cursor *cursor)
{
    return cursor->failed ? 0 : cursor->size - cursor->position;
}

static inline void cursor_seek(Cursor *cursor, uint64_t position)
{
    if (position > cursor->size)
        cursor->failed = true;
    else
        cursor->position = position;
}

/* The next `size` bytes, or NULL. They need not be aligned. */
static inline const void *cursor_take(Cursor *cursor, uint64_t size)
{
    if (cursor->failed || !cursor->data || size > cursor->size - cursor->position) {
        cursor->failed = true;
        return NULL;
    }
    cursor->position += size;
    return cursor->data + cursor->position - size;
}

/* A cursor over the next `size` bytes. */
static inline Cursor cursor_slice(Cursor *cursor, uint64_t size)
{
    const void *bytes = cursor_take(cursor, size);
    return (Cursor){.data = bytes, .size = bytes ? size : 0, .failed = !bytes};
}

static inline void cursor_copy(Cursor *cursor, void *out, size_t size)
{
    const void *bytes = cursor_take(cursor, size);
    if (bytes)
        memcpy(out, bytes, size);
    else
        memset(out, 0, size);
}

#define CURSOR_DEFINE_READER(name, type)                                                           \
    static inline type name(Cursor *cursor)                                                        \
    {                                                                                              \
        type value;                                                                                \
        cursor_copy(cursor, &value, sizeof value);                                                 \
        return value;                                                                              \
    }
CURSOR_DEFINE_READER(cursor_u8, uint8_t)
CURSOR_DEFINE_READER(cursor_u16, uint16_t)
CURSOR_DEFINE_READER(cursor_u32, uint32_t)
CURSOR_DEFINE_READER(cursor_u64, uint64_t)

static inline uint64_t cursor_leb128(Cursor *cursor, bool is_signed)
{
    uint64_t value = 0;
    for (unsigned shift = 0; shift < 64; shift += 7) {
        uint8_t byte = cursor_u8(cursor);
        value |= (uint64_t)(byte & 0x7f) << shift;
        if (byte & 0x80)
            continue;
        if (is_signed && (byte & 0x40) && shift + 7 < 64)
            value |= UINT64_MAX << (shift + 7);
        return cursor->failed ? 0 : value;
    }
    cursor->failed = true;
    return 0;
}

static inline uint64_t cursor_uleb128(Cursor *cursor)
{
    return cursor_leb128(cursor, false);
}

static inline int64_t cursor_sleb128(Cursor *cursor)
{
    return (int64_t)cursor_leb128(cursor, true);
}

/* The next NUL-terminated string, or "" if it has no end. */
static inline const char *cursor_string(Cursor *cursor)
{
    size_t remaining = cursor->data ? cursor_remaining(cursor) : 0;
    size_t length =
        remaining ? strnlen((const char *)cursor->data + cursor->position, remaining) : 0;
    const char *string = cursor_take(cursor, length + 1);
    return string ? string : "";
}
