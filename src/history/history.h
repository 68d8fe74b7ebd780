/* A history is what agents have stored: a data folder, or a ClickHouse database. Readers get any
 * part of it as an ordinary recording. It may be read while agents write to it.
 *
 * An implementation embeds a History as its first member, and is listed in history.c. Times are the
 * wall clock's. */
#pragma once

#include "model/digest.h"
#include "store/recording.h"

typedef struct {
    int64_t from_ns; /* included */
    int64_t to_ns;   /* excluded. A stored row is taken whole if its middle lies in between. */
    /* Rows are summed over steps of this length, counted from 1970, or stay as they were stored if
     * that is coarser. 0 sums the whole range. */
    int64_t step_ns;
    /* Each is NULL for all, or ends in NULL. A machine's own rows go by the hosts alone. */
    char **hosts;
    char **processes;
    char **containers;
    char **pods;
    /* False lets threads and processes with the same names and labels merge, with ids of 0. */
    bool keeps_ids;
    /* A hint: the times of stacks are not needed, so samples other than levels may be summed over
     * the whole range. The other rows still go by the step. */
    bool sums_stacks_whole;
    /* Another, without `keeps_ids`: threads' names are not needed either. */
    bool merges_threads;
    bool needs_only_stacks; /* a hint: spans and readings may be left out */
} HistoryQuery;

/* Processes with one name and labels. */
typedef struct {
    char *host;
    char *process;
    char *container;
    char *pod;
    int64_t cpu_ns; /* in the query's range */
} HistoryService;

typedef struct {
    int64_t time_ns;
    int64_t interval_ns;
    int64_t cpu_ns; /* of the chosen services */
} HistoryStep;

/* What there is to pick from. */
typedef struct {
    GArray *services; /* HistoryService: all in the query's range, whatever else it chose */
    GArray *steps;    /* HistoryStep, in order; none where no agent ran */
} HistoryCatalog;

typedef struct History History;
struct History {
    char *name; /* for people: without credentials */
    /* Of all that it holds. Fails, saying so, if that is nothing. */
    bool (*extent)(History *history, int64_t *start_ns, int64_t *end_ns, GError **error);
    bool (*list)(History *history, const HistoryQuery *query, HistoryCatalog *catalog,
                 GError **error);
    /* The digest's range is that of the rows that were taken. */
    Digest *(*read)(History *history, const HistoryQuery *query, GError **error);
    void (*free)(History *history);
};

/* True for a folder, and for a URL. */
bool history_is_at(const char *location);

History *history_open(const char *location, GError **error);
void history_free(History *history);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(History, history_free)

/* The services come with the busiest first. */
HistoryCatalog *history_catalog(History *history, const HistoryQuery *query, GError **error);
void history_catalog_free(HistoryCatalog *catalog);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(HistoryCatalog, history_catalog_free)

/* That part as a recording, which leaves nothing on disk. It does not borrow the history. */
Recording *history_recording(History *history, const HistoryQuery *query, GError **error);
