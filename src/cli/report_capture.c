/* What was recorded, how well, and the findings. */
#include "analysis/span_findings.h"
#include "base/units.h"
#include "cli/findings.h"
#include "cli/report_history.h"
#include "cli/report_section.h"

static const char *property(const Report *report, const char *key)
{
    return recording_property(report->profile->recording, key);
}

static double percent_of_samples(const Report *report, int64_t count)
{
    return 100 * report_share(count, report->quality.samples);
}

/* Appends the property between two texts, if the recording has it. */
static void append_property(GString *text, const Report *report, const char *before,
                            const char *key, const char *after)
{
    const char *value = property(report, key);
    if (value && *value)
        g_string_append_printf(text, "%s%.200s%s", before, value, after);
}

static void print_time(const Report *report, const Page *page)
{
    const Profile *profile = report->profile;
    const Recording *recording = profile->recording;
    g_autofree char *start = recording_wall_time(recording, recording->start_ns);
    g_autoptr(GString) text = g_string_new(NULL);
    append_property(text, report, " on ", "host", "");
    append_property(text, report, ", kernel ", "kernel", "");
    if (g_strcmp0(property(report, "exit_status"), "0") != 0)
        append_property(text, report, "; exit status ", "exit_status", "");
    append_property(text, report, "; imported from ", IMPORT_FORMAT_PROPERTY, "");
    page_item(page, STYLE_FAINT, "Recorded", "%s for %s%s", start,
              recording->end_ns == recording->start_ns
                  ? "an unknown time"
                  : units_duration(recording->end_ns - recording->start_ns).text,
              text->str);
    if (profile->from_ns > recording->start_ns || profile->to_ns < recording->end_ns) {
        page_item(page, STYLE_FAINT, "Showing", "%s to %s",
                  units_duration(profile->from_ns - recording->start_ns).text,
                  units_duration(profile->to_ns - recording->start_ns).text);
    }
}

static void print_run(const Report *report, const Page *page)
{
    const Recording *recording = report->profile->recording;
    g_autofree char *title = page_shorten(recording_subject(recording), PAGE_COLUMNS);
    page_line(page, STYLE_STRONG, title);
    if (recording_is_summed(recording))
        history_print(report->profile, page);
    else
        print_time(report, page);
    g_autoptr(GString) text = g_string_new(NULL);
    append_property(text, report, "", "backend", "");
    if (text->len)
        append_property(text, report, " at ", "frequency_hz", " Hz");
    append_property(text, report, " (", "backend_reason", ")");
    if (text->len)
        page_item(page, STYLE_FAINT, "Back end", "%s", text->str);
}

static void print_stacks(const Report *report, const Page *page)
{
    const Quality *quality = &report->quality;
    int64_t whole = quality->by_end[STACK_COMPLETE];
    /* Rounded down, so that 100% means all. */
    double whole_percent = (int)(1000 * report_share(whole, whole + quality->truncated)) / 10.0;
    page_item(page, STYLE_FAINT, "Stacks",
              "%s whole (%.1f%% of user stacks), %s truncated, %s kernel-only",
              units_count(whole).text, whole_percent, units_count(quality->truncated).text,
              units_count(quality->by_end[STACK_KERNEL_ONLY]).text);
    for (StackEnd end = 0; end <= STACK_END_COUNT; end++) {
        if (stack_end_is_truncated(end) && quality->by_end[end]) {
            page_item(page, STYLE_FAINT, "", "%s %s: %s", units_count(quality->by_end[end]).text,
                      stack_end_name(end), stack_end_explanation(end));
        }
    }
    if (quality->unnamed) {
        page_item(page, STYLE_FAINT, "Unnamed", "%.1f%% of samples%s",
                  percent_of_samples(report, quality->unnamed),
                  recording_is_summed(report->profile->recording)
                      ? ""
                      : "; 'sonde symbolize' adds names once symbols are installed");
    }
}

/* Of the whole recording. */
static int64_t samples_before_runtime(const Report *report)
{
    const char *count = property(report, "samples_before_runtime");
    return count && report->profile->type == PROFILE_CPU ? g_ascii_strtoll(count, NULL, 10) : 0;
}

static void print_scripts(const Report *report, const Page *page)
{
    int64_t early = samples_before_runtime(report);
    if (early) {
        page_item(page, STYLE_FAINT, "Scripts",
                  "%s sample%s taken before the runtime was recognised, with native frames only",
                  units_count(early).text, early == 1 ? "" : "s");
    }
    if (report->profile->filter->stack_aliases) {
        page_item(page, STYLE_FAINT, early ? "" : "Scripts",
                  "any interpreter's own frames count as its script's; see --interpreter-frames");
    }
}

static void print_probes(const Report *report, const Page *page)
{
    const SpanStatistics *spans = report->spans;
    page_item(page, STYLE_FAINT, "Spans", "%s recorded under %s name%s, %s records lost",
              units_count(spans->recorded).text, units_count(spans->summaries->len).text,
              spans->summaries->len == 1 ? "" : "s",
              units_count(report->profile->lost_by_probes).text);
    if (!spans->most_burdened)
        return;
    /* Rounded up, since it is a bound. */
    double percent = ceil(1000 * span_overhead_share(spans, report_window_ns(report))) / 10;
    page_item(page, STYLE_FAINT, "Overhead",
              "about %s in the spans' probes; on any one thread, at most %.1f%% of the time shown",
              units_duration(spans->overhead_ns).text, percent);
}

static void print_samples(const Report *report, const Page *page)
{
    const Profile *profile = report->profile;
    if (profile_type_is_memory(profile->type))
        page_item(page, STYLE_FAINT, "Blocks", "%s (%s %s), %s records lost",
                  units_count(profile->count).text, units_size(profile->value).text,
                  profile_name(profile), units_count(profile->lost - profile->lost_by_probes).text);
    else
        page_item(page, STYLE_FAINT, "Samples", "%s (%s %s, %.1f%% in the kernel), %s records lost",
                  units_count(profile->count).text,
                  profile_format(profile_value_unit(profile), profile->value).text,
                  profile->type == PROFILE_CPU ? "of CPU" : profile_name(profile),
                  percent_of_samples(report, report->quality.in_kernel),
                  units_count(profile->lost - profile->lost_by_probes).text);
    if (profile->count)
        print_stacks(report, page);
    print_scripts(report, page);
}

/* Other tools do not say which stacks are whole, and may leave out the kernel and their losses. */
static void print_imported_samples(const Report *report, const Page *page)
{
    const Profile *profile = report->profile;
    UnitsText amount = profile_format(profile_value_unit(profile), profile->value);
    if (profile->type != PROFILE_CPU) {
        page_item(page, STYLE_FAINT, "Total", "%s (%s)", amount.text, profile_name(profile));
    } else if (profile->count) {
        g_autofree char *kernel =
            report->quality.in_kernel
                ? g_strdup_printf(", %.1f%% in the kernel",
                                  percent_of_samples(report, report->quality.in_kernel))
                : g_strdup("");
        page_item(page, STYLE_FAINT, "Samples", "%s (%s of CPU%s)",
                  units_count(profile->count).text,
                  profile->value ? amount.text : "an unknown time", kernel);
    }
}

static void print_capture(const Report *report, const Page *page, guint row_limit G_GNUC_UNUSED)
{
    print_run(report, page);
    if (recording_is_imported(report->profile->recording))
        print_imported_samples(report, page);
    else if (report->profile->count ||
             !(report->memory || report_has_probes(report) || report_has_events(report)))
        print_samples(report, page);
    if (report->spans->recorded)
        print_probes(report, page);
    for (guint i = 0; i < report->warnings->len; i++)
        page_item(page, STYLE_ALERT, "Warning", "%s", (const char *)report->warnings->pdata[i]);
}

static json_t *recording_json(const Recording *recording)
{
    static const char *const states[] = {[RECORDING_FINISHED] = "finished",
                                         [RECORDING_IN_PROGRESS] = "in-progress",
                                         [RECORDING_CUT_SHORT] = "cut-short"};
    g_autofree char *start = recording_wall_time(recording, recording->start_ns);
    int64_t duration_ns = recording->end_ns - recording->start_ns;
    json_t *object = json_pack(
        "{ss ss so}", "state", states[recording->state], "started", start, "duration_ns",
        duration_ns || !recording_is_imported(recording) ? json_integer(duration_ns) : json_null());
    static const char *const keys[] = {
        "target",        "command",        "host",          "kernel",     "machine",
        "sonde_version", "exit_status",    "sonde_command", "cpu_model",  "cpus",
        "isolated_cpus", "nohz_full_cpus", "governor",      "preemption", IMPORT_FORMAT_PROPERTY};
    for (size_t i = 0; i < G_N_ELEMENTS(keys); i++)
        json_object_set_new(object, keys[i], json_text(recording_property(recording, keys[i])));
    return object;
}

/* An imported file that marks none of these may still have had some. */
static void clear_unknown(const Report *report, json_t *capture)
{
    static const char *const keys[] = {"kernel_only", "truncated", "in_kernel", "unnamed", "lost"};
    for (size_t i = 0; i < G_N_ELEMENTS(keys); i++) {
        if (!json_integer_value(json_object_get(capture, keys[i])))
            json_object_set_new(capture, keys[i], json_null());
    }
    json_object_set_new(capture, "complete_stacks", json_null());
    if (report->profile->type != PROFILE_CPU &&
        g_str_equal(property(report, IMPORT_FORMAT_PROPERTY), "folded")) {
        json_object_set_new(capture, "samples", json_null());
        json_object_set_new(capture, "in_kernel", json_null());
        json_object_set_new(capture, "truncated", json_null());
    }
}

static void add_capture(const Report *report, json_t *root)
{
    const Quality *quality = &report->quality;
    const Profile *profile = report->profile;
    json_t *warnings = json_array(), *reasons = json_object();
    for (guint i = 0; i < report->warnings->len; i++)
        json_array_append_new(warnings, json_text(report->warnings->pdata[i]));
    for (StackEnd end = 0; end <= STACK_END_COUNT; end++) {
        if (stack_end_is_truncated(end) && quality->by_end[end])
            json_object_set_new(reasons, stack_end_name(end), json_integer(quality->by_end[end]));
    }
    const char *frequency = property(report, "frequency_hz");
    json_t *capture = json_object();
    json_object_set_new(capture, "backend", json_text(property(report, "backend")));
    json_object_set_new(capture, "backend_reason", json_text(property(report, "backend_reason")));
    json_object_set_new(capture, "frequency_hz",
                        frequency ? json_integer(g_ascii_strtoll(frequency, NULL, 10))
                                  : json_null());
    json_object_set_new(capture, "samples", json_integer(quality->samples));
    json_object_set_new(capture, "complete_stacks", json_integer(quality->by_end[STACK_COMPLETE]));
    json_object_set_new(capture, "kernel_only", json_integer(quality->by_end[STACK_KERNEL_ONLY]));
    json_object_set_new(capture, "truncated", json_integer(quality->truncated));
    json_object_set_new(capture, "truncated_by_reason", reasons);
    json_object_set_new(capture, "in_kernel", json_integer(quality->in_kernel));
    json_object_set_new(capture, "unnamed", json_integer(quality->unnamed));
    json_object_set_new(capture, "samples_before_runtime",
                        json_integer(samples_before_runtime(report)));
    json_object_set_new(capture, "lost", json_integer(profile->lost));
    json_object_set_new(capture, "warnings", warnings);
    if (recording_is_imported(profile->recording))
        clear_unknown(report, capture);
    json_object_set_new(root, "recording", recording_json(profile->recording));
    if (recording_is_summed(profile->recording))
        json_object_set_new(root, "history", history_to_json(profile));
    json_object_set_new(root, "capture", capture);
    if (report->total) {
        int64_t start_ns = profile->recording->start_ns;
        json_object_set_new(root, "profile",
                            json_pack("{so ss sI sI sI}", "type", json_text(profile_name(profile)),
                                      "unit", profile_weight_unit(profile), "total",
                                      (json_int_t)report->total, "from_ns",
                                      (json_int_t)(profile->from_ns - start_ns), "to_ns",
                                      (json_int_t)(profile->to_ns - start_ns)));
    }
}

const ReportSection section_capture = {print_capture, add_capture};

static void print_findings(const Report *report, const Page *page, guint row_limit G_GNUC_UNUSED)
{
    findings_print(report->findings, page);
}

static void add_findings(const Report *report, json_t *root)
{
    json_object_set_new(root, "findings", findings_json(report->findings));
}

const ReportSection section_findings = {print_findings, add_findings};
