/* Declares fuzz targets. scripts/fuzz builds each for libFuzzer; in the unit tests, each runs once
 * over the files in corpus/NAME. */
#pragma once

#include "base/cursor.h"
#include "model/sink.h"

/* Returns whether the input made sense and gave something. */
typedef bool (*FuzzTarget)(Cursor input);

/* Every file must make sense to the target, except those named crash-*. */
void fuzz_replay(const char *name, FuzzTarget target);

#ifdef SONDE_LIBFUZZER
#define FUZZ_ENTRY(name)                                                                           \
    int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)                                   \
    {                                                                                              \
        fuzz_##name(cursor_over(data, size));                                                      \
        return 0;                                                                                  \
    }
#else
#include "unit.h"
#define FUZZ_ENTRY(name)                                                                           \
    TEST(fuzz, name)                                                                               \
    {                                                                                              \
        fuzz_replay(#name, fuzz_##name);                                                           \
    }
#endif

/* FUZZ_TARGET(chunk, input) { ... } */
#define FUZZ_TARGET(name, input)                                                                   \
    static bool fuzz_##name(Cursor input);                                                         \
    FUZZ_ENTRY(name)                                                                               \
    static bool fuzz_##name(Cursor input)

/* An empty sink of the kind that recordings have. It lasts until the next call. */
Sink *fuzz_sink(void);

/* A new descriptor of a file in memory that holds those bytes. */
int fuzz_file(const void *data, size_t size);
