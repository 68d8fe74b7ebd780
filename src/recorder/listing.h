/* Reads from this machine's files what a recording does not hold: the instructions around its
 * frames, and the text of source files. */
#pragma once

#include "recorder/recorded_files.h"

typedef struct {
    CodeLine code;
    FrameName *names; /* innermost inlined function first */
    size_t name_count;
} ListedInstruction;

typedef struct {
    GArray *instructions; /* ListedInstruction, in order of address */
    char *problem;        /* why some or all are missing, as a sentence; or NULL */
    GStringChunk *texts;
} Listing;

/* The functions around these RecordedFrames, whose binaries have one path. */
Listing *listing_new(RecordedFiles *files, const Recording *recording, const GPtrArray *frames);
void listing_free(Listing *listing);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Listing, listing_free)

/* A new vector of a source file's lines, or NULL. With a folder, it tries there first each tail of
 * the path. *is_newer says whether the file changed after the recording began. */
char **listing_read_source(const Recording *recording, const char *path, const char *folder,
                           bool *is_newer);
