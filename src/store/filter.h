/* Chooses the part of a recording that a reader looks at. */
#pragma once

#include "store/recording.h"

/* As the user typed them; NULL chooses everything. Any item of a list may match, and an item may
 * itself be several, parted by commas. */
typedef struct {
    char **processes; /* names */
    char **pids;
    char **threads; /* names or TIDs */
    char **cpus;    /* numbers or ranges: "2-5" */
    char **hosts;
    char **containers;
    char **pods;
    char **elements; /* names or paths */
    char **streams;  /* those of where they start, or their numbers on a muxer */
    char *fps;       /* the frame rate that streams should have: "25", "29.97" or "30000/1001" */
    char *from; /* "1.5s" from the start, "-10m" from the end, or as wall_time_parse() reads it */
    char *to;
} FilterText;

void filter_text_clear(FilterText *text);

/* A new list with each of the items both whole and in its parts, since names may hold commas. */
char **filter_text_names(char **items);

typedef struct {
    const Recording *recording; /* borrowed */
    bool narrows;               /* false if it chooses everything */
    int64_t from_ns;            /* included; INT64_MIN if not given */
    int64_t to_ns;              /* excluded; INT64_MAX if not given */
    bool *threads;              /* by position in recording->threads */
    GArray *cpu_ranges;         /* empty for all */
    uint32_t *stack_aliases;    /* see filter_stack_id(); NULL if all frames are shown */
    /* For pipelines; see store/pipeline.h. */
    bool *elements;     /* by position in recording->elements */
    bool *streams;      /* by position in recording->streams; NULL for all */
    GHashTable *pids;   /* of the chosen threads; NULL for all */
    GPtrArray *stays;   /* when each thread was in those elements and streams; NULL for always */
    double nominal_fps; /* 0 to go by the caps */
} Filter;

/* A choice that matches nothing is an error that says what the recording has. */
Filter *filter_new(const Recording *recording, const FilterText *text, GError **error);
void filter_free(Filter *filter);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Filter, filter_free)

/* `thread` is one of the recording's. */
bool filter_accepts(const Filter *filter, int64_t time_ns, const Thread *thread, int64_t cpu);

/* Visits each row of the chunks that reach into the filter's window; the visitor applies the rest
 * of the filter. It returns false for a row that cannot be right, which makes the recording
 * damaged. */
typedef bool (*BatchRowVisitor)(void *data, const Batch *batch, size_t row);
bool filter_each_row(const Filter *filter, TimelineId timeline, BatchRowVisitor visit, void *data,
                     GError **error);

/* What to show for one of the recording's stacks: itself, or a copy without hidden frames. */
static inline uint32_t filter_stack_id(const Filter *filter, uint32_t stack_id)
{
    return filter->stack_aliases ? filter->stack_aliases[stack_id] : stack_id;
}
