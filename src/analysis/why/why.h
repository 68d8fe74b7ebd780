/* Finds the spans that were late, and explains each. Everything in the result belongs to the Why,
 * which borrows the recording. Its strings are printable, apart from names and notes. */
#pragma once

#include "store/filter.h"

typedef enum {
    CAUSE_RUNNING,
    CAUSE_PREEMPTED,
    CAUSE_LOCK,
    CAUSE_SLEEP,
    CAUSE_IO,
    CAUSE_PAGE_FAULT,
    CAUSE_IRQ,
    CAUSE_THROTTLED,
    CAUSE_GPU,
    CAUSE_QUEUE,
    CAUSE_UNKNOWN,
    CAUSE_COUNT,
} Cause;

const char *cause_name(Cause cause); /* "running", "page-fault", ... */

/* All the time that one cause took from a miss. The culprit is the one that grew most within it. */
typedef struct {
    Cause cause;
    uint32_t stack_id; /* 0 for none */
    int64_t ns;
    int64_t usual_ns;   /* the mean in on-time spans */
    int64_t culprit_ns; /* the culprit's share of `ns` */
    const char *culprit;
    const char *family;      /* the culprit without a thread's id and priority, or a CPU */
    const char *preposition; /* joins the cause to either */
    const char *summary;     /* follows the cause in a sentence: "3,100 minor faults in grow()" */
    const char *advice;
    const char *meanwhile; /* what the thread that ended the wait was doing; or NULL */
    const char *plot;      /* the same for stories in `meanwhile` that end alike; or NULL */
    const char *hint;      /* what the samples of all misses like this one say of `unknown` time */
    uint32_t meanwhile_stack_id;
    bool is_inferred; /* from samples: its time, or its culprit from those of all such misses */
} Part;

typedef enum {
    MISS_OVERRUN,    /* the interval is the span */
    MISS_LATE_START, /* the interval is the gap before the span */
    MISS_KIND_COUNT,
} MissKind;

typedef struct {
    MissKind kind;
    uint16_t flags; /* SpanFlags; an open one had not ended when the recording did */
    const Thread *thread;
    int64_t start_ns;
    int64_t duration_ns;
    int64_t late_by_ns;
    guint part_count;
    Part *parts; /* they sum to the duration; the first grew most, and is the miss's cause */
} Miss;

/* Those of a group's misses that have one plot. */
typedef struct {
    const Miss *typical; /* the median by lateness */
    guint count;
} Story;

#define MAX_STORIES 3

/* Misses of one kind, cause and family of culprits. */
typedef struct {
    Story stories[MAX_STORIES]; /* the commonest first; any that are spare have no count */
    const Miss *typical;        /* the first story's */
    guint count;
    bool is_varied; /* their culprits are not all the same */
    int64_t worst_late_by_ns;
    int64_t recurs_every_ns; /* 0 unless they come at a steady pace */
} MissGroup;

typedef struct {
    int64_t start_ns;
    int64_t end_ns;
    Cause cause;
} Step;

/* The spans of one name. */
typedef struct {
    const char *name;
    int64_t total;
    int64_t median_ns;
    int64_t limit_ns;  /* the shortest of their deadlines; 0 if too few to have outliers */
    bool has_deadline; /* otherwise the limit is where outliers begin */
    bool has_longer_limits;
    GArray *misses;                       /* Miss, in time order */
    GArray *groups;                       /* MissGroup, largest first */
    int64_t recurs_every_ns[CAUSE_COUNT]; /* as in a group, but whatever the culprit */
    const Miss *worst;                    /* NULL without misses */
    GArray *timeline; /* Step: the worst from start to end; empty if that is not known */
} Series;

typedef struct {
    const char *span;    /* NULL to choose by the recording */
    int64_t deadline_ns; /* 0 for the spans' own */
    int64_t period_ns;   /* 0 to ignore when spans start */
} WhyOptions;

typedef struct {
    const Recording *recording;
    WhyOptions options;
    int64_t total;
    int64_t miss_count;
    bool is_partial;  /* some calls were not timed, and late ones may be among them */
    GArray *series;   /* Series, those with most misses first */
    GPtrArray *notes; /* what is missing from the answer, and how to get it */
    GStringChunk *strings;
} Why;

/* It is an error if the filter and the options leave no span. */
Why *why_new(const Filter *filter, const WhyOptions *options, GError **error);
void why_free(Why *why);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Why, why_free)
