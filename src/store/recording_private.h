/* What lies behind a Recording. Private to store/. */
#pragma once

#include "store/file.h"
#include "store/recording.h"

struct RecordingStorage {
    StoreFile *file;
    int64_t size_bytes;    /* what is unpacked from the file is limited in proportion to this */
    int64_t last_chunk_id; /* later chunks may use ids that the dictionaries lack */
    GStringChunk *texts;
    int64_t unpacked_name_bytes;
    GArray *frame_names; /* FrameName; frames point into it */
};

/* Searches a dictionary that is in id order; NULL if it has no such row. */
const void *recording_find_row(GArray *rows, int64_t id);

/* Takes the file, also on failure. */
Recording *recording_of_file(StoreFile *file, GError **error);

/* Fills an empty Recording from its file. */
bool recording_load(Recording *recording, GError **error);
