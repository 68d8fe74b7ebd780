/* Adds names to a finished recording, from files that are matched to its binaries by build id. */
#pragma once

#include "recorder/recorded_files.h"

/* What became of one binary's frames. */
typedef struct {
    char *path;
    char *build_id; /* NULL if none was recorded, so that nothing could be matched to it */
    int64_t frame_count;
    int64_t named_count;   /* frames that gained a function's name */
    int64_t sourced_count; /* frames that gained lines and inlined functions */
    int64_t unnamed_count; /* frames that still have no name */
    char *failure;         /* why its files could not be read or fetched, or NULL */
} SymbolizedBinary;

/* Returns a new array of SymbolizedBinary. On failure the recording is unchanged. */
GArray *symbolize_recording(const char *path, const FileOptions *options, GError **error);
