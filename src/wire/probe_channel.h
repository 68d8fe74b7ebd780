/* What libsonde puts into its channel (wire/channel.h). */
#pragma once

#include "wire/channel.h"

/* The memfd's name; its number is the version of everything in this file. */
#define PROBE_CHANNEL_NAME "sonde-probes-1"
#define PROBE_CHANNEL_VARIABLE "SONDE_PROBES_1"

enum {
    SETTING_LEVELS = 0, /* how many levels are on */
    SETTING_HOOKS = 1,  /* not zero if function hooks are on */
};

/* The subject of each is a probe's number, and the words that follow are listed. An end names its
 * beginning in full, so that no drop or jump can pair it with another. */
enum {
    RECORD_BEGIN = RECORD_FIRST_OWN_TYPE,
    RECORD_BEGIN_WITH, /* begin_details(); the argument */
    RECORD_END_LEAF,   /* ends the span begun last on this ring, with no end since */
    RECORD_END,        /* the start's ticks; the TID that began it */
    RECORD_ABANDON,    /* the same, for a function that was left without returning */
    RECORD_COUNTER,    /* the value */
    RECORD_TALLY,      /* the value, for which the thread's TallyTable had no room */
};

typedef enum {
    BEGIN_HAS_ARGUMENT = 1,
    BEGIN_ASYNC = 2,
} BeginFlags;

static inline uint64_t begin_details(uint32_t weight, BeginFlags flags)
{
    return weight | (uint64_t)flags << 32;
}

typedef enum {
    ENTRY_UNFINISHED = 0,
    ENTRY_SPAN,
    ENTRY_COUNTER,
    ENTRY_BRANCH,
    ENTRY_CASE,
    ENTRY_FUNCTION,
} EntryKind;

/* Describes a probe. It is finished before any record names it. */
typedef struct {
    uint32_t kind;
    uint32_t level;
    uint32_t line;
    uint32_t sample_period;
    uint32_t name; /* offsets into the text */
    uint32_t file; /* for a function, its binary */
    int64_t deadline_ns;
    uint64_t file_offset; /* a function's */
    uint64_t inode;       /* of a function's binary */
} ProbeEntry;

#define PROBE_LIMIT RECORD_SUBJECTS /* probes are numbered from 1 */
#define PROBE_VARIANT_LIMIT 4096    /* of names, deadlines and periods made at run time */
#define PROBE_NAME_LIMIT 255
#define PROBE_PATH_LIMIT 1023
#define PROBE_TEXT_SIZE (4 << 20)

/* A probe's control is 0, a sampling period that the governor has set, or this. */
#define CONTROL_OFF UINT32_MAX

typedef struct {
    uint32_t probe;
    int64_t value;
    uint64_t count;
} TallySlot;

/* A thread's branch and case counts, in its ring's side block. Slots are only ever added. */
#define TALLY_SLOTS 680
typedef struct {
    uint32_t used;
    TallySlot slots[TALLY_SLOTS];
} TallyTable;

_Static_assert(sizeof(TallyTable) <= sizeof(Block), "a tally table is one block");

typedef struct {
    Channel channel;
    uint32_t last_probe;
    uint32_t variants_refused; /* not zero once PROBE_VARIANT_LIMIT was met */
    uint32_t controls[PROBE_LIMIT] __attribute__((aligned(64)));
    ProbeEntry entries[PROBE_LIMIT];
    char text[PROBE_TEXT_SIZE];
} ProbeChannel;
