#include "analysis/compare/run.h"

/* Whether no samples mean no cost, rather than a wrong filter or a type that was not recorded. */
static bool may_be_empty(const Recording *recording, const Filter *filter, ProfileType type)
{
    static const char *const signs[PROFILE_TYPE_COUNT] = {
        [PROFILE_OFF_CPU] = "min_block_ns",
        [PROFILE_MEM_ALLOC] = "heap_interval_bytes",
        [PROFILE_MEM_INUSE] = "heap_interval_bytes",
        [PROFILE_HBM_ALLOC] = "gpu_api",
        [PROFILE_HBM_INUSE] = "gpu_api",
        [PROFILE_GPU_LAUNCH] = "gpu_api",
    };
    if (type != PROFILE_CPU)
        return profile_type_is_event(type) || recording_property(recording, signs[type]);
    return !recording_property(recording, "frequency_hz") ||
           !(filter->cpu_ranges->len || (filter->narrows && recording_is_imported(recording)));
}

Run *run_new(Recording *recording, Filter *filter, ProfileType type, GError **error)
{
    g_autoptr(Run) run = g_new(Run, 1);
    *run = (Run){recording, filter,
                 .profile = may_be_empty(recording, filter, type)
                                ? profile_query_any(filter, type, error)
                                : profile_query(filter, type, error)};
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
