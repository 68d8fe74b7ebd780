/* The table of processes: its order, its filter and its selected row. */
#pragma once

#include "analysis/system/summary.h"
#include "capture/system/process_list.h"
#include "cli/top/screen.h"

typedef enum {
    SORT_CPU,
    SORT_MEMORY,
    SORT_IO,
    SORT_GPU,
    SORT_GPU_MEMORY,
    SORT_PID,
    SORT_NAME,
    SORT_KEY_COUNT,
} SortKey;

typedef struct {
    const char *name; /* for --sort */
    char key;
} SortChoice;

extern const SortChoice sort_choices[SORT_KEY_COUNT];

typedef struct {
    ProcessList *list;
    SortKey sort;
    bool is_reversed;
    GString *filter;
    GArray *all;      /* ProcessRow */
    GPtrArray *shown; /* those of them that pass the filter, in order */
    bool has_gpu;
    int32_t chosen_pid; /* what the selection follows; 0 while it stays on the first row */
    int selected;
    int first; /* the first row on the screen */
    int page_rows;
} ProcessTable;

void process_table_init(ProcessTable *table);
void process_table_clear(ProcessTable *table);

/* Reads the processes again, and gives their PIDs as a new array of int32_t. */
GArray *process_table_refresh(ProcessTable *table, int64_t now_ns);

/* Takes their use of GPUs from a summary of the same interval. */
void process_table_add_gpus(ProcessTable *table, const SystemSummary *summary);

/* Call it after either of those, and after the order or the filter has changed. */
void process_table_arrange(ProcessTable *table);

void process_table_move(ProcessTable *table, int rows);
const ListedProcess *process_table_selection(const ProcessTable *table); /* or NULL */

/* Draws the titles and up to `row_limit` rows. */
void process_table_draw(ProcessTable *table, Screen *screen, int row_limit, bool marks_selection);
