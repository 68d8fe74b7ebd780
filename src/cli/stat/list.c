#include "cli/stat/list.h"

#include <fnmatch.h>
#include <unistd.h>

#include "capture/events/counters.h"
#include "capture/events/generic.h"
#include "capture/events/parse.h"
#include "capture/events/tracepoint.h"
#include "capture/events/vendor.h"
#include "cli/command.h"
#include "cli/json.h"

#define NAME_COLUMNS 44

typedef struct {
    const Page *page;
    char *pattern;
    json_t *json; /* NULL for text */
    const char *kind;
    const char *title; /* until it is printed */
    const Target *self;
    guint count;
} List;

static void add_event(void *data, const char *name, const char *remark)
{
    List *list = data;
    if (fnmatch(list->pattern, name, FNM_CASEFOLD) != 0)
        return;
    list->count++;
    if (list->json) {
        json_array_append_new(list->json, json_pack("{so ss so}", "name", json_text(name), "kind",
                                                    list->kind, "description", json_text(remark)));
        return;
    }
    if (list->title)
        page_heading(list->page, g_steal_pointer(&list->title), NULL);
    fputs("  ", list->page->stream);
    page_put(list->page, STYLE_PLAIN, name);
    if (remark && *remark) {
        int gap = MAX(NAME_COLUMNS - (int)strlen(name), 2);
        fprintf(list->page->stream, "%*s", gap, "");
        page_put(list->page, STYLE_FAINT, remark);
    }
    fputc('\n', list->page->stream);
}

/* Only a trial says whether this machine has one of the kernel's own events. */
static bool is_supported(const List *list, const char *name)
{
    g_autoptr(GPtrArray) specs = event_specs_new();
    g_autoptr(Counters) counters = list->self && events_parse("/", name, specs, NULL)
                                       ? counters_open(list->self, specs, NULL)
                                       : NULL;
    if (!counters)
        return false;
    g_autoptr(GArray) counts = counters_since_start(counters);
    return g_array_index(counts, EventCount, 0).is_supported || counters_denial(counters);
}

static void add_generic(void *list, const char *name, const char *alias)
{
    g_autofree char *remark = alias ? g_strconcat("or ", alias, NULL) : NULL;
    if (is_supported(list, name))
        add_event(list, name, remark);
}

static void add_tracepoints(List *list)
{
    g_autoptr(GPtrArray) specs = event_specs_new();
    g_autoptr(GError) error = NULL;
    if (!tracepoints_find("*:*", specs, &error))
        command_say("%s", error->message);
    for (guint i = 0; i < specs->len; i++) {
        const EventSpec *spec = specs->pdata[i];
        g_autofree char *fields = event_spec_list_fields(spec);
        add_event(list, spec->name, fields);
    }
}

static List *begin(List *list, const char *kind, const char *title)
{
    list->kind = kind;
    list->title = title;
    return list;
}

void stat_list(const Page *page, const char *pattern, bool as_json)
{
    g_autoptr(Target) self = target_new_command(getpid(), NULL);
    g_autofree char *glob = pattern && strpbrk(pattern, "*?[")
                                ? g_strdup(pattern)
                                : g_strconcat("*", pattern ? pattern : "", "*", NULL);
    List list = {
        .page = page, .pattern = glob, .json = as_json ? json_array() : NULL, .self = self};
    g_autoptr(GPtrArray) pmus = pmus_load("/");
    generic_events_visit(EVENT_SOFTWARE, add_generic, begin(&list, "software", "Software events"));
    bool has_cores = pmus_count_cores(pmus) > 0;
    if (has_cores)
        generic_events_visit(EVENT_HARDWARE, add_generic,
                             begin(&list, "hardware", "Hardware events"));
    begin(&list, "pmu", "Events of this machine's PMUs");
    for (guint i = 0; i < pmus->len; i++)
        pmu_visit_events(pmus->pdata[i], add_event, &list);
    if (has_cores)
        vendor_events_visit(add_event, begin(&list, "vendor", "Events by their maker's names"));
    add_tracepoints(begin(&list, "tracepoint", "Tracepoints, and their fields"));
    if (as_json)
        json_print(list.json, page->stream);
    fflush(page->stream);
    if (pattern && !list.count)
        command_say("no event matches '%s'.", pattern);
    if (!has_cores && (!pattern || !list.count))
        command_say("this machine has no hardware counters; most virtual machines hide them.");
}
