/* A block is some rows, and the names that the blocks before it lacked; docs/store.md gives the
 * layout. What is decoded may be a stranger's. */
#pragma once

#include "base/cursor.h"
#include "history/rows.h"

#define BLOCK_HEADER_BYTES 48

typedef struct {
    uint32_t size_bytes;
    uint32_t checksum;
} BlockPart;

/* The two parts follow it. */
typedef struct {
    char magic[8];
    uint32_t checksum; /* of the members below */
    uint32_t version;
    int64_t start_ns; /* the rows' own range */
    int64_t end_ns;
    BlockPart names;
    BlockPart rows;
} BlockHeader;

typedef enum {
    BLOCK_SOUND,
    BLOCK_DAMAGED,
    BLOCK_NEWER,
} BlockVerdict;

static inline size_t block_size_bytes(const BlockHeader *header)
{
    return (size_t)BLOCK_HEADER_BYTES + header->names.size_bytes + header->rows.size_bytes;
}

/* Marks the names as stored, and leaves the rows good only to be freed. */
GBytes *block_encode(Names *names, Rows *rows);

/* `bytes` has BLOCK_HEADER_BYTES, or is NULL. */
BlockVerdict block_read_header(const void *bytes, BlockHeader *header);

/* Each takes the bytes of its part. After the first has failed, the names are good only to be
 * freed. The second gives rows whose ids and windows are sound, or NULL. */
bool block_decode_names(const BlockHeader *header, const void *part, Names *names);
Rows *block_decode_rows(const BlockHeader *header, const void *part, const Names *names);
