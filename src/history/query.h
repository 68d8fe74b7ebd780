/* Turns a reader's filters into a query of a history. */
#pragma once

#include "history/history.h"
#include "store/filter.h"

/* Sets the names, and a range within the history's; and `keeps_ids` if a filter needs them. Offsets
 * count from the ends of the history. Clear the query afterwards, also on failure. */
bool history_query_parse(HistoryQuery *query, History *history, const FilterText *text,
                         GError **error);
void history_query_clear(HistoryQuery *query);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(HistoryQuery, history_query_clear)

/* The shortest round step of which the query's range has at most so many. */
int64_t history_query_step_ns(const HistoryQuery *query, int step_count);

/* Fails, saying what there is, if a list of the query's names matches nothing in its range. */
bool history_query_check_names(const HistoryQuery *query, History *history, GError **error);

/* Sets *error to say that nothing was stored at the chosen time, and when something was. */
void history_explain_gap(History *history, const HistoryQuery *query, GError **error);

/* One of a query's lists takes that name. */
static inline bool history_list_has(char **list, const char *name)
{
    return !list || g_strv_contains((const char *const *)list, name);
}
