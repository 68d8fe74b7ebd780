#include "capture/members.h"

#include "base/clock.h"

typedef struct {
    Source source;
    Capture *capture;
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
}

static void stop(G_GNUC_UNUSED Source *source)
{
}

Source *members_source_new(Capture *capture)
{
    Members *members = g_new(Members, 1);
    *members = (Members){{start, drain, stop, (void (*)(Source *))g_free}, capture};
    return &members->source;
}
