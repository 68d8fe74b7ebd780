#include "capture/events/spec.h"

#include <sys/ioctl.h>

#include "base/error.h"

static void clear_code(void *code)
{
    g_free(((EventCode *)code)->cpus);
}

static void clear_field(void *field)
{
    g_free(((EventField *)field)->name);
}

EventSpec *event_spec_new(const char *name)
{
    EventSpec *spec = g_new(EventSpec, 1);
    *spec = (EventSpec){.name = g_strdup(name),
                        .codes = g_array_new(FALSE, FALSE, sizeof(EventCode)),
                        .fields = g_array_new(FALSE, FALSE, sizeof(EventField)),
                        .scale = 1};
    g_array_set_clear_func(spec->codes, clear_code);
    g_array_set_clear_func(spec->fields, clear_field);
    return spec;
}

void event_spec_free(EventSpec *spec)
{
    g_free(spec->name);
    g_array_unref(spec->codes);
    g_array_unref(spec->fields);
    g_free(spec->unit);
    g_free(spec->filter);
    g_free(spec);
}

GPtrArray *event_specs_new(void)
{
    return g_ptr_array_new_with_free_func((GDestroyNotify)event_spec_free);
}

EventCode *event_spec_add_code(EventSpec *spec, uint32_t type, const char *cpus)
{
    EventCode code = {.type = type, .cpus = g_strdup(cpus)};
    g_array_append_val(spec->codes, code);
    return &g_array_index(spec->codes, EventCode, spec->codes->len - 1);
}

struct perf_event_attr event_spec_attributes(const EventSpec *spec, const EventCode *code)
{
    return (struct perf_event_attr){
        .size = sizeof(struct perf_event_attr),
        .type = code->type,
        .config = code->config[0],
        .config1 = code->config[1],
        .config2 = code->config[2],
        .exclude_user = spec->excludes_user,
        .exclude_kernel = spec->excludes_kernel,
        .exclude_hv = spec->excludes_user || spec->excludes_kernel,
    };
}

bool event_spec_is_clock(const EventSpec *spec)
{
    return spec->kind == EVENT_SOFTWARE && spec->generic &&
           g_str_has_suffix(spec->generic, "-clock");
}

bool event_spec_needs_kernel(const EventSpec *spec)
{
    static const char *const names[] = {"context-switches", "cpu-migrations", "cgroup-switches",
                                        NULL};
    return spec->kind == EVENT_TRACEPOINT || spec->kind == EVENT_MACHINE || spec->excludes_user ||
           (spec->generic && g_strv_contains(names, spec->generic));
}

const char *event_spec_explain(const EventSpec *spec, int number)
{
    if (number == EBUSY)
        return "another program has the PMU to itself";
    if (number != ENOENT && number != ENODEV && number != ENXIO && number != EOPNOTSUPP &&
        number != EINVAL)
        return NULL;
    return spec->kind == EVENT_SOFTWARE || spec->kind == EVENT_TRACEPOINT
               ? "not supported by this kernel"
               : "not supported by this machine";
}

char *event_spec_list_fields(const EventSpec *spec)
{
    GString *names = g_string_new(NULL);
    for (guint i = 0; i < spec->fields->len; i++) {
        g_string_append_printf(names, "%s%s", i ? ", " : "",
                               g_array_index(spec->fields, EventField, i).name);
    }
    return g_string_free(names, FALSE);
}

bool event_spec_apply_filter(const EventSpec *spec, int fd, GError **error)
{
    if (!spec->filter || ioctl(fd, PERF_EVENT_IOC_SET_FILTER, spec->filter) == 0)
        return true;
    g_autofree char *names = event_spec_list_fields(spec);
    return fail(error, ERROR_USAGE,
                "the kernel refuses the filter '%s' for %s, whose fields are: %s. Compare with ==, "
                "!=, <, >, & or ~, and join with && or ||.",
                spec->filter, spec->name, *names ? names : "none");
}
