#include "analysis/compare/run.h"

Run *run_new(Recording *recording, Filter *filter, ProfileType type, GError **error)
{
    g_autoptr(Run) run = g_new(Run, 1);
    *run = (Run){recording, filter, .profile = profile_query_any(filter, type, error)};
    run->report = run->profile ? report_new(run->profile, 0, error) : NULL;
    run->tree = run->report ? call_tree_new(run->profile, FUNCTIONS_BY_NAME, error) : NULL;
    run->figures = run->tree ? figures_new(run->report, run->tree, error) : NULL;
    return run->figures ? g_steal_pointer(&run) : NULL;
}

void run_free(Run *run)
{
    g_clear_pointer(&run->figures, figures_free);
    g_clear_pointer(&run->tree, call_tree_free);
    g_clear_pointer(&run->report, report_free);
    g_clear_pointer(&run->profile, profile_free);
    filter_free(run->filter);
    recording_free(run->recording);
    g_free(run);
}

char *run_doubt(const Run *run)
{
    if (run->recording->state != RECORDING_FINISHED)
        return g_strdup("the recording is not finished");
    int64_t lost = run->profile->lost;
    return lost ? g_strdup_printf("%s records were lost", units_count(lost).text) : NULL;
}
