/* The events of `record -e`, each with its commonest places, or by the keys of --group-by. */
#include "base/units.h"
#include "cli/report_section.h"

#define NUMBER_COLUMNS 23
#define LEAST_GROUP_ROWS 3

static UnitsText describe_total(const EventShare *share, int64_t total)
{
    return share->event->is_time ? units_duration(total) : units_count(total);
}

/* Keys share the line, and only the last may take what the others leave. */
static void print_values(const Page *page, Style style, char *const *values, const size_t *widths)
{
    size_t used = NUMBER_COLUMNS;
    for (; values[1]; values++, widths++) {
        page_cell(page, style, *values, *widths);
        fputs("  ", page->stream);
        used += *widths + 2;
    }
    size_t width = PAGE_COLUMNS - MIN(used, PAGE_COLUMNS - 10);
    g_auto(GStrv) functions = g_strsplit(*values, EVENT_PLACE_SEPARATOR, -1);
    guint count = g_strv_length(functions);
    g_autofree char *last = count > 1
                                ? page_call_path(&(GPtrArray){(void **)functions, count}, width)
                                : page_shorten(*values, width);
    page_line(page, style, last);
}

static void print_groups(const Report *report, const Page *page, const EventShare *share,
                         guint row_limit)
{
    char *const *keys = report->events->keys;
    guint key_count = g_strv_length((char **)keys), shown = MIN(share->groups->len, row_limit);
    g_autofree size_t *widths = g_new(size_t, key_count);
    for (guint i = 0; i < key_count; i++) {
        widths[i] = strlen(keys[i]);
        for (guint row = 0; row < shown; row++) {
            const EventGroup *group = share->groups->pdata[row];
            widths[i] = MAX(widths[i], page_width(group->values[i]));
        }
        widths[i] = MIN(widths[i], (PAGE_COLUMNS - NUMBER_COLUMNS) / key_count);
    }
    if (shown && report->has_event_keys) {
        page_put(page, STYLE_FAINT,
                 share->event->is_time ? "   share         time  " : "   share        count  ");
        print_values(page, STYLE_FAINT, keys, widths);
    }
    for (guint row = 0; row < shown; row++) {
        const EventGroup *group = share->groups->pdata[row];
        fprintf(page->stream, "%7.1f%% %12s  ", 100 * report_share(group->total, share->total),
                describe_total(share, group->total).text);
        print_values(page, STYLE_PLAIN, group->values, widths);
    }
    if (share->groups->len > shown && report->has_event_keys) {
        fprintf(page->stream, "%*sand %s more; see --limit\n", NUMBER_COLUMNS, "",
                units_count(share->groups->len - shown).text);
    }
}

static void print_title(const Page *page, const EventShare *share)
{
    g_autofree char *name = page_shorten(share->event->name, PAGE_COLUMNS / 2);
    g_autoptr(GString) text = g_string_new("  ");
    if (share->total == share->samples) {
        g_string_append(text, units_count(share->samples).text);
    } else {
        g_string_append_printf(text, "about %s, from %s samples",
                               describe_total(share, share->total).text,
                               units_count(share->samples).text);
    }
    if (share->event->filter)
        g_string_append_printf(text, " where %.200s", share->event->filter);
    fputs("  ", page->stream);
    page_put(page, STYLE_STRONG, name);
    page_put(page, STYLE_PLAIN, text->str);
    fputc('\n', page->stream);
}

static void print_events(const Report *report, const Page *page, guint row_limit)
{
    const GArray *shares = report->events->events;
    if (!shares->len)
        return;
    page_heading(page, "Events",
                 "--type EVENT has the whole profile of one, and --group-by FIELD counts by field");
    guint grouped = 0, sampled = 0, printed = 0;
    for (guint i = 0; i < shares->len; i++) {
        grouped += g_array_index(shares, EventShare, i).groups->len > 0;
        sampled += g_array_index(shares, EventShare, i).samples > 0;
    }
    guint group_limit = report->has_event_keys
                            ? row_limit
                            : MAX(row_limit / MAX(grouped, 1), MIN(row_limit, LEAST_GROUP_ROWS));
    for (guint i = 0; i < shares->len && printed < row_limit; i++) {
        const EventShare *share = &g_array_index(shares, EventShare, i);
        bool is_asked_for = share->groups->len || !report->has_event_keys;
        if (share->samples ? is_asked_for : shares->len - sampled <= LEAST_GROUP_ROWS) {
            print_title(page, share);
            print_groups(report, page, share, group_limit);
            printed++;
        }
    }
    if (printed < shares->len) {
        fprintf(page->stream, "  %s more event%s; %s of all %s had no samples\n",
                units_count(shares->len - printed).text, shares->len - printed == 1 ? "" : "s",
                units_count(shares->len - sampled).text, units_count(shares->len).text);
    }
}

static json_t *texts_json(char *const *texts)
{
    json_t *list = json_array();
    for (; *texts; texts++)
        json_array_append_new(list, json_text(*texts));
    return list;
}

static void add_events(const Report *report, json_t *root)
{
    const GArray *shares = report->events->events;
    for (guint i = 0; i < shares->len; i++) {
        const EventShare *share = &g_array_index(shares, EventShare, i);
        json_t *groups = json_array();
        for (guint j = 0; j < share->groups->len; j++) {
            const EventGroup *group = share->groups->pdata[j];
            json_array_append_new(
                groups, json_pack("{so sI sI}", "values", texts_json(group->values), "samples",
                                  (json_int_t)group->samples, "total", (json_int_t)group->total));
        }
        if (i == 0)
            json_object_set_new(root, "events", json_array());
        json_array_append_new(
            json_object_get(root, "events"),
            json_pack("{so sI sI ss so so so so}", "name", json_text(share->event->name), "samples",
                      (json_int_t)share->samples, "total", (json_int_t)share->total, "unit",
                      share->event->is_time ? "nanoseconds" : "events", "filter",
                      json_text(share->event->filter), "fields",
                      texts_json(share->event->field_names), "group_by",
                      texts_json(report->events->keys), "groups", groups));
    }
}

const ReportSection section_events = {print_events, add_events};
