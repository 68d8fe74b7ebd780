#include "analysis/report.h"

Report *report_new(const Profile *profile, guint path_limit, GError **error)
{
    CallTree *tree = call_tree_new(profile, FUNCTIONS_BY_NAME_AND_BINARY, error);
    if (!tree)
        return NULL;
    Report *report = g_new(Report, 1);
    *report = (Report){
        .profile = profile,
        .quality = quality_measure(profile),
        .warnings = g_ptr_array_new(),
        .tree = tree,
        .total = call_tree_node(tree, 0)->total,
        .functions = hotspots_functions(profile, tree),
        .paths = hotspots_paths(tree, path_limit),
        .processes = tasks_by_process(profile),
        .threads = tasks_by_thread(profile),
    };
    report->findings = findings_of_profile(profile, &report->quality);
    const char *unfinished = recording_state_warning(profile->recording);
    if (unfinished)
        g_ptr_array_add(report->warnings, (char *)unfinished);
    g_ptr_array_extend(report->warnings, profile->recording->warnings, NULL, NULL);
    return report;
}

void report_free(Report *report)
{
    g_ptr_array_unref(report->warnings);
    g_array_unref(report->findings);
    call_tree_free(report->tree);
    g_array_unref(report->functions);
    g_array_unref(report->paths);
    g_array_unref(report->processes);
    g_array_unref(report->threads);
    g_free(report);
}
