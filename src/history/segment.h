/* A segment is one file of the store: blocks that share their names. A journal is written flush by
 * flush, and has a serial number. A merged segment has the numbers of all that it was made from,
 * and takes their place the moment that it gets its name. No name depends on the clock. */
#pragma once

#include "base/descriptor.h"
#include "history/block.h"

#define STORE_FOLDER "store" /* in the data folder */

typedef struct {
    uint32_t first_serial;
    uint32_t last_serial;
    int64_t step_ns; /* 0 for a journal */
    char name[48];
    /* Set by segment_open(). */
    Descriptor fd;
    int64_t size_bytes;
    int64_t start_ns; /* of its blocks; after `end_ns` if it has none */
    int64_t end_ns;
    BlockVerdict verdict; /* on its headers */
} Segment;

/* With its name, and not open. */
Segment segment_of(uint32_t first_serial, uint32_t last_serial, int64_t step_ns);

static inline bool segment_is_empty(const Segment *segment)
{
    return segment->start_ns > segment->end_ns;
}

/* The segments that count, oldest first, as they all were at one moment. The array closes them.
 * The names of those that have been replaced are added to `replaced`, unless that is NULL. Sets
 * errno and gives NULL on failure. */
GArray *segments_list(int folder_fd, GPtrArray *replaced);

/* Reads its headers. Sets errno on failure, to ENOENT if it has been replaced or has expired. */
bool segment_open(Segment *segment, int folder_fd);

/* Creates a file that is as private as its folder, or sets errno and gives -1. */
int segment_create(int folder_fd, const char *name);

/* Sets errno on failure, when a first part may have been written. */
bool segment_write(int fd, GBytes *block, int64_t offset_bytes);

/* Goes through the blocks that an open segment had when it was opened. Zero all but the first. */
typedef struct {
    const Segment *segment;
    Names *names; /* owned by the caller; new at first */
    int64_t offset_bytes;
    bool has_met_damage;
    int error_number; /* of a read that failed */
} SegmentReader;

/* The next block that has any time in the range, or NULL after the last. It passes over rows that
 * are damaged, and stops at names that are. */
Rows *segment_next(SegmentReader *reader, int64_t from_ns, int64_t to_ns);
