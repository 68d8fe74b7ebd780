#include "capture/members.h"

#include "base/clock.h"
#include "capture/scripts/interpreters.h"

#define TIDY_INTERVAL_NS (3 * NS_PER_S)

typedef struct {
    Source source;
    Capture *capture;
    int64_t tidied_ns;
} Members;

typedef struct {
    Event event;
    int32_t pid;
} ChangeEvent;

static void apply_change(void *capture, const Event *event)
{
    tasks_follow_roster(((Capture *)capture)->tasks, ((const ChangeEvent *)event)->pid,
                        event->time_ns);
}

static void post_changes(Capture *capture, const GArray *pids, int64_t time_ns)
{
    for (guint i = 0; i < pids->len; i++) {
        ChangeEvent *change = g_new(ChangeEvent, 1);
        *change = (ChangeEvent){{time_ns, sizeof *change, apply_change, capture},
                                g_array_index(pids, int32_t, i)};
        sequencer_post(capture->sequencer, &change->event);
    }
}

static void tidy(void *owner, const Event *event)
{
    Capture *capture = owner;
    tasks_tidy(capture->tasks, event->time_ns);
    stack_builder_tidy(capture->stacks);
    interpreters_tidy(capture->interpreters);
}

static bool start(Source *source, G_GNUC_UNUSED GError **error)
{
    Capture *capture = ((Members *)source)->capture;
    Roster *roster = capture->target->roster;
    capture_wake_on(capture, roster_change_descriptor(roster));
    g_autoptr(GArray) pids = roster_list(roster, ALL_FEATURES);
    post_changes(capture, pids, clock_now_ns());
    roster_hint(roster, ROSTER_EVERYONE); /* nobody has been listening for changes */
    return true;
}

/* Dated with the drain's own reading of the clock, a change need not wait for the next drain. */
static void drain(Source *source)
{
    Capture *capture = ((Members *)source)->capture;
    g_autoptr(GArray) pids = roster_take_changes(capture->target->roster);
    post_changes(capture, pids, capture->drain_ns);
    roster_send_hints(capture->target->roster);
    sequencer_post_tick(capture->sequencer, &((Members *)source)->tidied_ns, TIDY_INTERVAL_NS, tidy,
                        capture);
}

static void stop(G_GNUC_UNUSED Source *source)
{
}

static void free_source(Source *source)
{
    g_free(source);
}

Source *members_source_new(Capture *capture)
{
    Members *members = g_new(Members, 1);
    *members = (Members){{start, drain, stop, free_source}, capture, 0};
    return &members->source;
}
