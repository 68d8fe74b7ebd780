#include "capture/events/parse.h"

#include "base/error.h"
#include "capture/events/folder.h"
#include "capture/events/generic.h"
#include "capture/events/tracepoint.h"
#include "capture/events/vendor.h"

#define MODIFIERS "ukp"
#define MAX_PRECISION 3

typedef struct {
    const GPtrArray *pmus;
    GPtrArray *specs;
} Parser;

/* Cuts at the commas that lie outside braces and outside a pair of slashes. */
static char **split_list(const char *list)
{
    GPtrArray *items = g_ptr_array_new();
    bool is_in_terms = false, is_in_group = false;
    for (const char *start = list, *at = list;; at++) {
        is_in_terms ^= *at == '/';
        is_in_group = *at == '{' || (is_in_group && *at != '}');
        if (*at && (*at != ',' || is_in_terms || is_in_group))
            continue;
        g_ptr_array_add(items, g_strstrip(g_strndup(start, at - start)));
        if (!*at)
            break;
        start = at + 1;
    }
    g_ptr_array_add(items, NULL);
    return (char **)g_ptr_array_free(items, FALSE);
}

static bool apply_modifiers(const char *letters, EventSpec *spec, GError **error)
{
    if (letters[strspn(letters, MODIFIERS)]) {
        return fail(error, ERROR_USAGE,
                    "'%s' in %s is no modifier. Use u for user space, k for the kernel, and p, pp "
                    "or ppp for precise samples.",
                    letters, spec->name);
    }
    bool has_user = strchr(letters, 'u'), has_kernel = strchr(letters, 'k');
    spec->excludes_kernel = has_user && !has_kernel;
    spec->excludes_user = has_kernel && !has_user;
    for (; *letters; letters++)
        spec->precision = MIN(spec->precision + (*letters == 'p'), MAX_PRECISION);
    return true;
}

/* Takes out the terms that any event may have, and leaves those of its PMU. */
static bool take_common_terms(char **terms, EventSpec *spec, GError **error)
{
    char **kept = terms;
    bool is_sound = true;
    for (char **next = terms; *next; next++) {
        g_autofree char *term = g_steal_pointer(next);
        if (g_str_has_prefix(term, "period=") || g_str_has_prefix(term, "freq=")) {
            uint64_t *number = term[0] == 'p' ? &spec->period : &spec->frequency_hz;
            is_sound &= number_parse(strchr(term, '=') + 1, 10, number) && *number > 0 &&
                        *number <= INT64_MAX;
        } else if (g_str_has_prefix(term, "name=") && term[strlen("name=")]) {
            g_free(spec->name);
            spec->name = g_strdup(term + strlen("name="));
        } else {
            *kept++ = g_steal_pointer(&term);
        }
    }
    return is_sound ||
           fail(error, ERROR_USAGE, "period and freq in %s take a number above 0.", spec->name);
}

/* A bare name is a core's event if any core has it, and otherwise the first family's that does. */
static bool find_described(const GPtrArray *pmus, const char *name, EventSpec *spec, GError **error)
{
    const Pmu *first = NULL;
    for (guint i = 0; i < pmus->len; i++) {
        const Pmu *pmu = pmus->pdata[i];
        if (pmu_has_event(pmu, name) && (!first || (pmu->is_core && !first->is_core)))
            first = pmu;
    }
    for (guint i = 0; first && i < pmus->len; i++) {
        const Pmu *pmu = pmus->pdata[i];
        if (pmus_are_alike(pmu, first) && pmu_has_event(pmu, name) &&
            !pmu_encode(pmu, (char *[]){(char *)name, NULL}, spec, error))
            return false;
    }
    return true;
}

static bool find_raw(const GPtrArray *pmus, const char *name, EventSpec *spec)
{
    uint64_t config;
    if (name[0] != 'r' || !number_parse(name + 1, 16, &config))
        return false;
    for (guint i = 0; i < pmus->len; i++) {
        const Pmu *pmu = pmus->pdata[i];
        if (pmu->is_core)
            event_spec_add_code(spec, pmu->type, pmu->cpus)->config[0] = config;
    }
    if (!spec->codes->len)
        event_spec_add_code(spec, PERF_TYPE_RAW, NULL)->config[0] = config;
    return true;
}

static bool find_named(const GPtrArray *pmus, const char *name, EventSpec *spec, GError **error)
{
    if (generic_event_find(pmus, name, spec) || find_raw(pmus, name, spec))
        return true;
    if (!find_described(pmus, name, spec, error))
        return false;
    return spec->codes->len || vendor_event_find(name, spec) ||
           fail(error, ERROR_USAGE, "this machine has no event '%s'. See 'sonde stat --list'.%s",
                name, vendor_events_are_known() ? "" : " Makers' names for events need libpfm4.");
}

/* `head` is a PMU that has the terms, or an event that has only common ones. */
static bool resolve(const GPtrArray *pmus, const char *head, char **terms, EventSpec *spec,
                    GError **error)
{
    for (guint i = 0; *terms && i < pmus->len; i++) {
        if (pmu_matches(pmus->pdata[i], head) && !pmu_encode(pmus->pdata[i], terms, spec, error))
            return false;
    }
    if (!*terms)
        return find_named(pmus, head, spec, error);
    return spec->codes->len ||
           fail(error, ERROR_USAGE, "this machine has no PMU '%s'. See 'sonde stat --list'.", head);
}

static gboolean has_name(const void *spec, const void *name)
{
    return g_str_equal(((const EventSpec *)spec)->name, name);
}

static bool add_spec(Parser *parser, EventSpec **spec, bool may_repeat, GError **error)
{
    if (g_ptr_array_find_with_equal_func(parser->specs, (*spec)->name, has_name, NULL)) {
        return may_repeat ||
               fail(error, ERROR_USAGE, "%s is given twice. Call one otherwise: %s/name=NAME/.",
                    (*spec)->name, (*spec)->name);
    }
    if (parser->specs->len == MAX_EVENTS)
        return fail(error, ERROR_USAGE, "that is over %d events. Narrow the globs.", MAX_EVENTS);
    g_ptr_array_add(parser->specs, g_steal_pointer(spec));
    return true;
}

/* `model` has what the terms said. */
static bool add_tracepoints(Parser *parser, const char *pattern, const EventSpec *model,
                            bool is_renamed, GError **error)
{
    g_autoptr(GPtrArray) found = event_specs_new();
    if (!tracepoints_find(pattern, found, error))
        return false;
    while (found->len) {
        g_autoptr(EventSpec) spec = g_ptr_array_steal_index(found, 0);
        spec->period = model->period;
        spec->frequency_hz = model->frequency_hz;
        if (is_renamed) {
            g_free(spec->name);
            spec->name = g_strdup(model->name);
        }
        if (!add_spec(parser, &spec, !is_renamed && strpbrk(pattern, "*?["), error))
            return false;
    }
    return true;
}

/* HEAD, HEAD:MODIFIERS or HEAD/TERMS/MODIFIERS. */
static bool parse_event(Parser *parser, const char *text, GError **error)
{
    g_auto(GStrv) parts = g_strsplit(text, "/", -1);
    guint count = g_strv_length(parts);
    if ((count != 1 && count != 3) || !*parts[0] || strpbrk(text, "{}")) {
        return fail(error, ERROR_USAGE,
                    "'%s' is not an event. Write cycles, cycles:u, r1a8, cpu/event=0x3c/ or "
                    "sched:sched_switch, with commas between.",
                    text);
    }
    char *head = parts[0], *colon = strrchr(head, ':');
    const char *modifiers = count == 3 ? parts[2] + (parts[2][0] == ':') : "";
    if (count == 1 && colon && colon[1] && !colon[1 + strspn(colon + 1, MODIFIERS)]) {
        *colon = '\0';
        modifiers = colon + 1;
    }
    g_autoptr(EventSpec) spec = event_spec_new(text);
    g_auto(GStrv) terms = g_strsplit(count == 3 ? parts[1] : "", ",", -1);
    if (!take_common_terms(terms, spec, error) || !apply_modifiers(modifiers, spec, error))
        return false;
    if (!strchr(head, ':'))
        return resolve(parser->pmus, head, terms, spec, error) &&
               add_spec(parser, &spec, false, error);
    if (*terms || *modifiers)
        return fail(error, ERROR_USAGE, "a tracepoint takes only period, freq and name: %s.", text);
    return add_tracepoints(parser, head, spec, !g_str_equal(spec->name, text), error);
}

/* "{A,B}:u" is A:u and B:u, counted at the same times. */
static bool parse_group(Parser *parser, const char *text, GError **error)
{
    const char *end = strchr(text, '}');
    if (text[0] != '{' || !end || (end[1] && end[1] != ':'))
        return parse_event(parser, text, error);
    g_autofree char *inside = g_strndup(text + 1, end - text - 1);
    g_auto(GStrv) members = split_list(inside);
    guint first = parser->specs->len;
    for (char **member = members; *member; member++) {
        g_autofree char *whole = g_strconcat(*member, end + 1, NULL);
        if (!parse_event(parser, whole, error))
            return false;
    }
    for (guint i = first + 1; i < parser->specs->len; i++)
        ((EventSpec *)parser->specs->pdata[i])->joins_previous = true;
    return true;
}

bool events_parse(const char *root, const char *list, GPtrArray *specs, GError **error)
{
    g_autoptr(GPtrArray) pmus = pmus_load(root);
    Parser parser = {pmus, specs};
    g_auto(GStrv) items = split_list(list);
    for (char **item = items; *item; item++) {
        if (!parse_group(&parser, *item, error))
            return false;
    }
    return true;
}

bool events_add_filter(GPtrArray *specs, guint first, const char *filter, GError **error)
{
    bool has_tracepoint = false;
    for (guint i = first; i < specs->len; i++) {
        EventSpec *spec = specs->pdata[i];
        if (spec->kind != EVENT_TRACEPOINT)
            continue;
        g_autofree char *before = spec->filter;
        spec->filter = before ? g_strdup_printf("(%s) && (%s)", before, filter) : g_strdup(filter);
        has_tracepoint = true;
    }
    return has_tracepoint ||
           fail(error, ERROR_USAGE, "--filter must follow an -e that names a tracepoint.");
}
