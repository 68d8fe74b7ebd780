#include "capture/events/stream.h"

#include <inttypes.h>

#include "base/descriptor.h"
#include "base/error.h"
#include "capture/perf/open.h"
#include "capture/perf/stack_sample.h"
#include "capture/sampling.h"

/* For events that are taken one by one, whose copies would otherwise fill a ring in a moment. */
#define BURST_STACK_BYTES (16 << 10)

bool event_is_paced(const EventSpec *spec)
{
    return spec->kind == EVENT_HARDWARE || event_spec_is_clock(spec);
}

static void choose_rate(EventStream *stream, const EventOptions *options,
                        struct perf_event_attr *attributes)
{
    const EventSpec *spec = stream->spec;
    stream->period = spec->period           ? spec->period
                     : spec->frequency_hz   ? 0
                     : options->period      ? options->period
                     : event_is_paced(spec) ? 0
                                            : 1;
    attributes->freq = !stream->period;
    attributes->sample_period = stream->period       ? stream->period
                                : spec->frequency_hz ? spec->frequency_hz
                                                     : (uint64_t)options->frequency_hz;
    /* Asked for its period, the kernel samples every occurrence of a software event, whatever the
     * fixed period. Not asked, it repeats the sample for a hit that weighs more than one, as those
     * of sched_stat_runtime do by their nanoseconds. */
    if (stream->period <= 1)
        attributes->sample_type |= PERF_SAMPLE_PERIOD;
}

static struct perf_event_attr choose_attributes(EventStream *stream, const EventCode *code,
                                                const EventOptions *options, const Target *target)
{
    const EventSpec *spec = stream->spec;
    struct perf_event_attr usual = stack_sample_attributes(0, 0, 0);
    struct perf_event_attr attributes = event_spec_attributes(spec, code);
    attributes.sample_type = usual.sample_type;
    attributes.exclude_callchain_user = 1;
    attributes.precise_ip = spec->precision;
    attributes.exclude_guest = spec->precision > 0; /* which the drivers ask of precise events */
    choose_rate(stream, options, &attributes);
    if (spec->kind == EVENT_TRACEPOINT)
        attributes.sample_type |= PERF_SAMPLE_RAW | PERF_SAMPLE_STREAM_ID;

    /* The kernel would copy the registers and the stack of whoever passed the tracepoint. */
    stream->hears_outsiders =
        spec->crosses_threads && target->kind != TARGET_CGROUP && target->kind != TARGET_MACHINE;
    stream->takes_stacks = options->takes_stacks && !stream->hears_outsiders;
    if (stream->hears_outsiders)
        attributes.sample_type &= ~PERF_SAMPLE_REGS_USER;
    else
        attributes.sample_regs_user = usual.sample_regs_user;
    if (stream->takes_stacks) {
        attributes.sample_stack_user = options->stack_bytes ? options->stack_bytes
                                       : stream->period     ? BURST_STACK_BYTES
                                                            : SAMPLING_MAX_STACK_BYTES;
    } else {
        attributes.sample_type &= ~PERF_SAMPLE_STACK_USER;
    }
    stream->sample_type = attributes.sample_type;
    return attributes;
}

/* On this process, where a refusal can be told from the other ways in which attaching fails. */
static bool check_filter(const EventSpec *spec, struct perf_event_attr attributes, int *fd,
                         GError **error)
{
    attributes.disabled = 1;
    *fd = spec->filter ? perf_open(&attributes, 0, -1, -1, 0) : -1;
    return *fd < 0 || event_spec_apply_filter(spec, *fd, error);
}

static bool check_request(const EventSpec *spec, const struct perf_event_attr *attributes,
                          GError **error)
{
    if (spec->kind == EVENT_MACHINE) {
        return fail(error, ERROR_USAGE,
                    "cannot sample %s: it belongs to no thread. 'sonde stat -e' counts it.",
                    spec->name);
    }
    int64_t limit_hz = procfs_kernel_setting("perf_event_max_sample_rate", INT32_MAX);
    return !attributes->freq || attributes->sample_freq <= (uint64_t)limit_hz ||
           fail(error, ERROR_USAGE,
                "cannot sample %s that often: kernel.perf_event_max_sample_rate is %" PRId64 ".",
                spec->name, limit_hz);
}

bool event_stream_open(EventStream *stream, const EventCode *code, const EventOptions *options,
                       Capture *capture, const PerfEvents *rings, GError **error)
{
    const EventSpec *spec = stream->spec;
    PerfOptions perf = {.attributes = choose_attributes(stream, code, options, capture->target),
                        .ring_owner = rings,
                        .cpus = code->cpus,
                        .filter = spec->filter};
    /* Held until the end, since closing a tracepoint's last event takes tens of milliseconds. */
    g_auto(Descriptor) trial = -1;
    if (!check_request(spec, &perf.attributes, error) ||
        !check_filter(spec, perf.attributes, &trial, error))
        return false;
    g_autoptr(GError) refusal = NULL;
    stream->events = perf_events_open(capture, &perf, &refusal);
    if (g_error_matches(refusal, SONDE_ERROR, ERROR_PERMISSION) && !event_spec_needs_kernel(spec)) {
        g_clear_error(&refusal);
        perf.attributes.exclude_kernel = perf.attributes.exclude_hv = stream->lacks_kernel = true;
        stream->events = perf_events_open(capture, &perf, &refusal);
    }
    if (stream->events)
        return true;
    const char *reason = event_spec_explain(spec, errno);
    if (reason) {
        return fail(error, ERROR_UNSUPPORTED,
                    "cannot sample %s: %s. 'sonde stat --list' shows what can be counted%s.",
                    spec->name, reason,
                    spec->precision ? ", which may also be sampled with fewer p"
                                    : "; CPU time is sampled without any -e");
    }
    if (refusal->code == ERROR_PERMISSION && event_spec_needs_kernel(spec) && geteuid() != 0) {
        return fail(error, ERROR_PERMISSION,
                    "cannot sample %s: it happens in the kernel, which needs root. Run with sudo.",
                    spec->name);
    }
    g_propagate_prefixed_error(error, g_steal_pointer(&refusal), "%s: ", spec->name);
    return false;
}

void event_stream_describe(const EventStream *stream, ProfileType type, Sink *sink)
{
    const EventSpec *spec = stream->spec;
    g_autoptr(GString) fields = g_string_new(NULL);
    for (guint i = 0; i < spec->fields->len; i++) {
        const EventField *field = &g_array_index(spec->fields, EventField, i);
        g_string_append_printf(fields, "%s%s:%c", i ? " " : "", field->name, field->kind);
    }
    const char *const properties[][2] = {
        {EVENT_FIELDS_KEY, fields->len ? fields->str : NULL},
        {EVENT_UNIT_KEY, event_spec_is_clock(spec) ? "nanoseconds" : NULL},
        {EVENT_FILTER_KEY, spec->filter},
        {EVENT_NAME_KEY, spec->name},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(properties); i++) {
        g_autofree char *key = event_property_key(type, properties[i][0]);
        if (properties[i][1])
            sink->property(sink, key, properties[i][1]);
    }
    if (stream->lacks_kernel) {
        sink_warn(sink,
                  "%s was sampled in user space only, since the kernel's part needs root or "
                  "kernel.perf_event_paranoid at 1 or less",
                  spec->name);
    }
}
