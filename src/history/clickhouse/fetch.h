/* The state of one read. The database sums rows by step; an Adder then only puts them in the form
 * that a folder gives. All that the server says is a stranger's input. */
#pragma once

#include "history/clickhouse/link.h"
#include "history/history.h"
#include "history/rows.h"

#define MAX_SINGLE_SPANS 10000 /* in a step */

typedef struct {
    Link *link;
    const HistoryQuery *query;
    /* Pieces of SQL. */
    char *days;       /* holds for the range's days */
    char *on_hosts;   /* holds for committed rows of the range and its hosts */
    char *of_tasks;   /* and that also pass the other filters */
    char *step;       /* the number of a row's step */
    const char *line; /* the same for rows that may be summed */

    /* Rows, by step. Until fetch_names(), tasks, stacks and series have the server's ids. */
    GTree *steps;
    Names *names;
} Fetch;

Fetch *fetch_new(Link *link, const HistoryQuery *query);
void fetch_free(Fetch *fetch);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Fetch, fetch_free)

/* The columns that fetch_read_when() reads, for a group of rows. */
#define SQL_WHEN "min(at_ns), min(time_ns), max(time_ns + interval_ns)"

/* Gives the rows of that step. A window that cannot be one fails the cursor. */
Rows *fetch_read_when(Fetch *fetch, Cursor *row, Window *window);
Window fetch_window(Cursor *row, int64_t start_ns, int64_t end_ns);
int64_t fetch_add_window(Rows *rows, Window window);
uint32_t fetch_read_text(Fetch *fetch, Cursor *row);

/* An outline has only each task's sums, without stacks. */
bool fetch_outline(Fetch *fetch, GError **error);
bool fetch_samples(Fetch *fetch, GError **error);
bool fetch_spans(Fetch *fetch, GError **error);
bool fetch_readings(Fetch *fetch, GError **error);
bool fetch_notes(Fetch *fetch, GError **error);

/* Comes last. Gives the rows the ids of `names`, and counts the names that the server lacks. */
bool fetch_names(Fetch *fetch, int64_t *missing_count, GError **error);
