#include "capture/events/ipc.h"

#include "base/clock.h"
#include "capture/events/counters.h"
#include "capture/events/parse.h"
#include "capture/events/pmu.h"

typedef struct {
    Source source;
    Capture *capture;
    GPtrArray *specs;
    Counters *counters;
    int64_t interval_ns;
    int64_t read_ns;
} IpcSource;

static void take_reading(IpcSource *self)
{
    int64_t start_ns = self->read_ns;
    counters_read(self->counters);
    self->read_ns = clock_now_ns();
    g_autoptr(GArray) counts = counters_since_previous(self->counters);
    const EventCount *cycles = &g_array_index(counts, EventCount, 0), *instructions = cycles + 1;
    if (cycles->absence || instructions->absence || self->read_ns == start_ns)
        return;
    const int64_t amounts[TARGET_METRIC_COUNT][2] = {
        [TARGET_CYCLES] = {llround(cycles->value)},
        [TARGET_INSTRUCTIONS] = {llround(instructions->value)},
        [TARGET_IPC] = {llround(instructions->value), llround(cycles->value)},
    };
    SeriesSubject subject = {SUBJECT_MACHINE, NULL, cycles->scope == SCOPE_USER ? "user" : NULL};
    for (size_t i = 0; i < TARGET_METRIC_COUNT; i++) {
        Reading reading = {.series = series_intern(&(MetricSeries){target_metrics[i], subject, -1}),
                           .start_ns = start_ns,
                           .duration_ns = self->read_ns - start_ns,
                           .amount = amounts[i][0],
                           .base = amounts[i][1]};
        if (reading.series && (i != TARGET_IPC || reading.base > 0))
            self->capture->sink->readings(self->capture->sink, &reading, 1);
    }
}

static bool start(Source *source, G_GNUC_UNUSED GError **error)
{
    IpcSource *self = (IpcSource *)source;
    counters_restart(self->counters);
    self->read_ns = clock_now_ns();
    return true;
}

static void drain(Source *source)
{
    IpcSource *self = (IpcSource *)source;
    if (clock_now_ns() - self->read_ns >= self->interval_ns)
        take_reading(self);
}

static void stop(Source *source)
{
    take_reading((IpcSource *)source);
    ((IpcSource *)source)->interval_ns = INT64_MAX;
}

static void free_source(Source *source)
{
    IpcSource *self = (IpcSource *)source;
    counters_free(self->counters);
    g_ptr_array_unref(self->specs);
    g_free(self);
}

Source *ipc_source_new(Capture *capture, int64_t interval_ns)
{
    g_autoptr(GPtrArray) pmus = pmus_load("/");
    g_autoptr(GPtrArray) specs = event_specs_new();
    Counters *counters =
        pmus_count_cores(pmus) && events_parse("/", "{cycles,instructions}", specs, NULL)
            ? counters_open(capture->target, specs, NULL)
            : NULL;
    if (!counters)
        return NULL;
    IpcSource *self = g_new(IpcSource, 1);
    *self = (IpcSource){{start, drain, stop, free_source},
                        capture,
                        g_steal_pointer(&specs),
                        counters,
                        interval_ns,
                        0};
    return &self->source;
}
