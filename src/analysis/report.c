#include "analysis/report.h"

#include <fnmatch.h>

#include "analysis/memory/findings.h"
#include "analysis/span_findings.h"
#include "analysis/system/findings.h"
#include "base/error.h"

#define MAX_LISTED 8
#define MEMORY_TIMELINE_PARTS 80

static bool add_memory(Report *report, GError **error)
{
    const Filter *filter = report->profile->filter;
    if (!memory_summarise(filter, MEMORY_TIMELINE_PARTS, &report->memory, error))
        return false;
    if (report->memory)
        findings_add_memory(report->findings, report->memory);
    return launches_summarise(filter, &report->launches, error);
}

Report *report_new(const Profile *profile, guint path_limit, GError **error)
{
    g_autoptr(SpanStatistics) spans = span_statistics_new(profile->filter, error);
    g_autoptr(ProbeValues) values = spans ? probe_values_new(profile->filter, error) : NULL;
    g_autoptr(Pipelines) pipelines = values ? pipelines_new(profile->filter, error) : NULL;
    CallTree *tree = pipelines ? call_tree_new(profile, FUNCTIONS_BY_PLACE, error) : NULL;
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
        .spans = g_steal_pointer(&spans),
        .chosen_spans = g_ptr_array_new(),
        .values = g_steal_pointer(&values),
        .pipelines = g_steal_pointer(&pipelines),
    };
    const GArray *summaries = report->spans->summaries;
    for (guint i = 0; i < summaries->len; i++)
        g_ptr_array_add(report->chosen_spans, &g_array_index(summaries, SpanSummary, i));
    report->findings = findings_new();
    findings_add_pipelines(report->findings, report->pipelines);
    findings_add_spans(report->findings, report->spans, report_window_ns(report));
    findings_add_profile(report->findings, profile, &report->quality,
                         report_has_probes(report) || report_has_pipelines(report) ||
                             report_has_events(report) || report_has_only_counters(report));
    if (profile->filter->cpu_ranges->len && profile->recording->probes->len)
        g_ptr_array_add(report->warnings, "--cpu leaves out probes, which record no CPU");
    const char *unfinished = recording_state_warning(profile->recording);
    if (unfinished)
        g_ptr_array_add(report->warnings, (char *)unfinished);
    g_ptr_array_extend(report->warnings, profile->recording->warnings, NULL, NULL);
    report->system = system_summary_read(profile->filter, error);
    if (report->system)
        findings_add_system(report->findings, report->system);
    report->events = report->system ? event_summary_new(profile->filter, NULL, NULL, error) : NULL;
    if (!report->events || !add_memory(report, error) ||
        !off_cpu_summarise(profile->filter, &report->off_cpu, error) ||
        !system_calls_summarise(profile->filter, &report->system_calls, error) ||
        !schedule_summarise(profile->filter, &report->schedule, error))
        g_clear_pointer(&report, report_free);
    return report;
}

static bool matches_any(const char *name, char *const *globs)
{
    for (; *globs; globs++) {
        if (g_str_equal(*globs, name) || fnmatch(*globs, name, 0) == 0)
            return true;
    }
    return false;
}

bool report_choose_spans(Report *report, char *const *globs, GError **error)
{
    const GArray *summaries = report->spans->summaries;
    g_autoptr(GString) names = g_string_new(NULL);
    g_ptr_array_set_size(report->chosen_spans, 0);
    for (guint i = 0; i < summaries->len; i++) {
        SpanSummary *summary = &g_array_index(summaries, SpanSummary, i);
        if (matches_any(summary->name, globs))
            g_ptr_array_add(report->chosen_spans, summary);
        if (i < MAX_LISTED)
            g_string_append_printf(names, "%s%.64s", i ? ", " : "", summary->name);
    }
    if (summaries->len > MAX_LISTED)
        g_string_append_printf(names, " and %u more", summaries->len - MAX_LISTED);
    return report->chosen_spans->len ||
           fail(error, ERROR_INPUT, "nothing matches --span %s. The spans are: %s.", *globs,
                summaries->len ? names->str : "none");
}

bool report_group_events(Report *report, const char *keys, GError **error)
{
    const Profile *profile = report->profile;
    g_auto(GStrv) names = g_strsplit(keys, ",", -1);
    event_summary_free(report->events);
    report->events = event_summary_new(
        profile->filter, recording_event(profile->recording, profile->type), names, error);
    report->has_event_keys = true;
    return report->events != NULL;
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
    span_statistics_free(report->spans);
    g_ptr_array_unref(report->chosen_spans);
    pipelines_free(report->pipelines);
    probe_values_free(report->values);
    g_clear_pointer(&report->events, event_summary_free);
    g_clear_pointer(&report->memory, memory_summary_free);
    g_clear_pointer(&report->launches, launches_free);
    g_clear_pointer(&report->off_cpu, off_cpu_free);
    g_clear_pointer(&report->schedule, schedule_summary_free);
    g_clear_pointer(&report->system, system_summary_free);
    g_clear_pointer(&report->system_calls, system_calls_free);
    g_free(report);
}
