/* Reads a recording. Opening loads and checks its dictionaries, so every id and pointer in them is
 * sound; timelines stay on disk until scanned. All of it belongs to the Recording and is read-only.
 *
 * It shows the commits made before it was opened, and holds no lock between calls. */
#pragma once

#include "model/sink.h"
#include "store/timeline.h"

#define RECORDING_MAX_STACK_DEPTH 16384
#define RECORDING_MAX_NAMES_PER_FRAME 256
#define IMPORT_FORMAT_PROPERTY "imported_from"
#define DEFAULT_TYPE_PROPERTY "default_type" /* what readers show unasked, in place of "cpu" */
/* Of a recording that was made from a history: its name, and the time that rows are summed over. */
#define HISTORY_PROPERTY "history"
#define STEP_PROPERTY "step_ns"
/* Its samples were taken at rates down to this, and are scaled to "frequency_hz". */
#define LOWEST_FREQUENCY_PROPERTY "lowest_frequency_hz"
/* It has this many hosts, and so none of their machines' counters. */
#define HOSTS_LEFT_OUT_PROPERTY "hosts_without_counters"

typedef struct {
    uint32_t id;
    BinaryKind kind;
    const char *path;
    const char *build_id; /* NULL where unknown */
} RecordedBinary;

typedef struct {
    uint32_t id;
    const RecordedBinary *binary;
    uint64_t offset;
    FrameNaming naming; /* `address` is 0 and there are no names if it was never looked up */
} RecordedFrame;

/* Stacks form a tree. A root has no frame, and stands for the empty stack with that end. */
typedef struct {
    uint32_t caller_id; /* 0 for a root; always less than the stack's own id */
    uint32_t frame_id;  /* the innermost frame; 0 for a root */
    uint16_t depth;
    uint8_t end; /* StackEnd; newer recordings may hold unknown values */
} RecordedStack;

typedef struct {
    int64_t monotonic_ns;
    int64_t realtime_ns;
} ClockAnchor;

/* An agent ran on a host for this time. */
typedef struct {
    int64_t start_ns;
    int64_t end_ns;
    const char *host;
} Coverage;

typedef enum {
    RECORDING_FINISHED,
    RECORDING_IN_PROGRESS,
    RECORDING_CUT_SHORT, /* its writer was killed, or the disk filled */
} RecordingState;

typedef struct RecordingStorage RecordingStorage;

typedef struct {
    const char *path;
    RecordingState state;
    int64_t start_ns;
    int64_t end_ns;
    GArray *anchors;        /* ClockAnchor, in time order; at least one */
    GHashTable *properties; /* key to value */
    GPtrArray *warnings;    /* strings */
    GArray *losses;         /* Loss */
    GArray *processes;      /* Process, in id order */
    GArray *threads;        /* Thread, in id order */
    GArray *probes;         /* Probe, in id order */
    GArray *elements;       /* Element, in id order */
    GArray *links;          /* PadLink, in id order */
    GArray *streams;        /* MediaStream, in id order */
    GArray *binaries;       /* RecordedBinary, in id order */
    GPtrArray *names;       /* strings; the one with id N is at N - 1 */
    GPtrArray *texts;       /* likewise: those that timelines refer to */
    GArray *frames;         /* RecordedFrame, likewise */
    GArray *stacks;         /* RecordedStack, likewise */
    GPtrArray *series;      /* MetricSeries, likewise; NULL for one of an unknown kind */
    GArray *events;         /* RecordedEvent (see events.h), in order of type */
    GArray *coverage;       /* Coverage, by start; see coverage.h */
    RecordingStorage *storage;
} Recording;

/* The file may be a stranger's. It is never changed. */
Recording *recording_open(const char *path, GError **error);
void recording_free(Recording *recording);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Recording, recording_free)

/* Each gives NULL if there is none. */
const char *recording_property(const Recording *recording, const char *key);
const Process *recording_process(const Recording *recording, int64_t id);
const Thread *recording_thread(const Recording *recording, int64_t id);
const Probe *recording_probe(const Recording *recording, int64_t id);

static inline bool recording_is_imported(const Recording *recording)
{
    return recording_property(recording, IMPORT_FORMAT_PROPERTY) != NULL;
}

/* Its rows are sums over steps of time, and its frames are functions without lines or addresses. */
static inline bool recording_is_summed(const Recording *recording)
{
    return recording_property(recording, HISTORY_PROPERTY) != NULL;
}

/* Where one of a recording's threads or probes lies in its array, to index others beside that. */
static inline size_t recording_thread_position(const Recording *recording, const Thread *thread)
{
    return thread - (const Thread *)recording->threads->data;
}

static inline size_t recording_probe_position(const Recording *recording, const Probe *probe)
{
    return probe - (const Probe *)recording->probes->data;
}
const RecordedBinary *recording_binary(const Recording *recording, int64_t id);

static inline const RecordedFrame *recording_frame(const Recording *recording, int64_t id)
{
    bool exists = id >= 1 && id <= recording->frames->len;
    return exists ? &g_array_index(recording->frames, RecordedFrame, id - 1) : NULL;
}

static inline const char *recording_text(const Recording *recording, int64_t id)
{
    return id >= 1 && id <= recording->texts->len ? recording->texts->pdata[id - 1] : NULL;
}

static inline const RecordedStack *recording_stack(const Recording *recording, int64_t id)
{
    bool exists = id >= 1 && id <= recording->stacks->len;
    return exists ? &g_array_index(recording->stacks, RecordedStack, id - 1) : NULL;
}

/* The wall clock at a time in the recording, by the last anchor at or before it. */
int64_t recording_realtime_ns(const Recording *recording, int64_t time_ns);

/* The same as a new string in RFC 3339, to the second, in UTC. */
char *recording_wall_time(const Recording *recording, int64_t time_ns);

/* A time as --from takes it, in a new string: how long after the start it was, or in a summed
 * recording the local wall clock. */
char *recording_moment(const Recording *recording, int64_t time_ns);

/* What was recorded, for a title: the command, or else the target, or else the path. */
const char *recording_subject(const Recording *recording);

/* What a reader must be told of a recording that is not finished; otherwise NULL. */
const char *recording_state_warning(const Recording *recording);

/* For a timeline's row that cannot be right. Sets *error and returns false. */
bool recording_fail_damaged(const Recording *recording, const char *reason, GError **error);

/* Reads the chunks of a timeline that reach into a range of keys, both ends included. They may
 * hold rows outside it too, and rows are only roughly in order. */
typedef struct Scan Scan;
Scan *scan_new(const Recording *recording, TimelineId timeline, int64_t first_key,
               int64_t last_key);

/* The same, with the rows in the order in which the sink was given them. */
Scan *scan_new_as_written(const Recording *recording, TimelineId timeline, int64_t first_key,
                          int64_t last_key);

/* Sets *batch to the next rows, valid until the next call, or to NULL at the end. */
bool scan_next(Scan *scan, const Batch **batch, GError **error);

/* Of the current batch; unique in the recording. */
int64_t scan_chunk_id(const Scan *scan);

void scan_free(Scan *scan);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Scan, scan_free)
