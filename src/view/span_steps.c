#include "view/span_steps.h"

#include "base/clock.h"
#include "store/pair_table.h"
#include "store/sorted_rows.h"
#include "view/track.h"

/* A flush belongs to the step that holds its middle, so it may begin a little before that. */
#define MAX_EARLY_NS (5 * NS_PER_S)

typedef struct {
    int64_t time_ns;
    double count;
    double total_ns;
    double longest_ns;
    double late;
} Step;

struct SpanSteps {
    const Recording *recording;
    int64_t step_ns;
    PairTable positions; /* (probe, time) to a position among its steps, plus one */
    GArray **by_probe;   /* Step; NULL for a probe without spans */
};

SpanSteps *span_steps_new(const Recording *recording)
{
    int64_t step_ns = g_ascii_strtoll(recording_property(recording, STEP_PROPERTY) ?: "", NULL, 10);
    SpanSteps *steps = g_new(SpanSteps, 1);
    *steps = (SpanSteps){recording,
                         CLAMP(step_ns, 1, recording->end_ns - recording->start_ns + 1),
                         {0},
                         g_new0(GArray *, recording->probes->len)};
    return steps;
}

void span_steps_free(SpanSteps *steps)
{
    for (guint i = 0; i < steps->recording->probes->len; i++)
        g_clear_pointer(&steps->by_probe[i], g_array_unref);
    pair_table_clear(&steps->positions);
    g_free(steps->by_probe);
    g_free(steps);
}

void span_steps_add(SpanSteps *steps, const Probe *probe, const Span *span)
{
    int64_t time_ns =
        span->start_ns + (span->flags & SPAN_SUMMED ? MIN(steps->step_ns / 2, MAX_EARLY_NS) : 0);
    time_ns -= recording_realtime_ns(steps->recording, time_ns) % steps->step_ns;
    GArray **own = &steps->by_probe[recording_probe_position(steps->recording, probe)];
    *own = *own ?: g_array_new(FALSE, FALSE, sizeof(Step));
    uint32_t *position = pair_table_claim(&steps->positions, probe->id, time_ns);
    *position = *position ?: g_array_append_vals(*own, &(Step){.time_ns = time_ns}, 1)->len;
    Step *step = &g_array_index(*own, Step, *position - 1);
    step->count += span->weight;
    step->total_ns += (double)span->duration_ns * span->weight;
    step->longest_ns = MAX(step->longest_ns, (double)span->duration_ns);
    step->late += probe->deadline_ns && span->duration_ns > probe->deadline_ns ? span->weight : 0;
}

static void make_tracks(const SpanSteps *steps, const Probe *probe, GArray *own, int64_t rank,
                        GPtrArray *tracks)
{
    static const char *const figures[][2] = {
        {"spans", ""}, {"mean", "ns"}, {"longest", "ns"}, {"missed deadlines", ""}};
    g_autofree char *group = g_strconcat("Span ", probe->name, ", in each step", NULL);
    rows_sort(own, rows_compare_times);
    for (size_t i = 0; i < G_N_ELEMENTS(figures) - !probe->deadline_ns; i++) {
        Track *track = view_track_new(TRACK_COUNTER, group, figures[i][0], rank + (int64_t)i);
        track->unit = figures[i][1];
        for (guint j = 0; j < own->len; j++) {
            const Step *step = &g_array_index(own, Step, j);
            const double values[] = {step->count, step->total_ns / step->count, step->longest_ns,
                                     step->late};
            view_track_add_level(track, MAX(step->time_ns, steps->recording->start_ns),
                                 step->time_ns + steps->step_ns, values[i]);
        }
        g_ptr_array_add(tracks, track);
    }
}

void span_steps_make_tracks(SpanSteps *steps, int64_t first_rank, GPtrArray *tracks)
{
    const GArray *probes = steps->recording->probes;
    for (guint i = 0; i < probes->len; i++) {
        if (steps->by_probe[i])
            make_tracks(steps, &g_array_index(probes, Probe, i), steps->by_probe[i],
                        first_rank + tracks->len, tracks);
    }
}
