#include "analysis/why/meanwhile.h"

#include "base/text.h"
#include "base/units.h"

#define MAX_THREADS 3 /* how far a chain of waits is followed */

/* Each joins a thread's name to a duration. */
static const char *const verbs[CAUSE_COUNT] = {
    [CAUSE_RUNNING] = "ran for",
    [CAUSE_PREEMPTED] = "was preempted for",
    [CAUSE_LOCK] = "waited for",
    [CAUSE_SLEEP] = "slept for",
    [CAUSE_IO] = "waited on I/O for",
    [CAUSE_PAGE_FAULT] = "stalled for",
    [CAUSE_IRQ] = "was interrupted for",
    [CAUSE_THROTTLED] = "was throttled for",
    [CAUSE_GPU] = "waited on the GPU for",
    [CAUSE_QUEUE] = "was queued for",
    [CAUSE_UNKNOWN] = "cannot be followed for",
};

static const Actor *awaited_thread(const Slice *slice)
{
    bool is_wait = slice->cause == SLICE_BLOCKED || slice->cause == SLICE_PREEMPTED;
    return is_wait && slice->actor && slice->actor->thread_id ? slice->actor : NULL;
}

static Cause largest_cause(const Split *split)
{
    Cause largest = 0;
    for (Cause cause = 0; cause < CAUSE_COUNT; cause++)
        largest = split->causes[cause].ns > split->causes[largest].ns ? cause : largest;
    return largest;
}

/* Where the awaited thread was held up itself, that is what to mend. */
static void advise(Part *part, const Slice *wait, Cause cause)
{
    bool is_lock = wait->reason == WAIT_LOCK;
    if (wait->cause != SLICE_BLOCKED)
        return;
    if (cause == CAUSE_PREEMPTED)
        part->advice =
            situations[is_lock ? SITUATION_LOCK_INVERTED : SITUATION_AWAITED_PREEMPTED].advice;
    else if (is_lock && (cause == CAUSE_SLEEP || cause == CAUSE_IO))
        part->advice = situations[SITUATION_LOCK_HOLDER_BLOCKS].advice;
    else if (is_lock)
        part->advice = situations[SITUATION_LOCK].advice;
}

static void conclude(Part *part, Inquiry *inquiry, const char *lead, const Part *activity)
{
    /* Where a thread happens to be when it loses its CPU, and to whom, makes no other story. */
    bool lost_cpu = activity->cause == CAUSE_PREEMPTED || activity->cause == CAUSE_THROTTLED;
    part->meanwhile = intern_printf(inquiry->strings, "%s %s", lead, activity->summary);
    part->meanwhile_stack_id = lost_cpu ? 0 : activity->stack_id;
    part->plot = intern_printf(inquiry->strings, "%s %s", cause_name(activity->cause),
                               lost_cpu ? "" : activity->family);
}

void meanwhile_name_function(Part *part, Inquiry *inquiry, const char *lead, const Growth *growth)
{
    Part activity = {.cause = CAUSE_RUNNING};
    part_name_function(&activity, inquiry, growth, NULL);
    activity.summary = intern_printf(inquiry->strings, "%s, going by the samples of all such waits",
                                     activity.summary);
    conclude(part, inquiry, lead, &activity);
}

/* Slices with little between them are one wait. Otherwise the longest stands for all. */
static Slice whole_wait(const Entry *entry)
{
    Slice slice = entry->slice;
    if (2 * entry->ns >= entry->last_ns - entry->first_ns) {
        slice.start_ns = entry->first_ns;
        slice.end_ns = entry->last_ns;
    }
    return slice;
}

StoryEnd meanwhile_tell(Part *part, Inquiry *inquiry, const Entry *wait)
{
    static const Baseline no_baseline;
    StoryEnd end = {0};
    Slice slice = whole_wait(wait);
    const Actor *other;
    for (int hops = 0; hops < MAX_THREADS && (other = awaited_thread(&slice)); hops++) {
        Turn turn = {
            .start_ns = slice.start_ns, .end_ns = slice.end_ns, .thread_id = other->thread_id};
        g_auto(Split) split = {0};
        split_turn(inquiry, &turn, &split);
        Part activity;
        Subject subject = {inquiry, &no_baseline, &turn, &split, NULL};
        PartOrigin origin = part_describe(&activity, &subject, largest_cause(&split));

        g_autofree char *name = text_printable(other->name);
        bool is_clause = activity.cause == CAUSE_UNKNOWN || activity.cause == CAUSE_PAGE_FAULT;
        g_autofree char *lead = g_strdup_printf(
            "%s%s%s %s %s%s", hops ? part->meanwhile : "", hops ? "; " : "", name,
            verbs[activity.cause], units_duration(activity.ns).text, is_clause ? ":" : "");
        conclude(part, inquiry, lead, &activity);
        advise(part, &slice, activity.cause);
        if (activity.cause == CAUSE_RUNNING) {
            end = (StoryEnd){turn, g_string_chunk_insert_const(inquiry->strings, lead),
                             origin.lacks_function && !origin.inner_span};
        }
        slice = whole_wait(origin.entry);
    }
    return end;
}
