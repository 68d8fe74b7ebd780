/* The messages of the symbols service. A request starts with its kind as one byte.
 *
 * DESCRIBE: u8 DescribeFlags, and one descriptor. The reply is a FileFacts (client.h), member by
 *     member, or nothing if the file is not ELF.
 * NAME_ELF, NAME_JIT: u32 key, u8 with_sources, u8 has_file[3], the label, then to the end
 * SymbolQuery structs; and a descriptor for each of the binary (or map), debug and alternate files
 * that it has. For each query the reply has u8 level, u64 address, the symbol, u32 count, and that
 * many of function, file, u32 line, home. A string there is a u32: 0 for NULL, or its number from
 * 1, which the first time is followed by its text.
 * DISASSEMBLE: as NAME_ELF. The reply has u64 address, u8 size and the text of each instruction of
 * the function around each query. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>
#include <string.h>

#define SYMBOLS_SERVICE "symbols"

typedef enum {
    REQUEST_DESCRIBE,
    REQUEST_NAME_ELF,
    REQUEST_NAME_JIT,
    REQUEST_DISASSEMBLE
} SymbolRequestKind;

enum {
    SYMBOL_FILE_COUNT = 3
};

/* Facts that cost a pass over the file. */
typedef enum {
    DESCRIBE_CRC = 1,
    DESCRIBE_KERNEL_ANCHOR = 2
} DescribeFlags;

typedef struct {
    uint64_t position; /* Frame.offset, unless... */
    uint32_t is_link_address;
    uint32_t frame_id;
} SymbolQuery;

#define protocol_put(message, type, value)                                                         \
    g_byte_array_append(message, (const uint8_t *)&(type){value}, sizeof(type))

/* NULL is sent as "". */
static inline void protocol_put_text(GByteArray *message, const char *text)
{
    text = text ? text : "";
    g_byte_array_append(message, (const uint8_t *)text, strlen(text) + 1);
}
