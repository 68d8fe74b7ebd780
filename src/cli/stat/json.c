/* `sonde stat --json`: one object; or with -I, one a line, the last of them for the whole run. */
#include "base/text.h"
#include "cli/findings.h"
#include "cli/report_system.h"
#include "cli/stat/output.h"

static json_t *real_json(double value)
{
    return isfinite(value) ? json_real(value) : json_null();
}

static json_t *count_json(const EventCount *count)
{
    return isfinite(count->value) && !count->unit ? json_integer(llround(count->value))
                                                  : real_json(count->value);
}

static void add_counts(json_t *root, const StatResult *result)
{
    json_t *values = json_object(), *details = json_array(), *rates = json_object();
    for (guint i = 0; i < result->counts->len; i++) {
        const EventCount *count = &g_array_index(result->counts, EventCount, i);
        g_autofree char *name = text_printable(count->name);
        json_object_set_new(values, name, count_json(count));
        json_array_append_new(details, json_pack("{ss so so ss so so}", "name", name, "value",
                                                 count_json(count), "unit", json_text(count->unit),
                                                 "scope", count_scope_name(count->scope),
                                                 "counted_share", real_json(count->counted_share),
                                                 "reason", json_text(count->absence)));
    }
    for (guint i = 0; i < result->rates->len; i++) {
        const EventRate *rate = &g_array_index(result->rates, EventRate, i);
        json_object_set_new(rates, rate->key, real_json(rate->value));
    }
    json_object_set_new(root, "counters", values);
    json_object_set_new(root, "rates", rates);
    json_object_set_new(root, "events", details);
}

static void add_system(json_t *root, const StatOutput *output, const SystemSummary *system)
{
    SystemSummary shown = *system;
    g_autoptr(GPtrArray) all = stat_list_series(output, system);
    shown.all = all;
    json_object_set_new(root, "system", system_to_json(&shown));
}

void stat_write_json(StatOutput *output, const StatResult *result)
{
    g_autofree char *time = stat_wall_time(result);
    json_t *root = json_pack("{so ss sI sI sb}", "target", json_text(result->subject), "time", time,
                             "start_ns", (json_int_t)result->start_ns, "duration_ns",
                             (json_int_t)result->duration_ns, "is_total", result->findings != NULL);
    if (result->counts->len)
        add_counts(root, result);
    const CommandUsage *usage = result->usage;
    if (usage) {
        json_object_set_new(root, "command",
                            json_pack("{si sI sI sI sI}", "exit_status", usage->exit_status,
                                      "user_ns", (json_int_t)usage->user_ns, "system_ns",
                                      (json_int_t)usage->system_ns, "voluntary_switches",
                                      (json_int_t)usage->voluntary_switches, "involuntary_switches",
                                      (json_int_t)usage->involuntary_switches));
    }
    if (output->subjects)
        add_system(root, output, result->system);
    if (result->findings)
        json_object_set_new(root, "findings", findings_json(result->findings));
    json_dumpf(root, output->page.stream,
               JSON_REAL_PRECISION(12) | (output->interval_ns ? 0 : JSON_INDENT(2)));
    fputc('\n', output->page.stream);
    json_decref(root);
}
