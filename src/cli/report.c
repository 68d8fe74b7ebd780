/* sonde report */
#include "base/error.h"
#include "base/text.h"
#include "base/units.h"
#include "cli/reader.h"
#include "cli/report_section.h"
#include "cli/viewer_data.h"

#define DEFAULT_ROW_LIMIT 15

static const ReportSection *const sections[] = {
    &section_capture,   &section_java,     &section_findings, &section_pipelines,
    &section_memory,    &section_events,   &section_spans,    &section_values,
    &section_functions, &section_paths,    &section_tasks,    &section_off_cpu,
    &section_scheduler, &section_requests, &section_syscalls, &section_system,
};

const char *report_weight_title(const Report *report)
{
    const char *unit = profile_weight_unit(report->profile);
    return g_str_equal(unit, "nanoseconds") ? "time" : g_str_equal(unit, "bytes") ? "size" : unit;
}

void report_print_weight(const Report *report, const Page *page, int64_t weight)
{
    double share = report_share(weight, report->total);
    UnitsText amount = profile_format(profile_weight_unit(report->profile), weight);
    g_autofree char *percent = g_strdup_printf("%7.1f%%", 100 * share);
    page_put(page, share >= 0.1 ? STYLE_STRONG : STYLE_PLAIN, percent);
    fprintf(page->stream, " %9s", amount.text);
}

json_t *report_to_json(const Report *report)
{
    json_t *root = json_object();
    for (size_t i = 0; i < G_N_ELEMENTS(sections); i++)
        sections[i]->add_json(report, root);
    return root;
}

/* Filters that leave neither samples nor probes are an error, which the strict query words. */
static bool check_content(const Reader *reader, const Report *report, GError **error)
{
    if (report->profile->entries->len ||
        (reader->type == PROFILE_CPU &&
         (report_has_probes(report) || report_has_pipelines(report) || report_has_events(report) ||
          report_has_only_counters(report) || report->off_cpu || report->memory ||
          report->launches || report->schedule || report->system_calls)))
        return true;
    g_autoptr(Profile) again = profile_query(reader->filter, reader->type, error);
    return again != NULL;
}

static bool print_report(const Reader *reader, bool as_json, guint row_limit, char **spans,
                         const char *group_by, const char *path, GError **error)
{
    g_autoptr(Profile) profile = profile_query_any(reader->filter, reader->type, error);
    g_autoptr(Report) report = profile ? report_new(profile, row_limit, error) : NULL;
    if (!report || !check_content(reader, report, error) ||
        (spans && !report_choose_spans(report, spans, error)) ||
        (group_by && !report_group_events(report, group_by, error)))
        return false;
    FILE *stream = reader_open_output(reader, path, error);
    if (!stream)
        return false;
    if (as_json) {
        json_print(report_to_json(report), stream);
    } else {
        Page page = {stream, command_may_colour(stream)};
        for (size_t i = 0; i < G_N_ELEMENTS(sections); i++)
            sections[i]->print(report, &page, row_limit);
    }
    return reader_close_output(stream, path, error);
}

static bool is_page(const char *path)
{
    return text_has_extension(path, ".html") || text_has_extension(path, ".htm");
}

static bool open_for(Reader *reader, const char *path, int argc, char **argv, GError **error)
{
    reader->needs_stack_times = is_page(path);
    return reader_open(reader, argc - 1, argv + 1, error);
}

static bool write_page(const Reader *reader, const char *path, bool has_text_options,
                       GError **error)
{
    if (has_text_options)
        return fail(error, ERROR_USAGE, "--json, --span and --group-by do not go with a page.");
    if (!viewer_write_file(reader, path, error))
        return false;
    command_say("wrote %s. Open it in a browser.", path);
    return true;
}

/* perf's -g takes an optional value, such as "graph,0.5,caller", which must not be taken for FILE
 * nor FILE for it. */
static void drop_call_graph_options(int *argc, char **argv)
{
    int kept = 1;
    for (int i = 1; i < *argc; i++) {
        bool is_bare = g_str_equal(argv[i], "-g") || g_str_equal(argv[i], "--call-graph");
        if (!is_bare && !g_str_has_prefix(argv[i], "--call-graph="))
            argv[kept++] = argv[i];
        else if (is_bare && i + 1 < *argc &&
                 g_regex_match_simple("^(graph|flat|fractal|folded|none|caller|callee|dwarf|fp|lbr|"
                                      "[0-9.]+)(,|$)",
                                      argv[i + 1], G_REGEX_RAW, 0))
            i++;
    }
    argv[kept] = NULL;
    *argc = kept;
}

static int run(const Command *command, int argc, char **argv)
{
    gboolean as_json = FALSE, ignored = FALSE;
    int row_limit = DEFAULT_ROW_LIMIT;
    g_auto(GStrv) spans = NULL;
    g_autofree char *group_by = NULL, *path = NULL;
    const GOptionEntry options[] = {
        {"json", 0, 0, G_OPTION_ARG_NONE, &as_json, "Print one JSON object", NULL},
        {"output", 'o', 0, G_OPTION_ARG_FILENAME, &path,
         "Write to a file; one that ends in .html gets the interactive viewer", "REPORT.html"},
        {"limit", 0, 0, G_OPTION_ARG_INT, &row_limit, "Show N rows in each table (default 15)",
         "N"},
        {"span", 0, 0, G_OPTION_ARG_FILENAME_ARRAY, &spans,
         "Of the spans, show only those that match; may be repeated", "GLOB"},
        {"group-by", 0, 0, G_OPTION_ARG_FILENAME, &group_by,
         "Count events by these fields, or by process, pid, thread, tid, cpu or function",
         "FIELD,..."},
        {"stdio", 0, G_OPTION_FLAG_HIDDEN, G_OPTION_ARG_NONE, &ignored, NULL, NULL},
        {"show-nr-samples", 'n', G_OPTION_FLAG_HIDDEN, G_OPTION_ARG_NONE, &ignored, NULL, NULL},
        {0},
    };
    g_auto(Reader) reader = {.hides_interpreters = true};
    g_autoptr(GError) error = NULL;
    drop_call_graph_options(&argc, argv);
    bool done = reader_parse(&reader, command, options, &argc, &argv, &error) &&
                (row_limit > 0 || fail(&error, ERROR_USAGE, "--limit must be 1 or more.")) &&
                open_for(&reader, path, argc, argv, &error) &&
                (is_page(path) ? write_page(&reader, path, as_json || spans || group_by, &error)
                               : print_report(&reader, as_json || text_has_extension(path, ".json"),
                                              row_limit, spans, group_by, path, &error));
    return done ? 0 : command_fail(error);
}

const Command report_command = {
    .name = "report",
    .arguments = "[FILE]",
    .summary = "Show where a recording's time went",
    .examples = "  sonde report\n"
                "  sonde report -o report.html\n"
                "  sonde report run.sonde --thread encoder --from -10s\n"
                "  sonde report /var/lib/sonde --process api --from '2030-01-29 03:12' --to 03:13\n"
                "  sonde report --span 'decode*'\n"
                "  sonde report --json | jq .capture\n\n"
                "perf's --stdio, -n, -g and --call-graph are accepted and change nothing.\n",
    .run = run,
};
