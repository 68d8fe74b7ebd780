#include "cli/diff_output.h"

#include "cli/report_history.h"

#define NAME_COLUMNS 54

typedef struct {
    const char *title;
    const char *kinds[5];
    const char *statistic; /* the only one, or NULL */
} Table;

static const Table tables[] = {
    {"Cost", {"duration", "cpu", "profile", "off-cpu"}, NULL},
    {"Spans", {"span"}, NULL},
    {"Pipeline", {"fps", "latency", "element", "queue"}, NULL},
    {"Wake-ups", {"jitter"}, NULL},
    {"Memory", {"memory"}, NULL},
    {"Counters", {"ipc", "counter"}, NULL},
    {"Functions by self", {"function"}, "self"},
    {"Functions by total", {"function"}, "total"},
};

static UnitsText format_percent(double percent)
{
    UnitsText text = {""};
    if (isinf(percent))
        g_strlcpy(text.text, "new", sizeof text.text);
    else if (percent >= 1000)
        g_snprintf(text.text, sizeof text.text, "×%.3g", 1 + percent / 100);
    else if (!isnan(percent))
        g_snprintf(text.text, sizeof text.text, "%+.1f%%", percent);
    return text;
}

static void print_change(const Diff *diff, const Table *table, const Change *change,
                         const Page *page)
{
    const Figure *figure = change->figure;
    bool is_divided =
        figure->traits & FIGURE_ADDS_UP && diff->basis != PER_RUN && !table->statistic;
    g_autofree char *label = g_strconcat(table->statistic ? figure->name : figure->key,
                                         is_divided ? " per " : NULL, diff_basis_name(diff), NULL);
    Style style = change->verdict == DIFF_NOISE  ? STYLE_FAINT
                  : change->verdict != DIFF_REAL ? STYLE_PLAIN
                  : change->is_worse             ? STYLE_ALERT
                                                 : STYLE_STRONG;
    UnitsText percent = format_percent(change_percent(change));
    g_autofree char *figures = g_strdup_printf(
        " %11s %11s %*s%s  %s", figure_format(figure->unit, change->before).text,
        figure_format(figure->unit, change->after).text,
        (int)(9 - MIN(page_width(percent.text), 9)), "", percent.text, change_verdict_name(change));
    fputs("  ", page->stream);
    page_cell(page, style, label, NAME_COLUMNS);
    page_line(page, style, figures);
}

static void print_table(const Diff *diff, const Table *table, guint row_limit, bool shows_all,
                        const Page *page)
{
    guint count = 0;
    for (guint i = 0; i < diff->changes->len; i++) {
        const Change *change = &g_array_index(diff->changes, Change, i);
        const Figure *figure = change->figure;
        if (!g_strv_contains(table->kinds, figure->kind) ||
            (figure->traits & FIGURE_MINOR && !shows_all) ||
            (table->statistic && (!g_str_equal(table->statistic, figure->statistic) ||
                                  change->before == change->after)))
            continue;
        if (!count) {
            g_autofree char *title = g_strconcat(table->title, table->statistic ? ", per " : NULL,
                                                 diff_basis_name(diff), NULL);
            fputc('\n', page->stream);
            page_cell(page, STYLE_STRONG, title, NAME_COLUMNS + 2);
            page_line(page, STYLE_FAINT, "      before       after    change");
        }
        /* Other tables have several rows for each thing. */
        if (count++ < (table->statistic ? row_limit : 4 * row_limit) ||
            (shows_all && !table->statistic))
            print_change(diff, table, change, page);
    }
    if (!table->statistic && !shows_all && count > 4 * row_limit)
        fprintf(page->stream, "  and %u more; --all shows them\n", count - 4 * row_limit);
}

static void print_side(const char *label, const GPtrArray *runs, const Page *page)
{
    const Recording *first = ((const Run *)runs->pdata[0])->recording;
    if (runs->len == 1 && recording_is_summed(first)) {
        const Run *run = runs->pdata[0];
        g_autofree char *range = history_describe_range(run->profile);
        const char *host = recording_property(first, "host");
        page_item(page, STYLE_FAINT, label, "%.200s%s%.64s: %s, of which %s is covered",
                  recording_subject(first), host ? " on " : "", host ?: "", range,
                  units_long_duration(report_window_ns(run->report)).text);
        return;
    }
    g_autofree char *more =
        runs->len > 1 ? g_strdup_printf(" and %u more", runs->len - 1) : g_strdup("");
    page_item(page, STYLE_FAINT, label, "%s%s: %.200s", first->path, more,
              recording_subject(first));
}

static void print_properties(const GArray *properties, const Page *page)
{
    if (properties->len)
        page_heading(page, "Changed elements", NULL);
    for (guint i = 0; i < properties->len; i++) {
        const SettingChange *change = &g_array_index(properties, SettingChange, i);
        const char *unset =
            g_str_equal(change->name, "factory") ? "(no such element)" : "(default)";
        page_item(page, STYLE_FAINT, "-", "%s %s: %.200s → %.200s", change->element, change->name,
                  change->before ? change->before : unset, change->after ? change->after : unset);
    }
}

static void print_gate(const Diff *diff, double limit_percent, const Page *page)
{
    guint failures = 0;
    fputc('\n', page->stream);
    for (guint i = 0; i < diff->changes->len; i++) {
        const Change *change = &g_array_index(diff->changes, Change, i);
        if (change_passes_limit(change, limit_percent) && change->verdict == DIFF_NOISE) {
            page_item(page, STYLE_ALERT, "?",
                      "%s reads %s, but its noise is as large: record more runs, or on a quieter "
                      "machine.",
                      change->figure->key, format_percent(change_percent(change)).text);
        }
        if (!change_fails(change, limit_percent))
            continue;
        g_autofree char *text =
            g_strdup_printf("FAIL  %s is worse by more than %g%%: %s", change->figure->key,
                            limit_percent, format_percent(change_percent(change)).text);
        page_line(page, STYLE_ALERT, text);
        failures++;
    }
    if (diff->is_untrusted)
        page_line(page, STYLE_ALERT,
                  "FAIL  a recording is incomplete or its run went wrong; see the warnings");
    else if (!failures)
        fprintf(page->stream, "ok    nothing is worse by more than %g%% and its noise\n",
                limit_percent);
}

void diff_print(const Diff *diff, double limit_percent, guint row_limit, bool shows_all,
                const Page *page)
{
    print_side("Before", diff->sides[0], page);
    print_side("After", diff->sides[1], page);
    for (guint i = 0; i < diff->warnings->len; i++)
        page_item(page, STYLE_ALERT, "Warning", "%s", (const char *)diff->warnings->pdata[i]);
    print_properties(diff->properties, page);
    for (size_t i = 0; i < G_N_ELEMENTS(tables); i++)
        print_table(diff, &tables[i], row_limit, shows_all, page);
    if (!isnan(limit_percent))
        print_gate(diff, limit_percent, page);
}

static json_t *change_json(const Change *change, double limit_percent)
{
    const Figure *figure = change->figure;
    return json_pack("{ss ss ss ss so sb sb so so so so ss sb sb}", "figure", figure->key, "kind",
                     figure->kind, "name", figure->name, "statistic", figure->statistic, "unit",
                     json_text(figure->unit), "divided", figure->traits & FIGURE_ADDS_UP, "minor",
                     figure->traits & FIGURE_MINOR, "before", json_number(change->before), "after",
                     json_number(change->after), "change_percent",
                     json_number(change_percent(change)), "p_value", json_number(change->p_value),
                     "verdict", change_verdict_name(change), "gates", change->gates, "fails",
                     change_fails(change, limit_percent));
}

static json_t *settings_json(const GArray *changes)
{
    json_t *list = json_array();
    for (guint i = 0; i < changes->len; i++) {
        const SettingChange *change = &g_array_index(changes, SettingChange, i);
        json_array_append_new(list, json_pack("{ss* ss ss? ss?}", "element", change->element,
                                              "name", change->name, "before", change->before,
                                              "after", change->after));
    }
    return list;
}

static json_t *side_json(const GPtrArray *runs)
{
    json_t *list = json_array();
    for (guint i = 0; i < runs->len; i++)
        json_array_append_new(list, json_text(((const Run *)runs->pdata[i])->recording->path));
    return list;
}

static json_t *history_json(const GPtrArray *runs)
{
    const Run *run = runs->pdata[0];
    return recording_is_summed(run->recording) ? history_to_json(run->profile) : NULL;
}

json_t *diff_to_json(const Diff *diff, double limit_percent)
{
    json_t *changes = json_array();
    for (guint i = 0; i < diff->changes->len; i++)
        json_array_append_new(changes,
                              change_json(&g_array_index(diff->changes, Change, i), limit_percent));
    return json_pack(
        "{so so so* so* so so so so so so}", "before", side_json(diff->sides[0]), "after",
        side_json(diff->sides[1]), "before_history", history_json(diff->sides[0]), "after_history",
        history_json(diff->sides[1]), "per", json_text(diff_basis_name(diff)), "passed",
        isnan(limit_percent) ? json_null() : json_boolean(!diff_fails(diff, limit_percent)),
        "warnings", json_texts(diff->warnings), "environment", settings_json(diff->environment),
        "properties", settings_json(diff->properties), "changes", changes);
}
