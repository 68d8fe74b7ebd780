/* A digest's rows with ids of a Names in place of pointers: the form in which they are stored and
 * summed. The members mean what those of model/digest.h do. */
#pragma once

#include "history/names.h"
#include "model/digest.h"

typedef enum {
    TABLE_WINDOWS,
    TABLE_SAMPLES,
    TABLE_SPANS,
    TABLE_READINGS,
    TABLE_NOTES,
    TABLE_COUNT,
} RowsTable;

/* The sum of the two does not overflow, and the interval is not negative. */
typedef struct {
    int64_t time_ns, interval_ns;
} Window;

typedef struct {
    int64_t type, task, unit, stack, window, count, value;
} SampleRow;

typedef struct {
    int64_t task, name, origin, deadline_ns, window, count, total_ns, self_ns, max_ns;
} SpansRow;

typedef struct {
    int64_t task, series;
    Window window;
    int64_t amount, base;
} ReadingRow;

typedef struct {
    int64_t kind, host, key, text;
    Window window;
    int64_t number;
} NoteRow;

extern const Layout row_layouts[TABLE_COUNT];

typedef struct {
    int64_t start_ns;
    int64_t end_ns;
    GArray *tables[TABLE_COUNT];
} Rows;

Rows *rows_new(int64_t start_ns, int64_t end_ns);
void rows_free(Rows *rows);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Rows, rows_free)

// NOLINTBEGIN(bugprone-macro-parentheses): `row` is a name that it declares
#define FOR_EACH_ROW(Type, row, array)                                                             \
    for (__typeof__(Type) *row = (void *)(array)->data,                                            \
                          *row##_end = row ? row + (array)->len : row;                             \
         row != row##_end; row++)
// NOLINTEND(bugprone-macro-parentheses)

static inline Window *rows_window(const Rows *rows, int64_t position)
{
    return &g_array_index(rows->tables[TABLE_WINDOWS], Window, position);
}

static inline int64_t window_end_ns(Window window)
{
    return window.time_ns + window.interval_ns;
}

static inline int64_t window_middle_ns(Window window)
{
    return window.time_ns + window.interval_ns / 2;
}

static inline Window window_union(Window a, Window b)
{
    int64_t time_ns = MIN(a.time_ns, b.time_ns);
    return (Window){time_ns, MAX(window_end_ns(a), window_end_ns(b)) - time_ns};
}

/* No clock reads earlier, and the limit keeps differences of times from overflowing. */
#define EARLIEST_NS (-(INT64_C(1) << 56))
#define LATEST_NS (INT64_MAX + 2 * EARLIEST_NS)

static inline bool window_is_sound(Window window)
{
    return window.time_ns >= EARLIEST_NS && window.time_ns <= LATEST_NS &&
           window.interval_ns >= 0 && window.interval_ns <= LATEST_NS - window.time_ns;
}

static inline bool profile_type_is_level(int64_t type)
{
    return type == PROFILE_MEM_INUSE || type == PROFILE_HBM_INUSE;
}

/* Adds to `names` what they need. Rows with a negative interval or sum are left out. */
Rows *rows_of_digest(const Digest *digest, Names *names);

/* Fails if its stacks would have more than `max_frames` in all, or its sums would overflow. */
Digest *rows_to_digest(const Rows *rows, const Names *names, int64_t max_frames, GError **error);
