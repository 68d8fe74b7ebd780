/* Writes integers in as few bytes as they need; cursor_uleb128() reads them. */
#pragma once

#include <stdint.h>

#define VARINT_MAX_BYTES 10

/* Makes small negative numbers small. Differences wrap around, so all arithmetic is unsigned. */
static inline uint64_t zigzag(uint64_t value)
{
    return (value << 1) ^ -(value >> 63);
}

static inline uint64_t unzigzag(uint64_t code)
{
    return (code >> 1) ^ -(code & 1);
}

/* Returns the end of what it wrote. */
static inline uint8_t *put_varint(uint8_t *out, uint64_t value)
{
    for (; __builtin_expect(value >= 0x80, 0); value >>= 7)
        *out++ = value | 0x80;
    *out++ = value;
    return out;
}
