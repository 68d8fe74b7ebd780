/* `sonde why` on an agent's data: when deadlines were missed, since nothing there says why. */
#include "cli/why_output.h"

#include <inttypes.h>

#include "analysis/late_spans.h"
#include "base/error.h"
#include "base/units.h"
#include "cli/json.h"

#define MAX_ROWS 50
#define NO_CAUSES                                                                                  \
    "An agent keeps no causes. To see them, run 'sudo sonde record --sched -p PID' and then "      \
    "'sonde why'."

static void print_row(const Recording *recording, const LateSpans *late, const Page *page)
{
    const Process *process = recording_process(recording, late->thread->process_id);
    g_autofree char *when = recording_moment(recording, late->start_ns);
    g_autofree char *amount =
        late->is_summed ? g_strdup_printf("%s in this step, up to ", units_count(late->count).text)
                        : g_strdup("");
    g_autofree char *line = g_strdup_printf(
        "  %s  %.64s: %s%s of %s, in %.64s (tid %d) on %.64s", when, late->probe->name, amount,
        units_duration(late->duration_ns).text, units_round_duration(late->probe->deadline_ns).text,
        process->name, late->thread->tid, process->host ?: "a host");
    page_line(page, STYLE_PLAIN, line);
}

static void print_text(const Recording *recording, const GArray *late, int64_t late_count,
                       int64_t total, const Page *page)
{
    g_autofree char *from = recording_moment(recording, recording->start_ns);
    g_autofree char *to = recording_moment(recording, recording->end_ns);
    fprintf(page->stream, "%s of %s spans missed their deadline from %s to %s.\n",
            units_count(late_count).text, units_count(total).text, from, to);
    if (late->len > MAX_ROWS)
        page_line(page, STYLE_FAINT, "  These are the last; --json or an earlier --to has more.");
    for (guint i = late->len - MIN(late->len, MAX_ROWS); i < late->len; i++)
        print_row(recording, &g_array_index(late, LateSpans, i), page);
    if (late->len)
        page_line(page, STYLE_FAINT, NO_CAUSES);
}

static json_t *row_json(const Recording *recording, const LateSpans *late)
{
    const Process *process = recording_process(recording, late->thread->process_id);
    g_autofree char *when = recording_wall_time(recording, late->start_ns);
    return json_pack("{so sI sI ss ss s[{ss sI ss s[]}] ss sI sb sI so so si si}", "span",
                     json_text(late->probe->name), "start_ns",
                     (json_int_t)(late->start_ns - recording->start_ns), "duration_ns",
                     (json_int_t)late->duration_ns, "cause", "unknown", "culprit", "", "parts",
                     "cause", "unknown", "ns", (json_int_t)late->duration_ns, "culprit", "",
                     "stack", "time", when, "count", (json_int_t)late->count, "summed",
                     late->is_summed, "deadline_ns", (json_int_t)late->probe->deadline_ns, "host",
                     json_text(process->host), "process", json_text(process->name), "pid",
                     process->pid, "tid", late->thread->tid);
}

static void print_json(const Recording *recording, const GArray *late, int64_t total, FILE *stream)
{
    json_t *rows = json_array();
    for (guint i = 0; i < late->len; i++)
        json_array_append_new(rows, row_json(recording, &g_array_index(late, LateSpans, i)));
    json_print(
        json_pack("{sI sn so so s[s]}", "total", (json_int_t)total, "origin_monotonic_ns",
                  "origin_realtime_ns",
                  json_sprintf("%" PRId64, recording_realtime_ns(recording, recording->start_ns)),
                  "late", rows, "notes", NO_CAUSES),
        stream);
}

bool why_print_history(const Filter *filter, const WhyOptions *options, bool as_json,
                       const Page *page, int64_t *late_count, GError **error)
{
    if (options->deadline_ns || options->period_ns) {
        return fail(error, ERROR_USAGE,
                    "--deadline and --period need single spans, and an agent keeps only sums. Give "
                    "it a deadline with sonde.spans.deadline.");
    }
    int64_t total;
    g_autoptr(GArray) late = late_spans_find(filter, options->span, &total, error);
    if (!late)
        return false;
    if (!total) {
        return fail(error, ERROR_INPUT,
                    "no span%s%s with a deadline was stored then. An agent keeps spans if "
                    "sonde.spans.enabled is true, and 'sonde report' lists them.",
                    options->span ? " named " : "", options->span ?: "");
    }
    *late_count = 0;
    for (guint i = 0; i < late->len; i++)
        *late_count += g_array_index(late, LateSpans, i).count;
    if (as_json)
        print_json(filter->recording, late, total, page->stream);
    else
        print_text(filter->recording, late, *late_count, total, page);
    return true;
}
