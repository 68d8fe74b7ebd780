/* V8's tables from offsets in code to positions in the source. */
#pragma once

#include "runtimes/v8/binary.h"
#include "runtimes/v8/heap.h"

#define V8_NO_POSITION (-1)
#define V8_NOT_INLINED (-1)

typedef struct {
    int32_t position; /* in the script, or V8_NO_POSITION */
    int32_t inlining; /* the index of the inlined call that it is inside, or V8_NOT_INLINED */
} V8Place;

/* It holds up to the next row's offset. */
typedef struct {
    int64_t offset;
    V8Place place;
} V8Row;

typedef struct {
    V8Place call;
    ScriptFrame function; /* its key */
} V8Inlining;

#define V8_NOWHERE ((V8Place){V8_NO_POSITION, V8_NOT_INLINED})

/* From the bits of a SourcePosition. */
V8Place v8_unpack_place(uint64_t bits);

/* That of the last row at or before the offset. */
V8Place v8_find_place(const V8Row *rows, size_t count, int64_t offset);

/* The bytes of an array whose head has that size; none if it is no array, or cannot be read. */
GBytes *v8_read_bytes(ScriptWalk *walk, uint64_t array, uint64_t head_bytes);

/* These give arrays of V8Row, which are empty where V8 has kept no table. */
GArray *v8_read_positions(ScriptWalk *walk, uint64_t table);
GArray *v8_read_baseline_positions(ScriptWalk *walk, const V8Facts *facts, uint64_t code);
