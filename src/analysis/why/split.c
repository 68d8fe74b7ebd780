#include "analysis/why/split.h"

#include "analysis/why/gpu.h"
#include "analysis/why/trip_split.h"

void inquiry_init(Inquiry *inquiry, const Evidence *evidence, GStringChunk *strings)
{
    OwnCode *code = own_code_new(evidence->recording, strings);
    *inquiry = (Inquiry){evidence,
                         strings,
                         code,
                         blamer_new(evidence->schedule, code, strings),
                         g_array_new(FALSE, FALSE, sizeof(Slice)),
                         g_hash_table_new(NULL, NULL)};
}

void inquiry_clear(Inquiry *inquiry)
{
    g_clear_pointer(&inquiry->blamer, blamer_free);
    g_clear_pointer(&inquiry->code, own_code_free);
    g_clear_pointer(&inquiry->slices, g_array_unref);
    g_clear_pointer(&inquiry->element_labels, g_hash_table_unref);
}

void split_clear(Split *split)
{
    for (Cause cause = 0; cause < CAUSE_COUNT; cause++)
        ledger_clear(&split->causes[cause]);
    ledger_clear(&split->spans);
}

void split_charge(Split *split, Blame blame, const Slice *slice, int64_t ns, int64_t fault_count)
{
    Ledger *ledger = &split->causes[situations[blame.situation].cause];
    Entry *entry = ledger_add(ledger, blame.culprit, ns, fault_count);
    entry->first_ns = entry->last_ns ? entry->first_ns : slice->start_ns;
    entry->last_ns = slice->end_ns;
    if (slice->end_ns - slice->start_ns > entry->slice.end_ns - entry->slice.start_ns) {
        entry->situation = blame.situation;
        entry->family = blame.family;
        entry->slice = *slice;
    }
}

static void charge(Split *split, Blame blame, const Slice *slice)
{
    split_charge(split, blame, slice, slice->end_ns - slice->start_ns, slice->fault_count);
}

static void charge_spans(Inquiry *inquiry, const Turn *turn, const Slice *slice, Split *split)
{
    const ThreadEvidence *thread = evidence_thread(inquiry->evidence, turn->thread_id);
    for (int64_t now_ns = slice->start_ns, until_ns; now_ns < slice->end_ns; now_ns = until_ns) {
        until_ns = slice->end_ns;
        const ThreadSpan *span = evidence_span_at(thread, now_ns, &until_ns);
        bool is_itself = span && span->start_ns == turn->start_ns && span->end_ns == turn->end_ns;
        const char *name = span && !is_itself
                               ? g_string_chunk_insert_const(inquiry->strings, span->probe->name)
                               : NULL;
        ledger_add(&split->spans, name, until_ns - now_ns, 0);
    }
}

/* A timed wait that is repeated until a thread ends it, as for Python's GIL, was all for that
 * thread. */
static void join_retries(GArray *slices)
{
    const Slice *last = NULL;
    for (guint i = slices->len; i-- > 0;) {
        Slice *slice = &g_array_index(slices, Slice, i);
        if (slice->cause != SLICE_BLOCKED || slice->reason == WAIT_LOCK || !slice->actor)
            continue;
        if (slice->actor->kind == ACTOR_TIMER && last && last->stack_id == slice->stack_id)
            slice->actor = last->actor;
        else
            last = slice->actor->kind == ACTOR_THREAD && slice->stack_id ? slice : NULL;
    }
}

/* Cuts the turn into inquiry->slices. False, with the reason, if they must not be believed. */
static bool cut(Inquiry *inquiry, const Turn *turn, Blame *obstacle)
{
    const Evidence *evidence = inquiry->evidence;
    slices_cut(evidence->schedule, turn->thread_id, turn->start_ns, turn->end_ns, inquiry->slices);
    join_retries(inquiry->slices);
    bool is_lost = turn->flags & SPAN_INNER_LOST ||
                   losses_touch(evidence->kernel_losses, turn->start_ns, turn->end_ns);
    int64_t holes_ns = 0;
    for (guint i = 0; i < inquiry->slices->len; i++) {
        const Slice *slice = &g_array_index(inquiry->slices, Slice, i);
        if (slice->stretch && slice->state == STATE_UNKNOWN)
            holes_ns += slice->end_ns - slice->start_ns;
    }
    /* A small hole is one more part, whose cause is unknown. */
    if (is_lost || holes_ns > (turn->end_ns - turn->start_ns) / 4)
        *obstacle = (Blame){is_lost ? SITUATION_LOST : SITUATION_SKIPPED, "events were lost", NULL};
    else if (turn->flags & SPAN_CROSS_THREAD)
        *obstacle = (Blame){SITUATION_CROSS_THREAD, "it ended on another thread", NULL};
    else
        return true;
    return false;
}

/* The part of a slice from a time on that has one cause. */
typedef struct {
    Slice slice;
    Blame blame;
    bool is_gpu;
} Judged;

static Judged judge_from(Inquiry *inquiry, const Turn *turn, const Slice *slice, int64_t from_ns)
{
    Judged piece = {.slice = *slice};
    piece.slice.start_ns = from_ns;
    piece.is_gpu = gpu_takes_slice(inquiry, turn, &piece.slice, &piece.blame);
    if (!piece.is_gpu)
        piece.blame = blamer_judge(inquiry->blamer, turn, &piece.slice);
    return piece;
}

static void charge_slice(Inquiry *inquiry, const Turn *turn, const Slice *slice, Split *split)
{
    bool may_run =
        slice->cause == SLICE_RUNNING || (!inquiry->evidence->has_schedule && !slice->stretch);
    for (int64_t now_ns = slice->start_ns; now_ns < slice->end_ns;) {
        Judged piece = judge_from(inquiry, turn, slice, now_ns);
        charge(split, piece.blame, &piece.slice);
        if (may_run && !piece.is_gpu)
            charge_spans(inquiry, turn, &piece.slice, split);
        now_ns = piece.slice.end_ns;
    }
}

/* Without the scheduler's events, each sample stands for its period. A lone one may be chance. */
static void estimate_running(Inquiry *inquiry, const Turn *turn, SampleRun samples, Split *split)
{
    Ledger *unknown = &split->causes[CAUSE_UNKNOWN];
    const char *unrecorded = blamer_judge(inquiry->blamer, turn, &(Slice){.cpu = -1}).culprit;
    int64_t ns = 0;
    for (guint i = 0; samples.count > 1 && i < samples.count; i++)
        ns = MIN(ns + samples.first[i].cpu_ns, ledger_ns(unknown, unrecorded));
    if (ns == 0)
        return;
    ledger_add(unknown, unrecorded, -ns, 0);
    charge(split, (Blame){.situation = SITUATION_COMPUTING}, &(Slice){.end_ns = ns});
    split->doubt_ns[CAUSE_RUNNING] = samples.first->cpu_ns;
}

/* Of that, page faults get their share of the samples. */
static void estimate_faults(Inquiry *inquiry, const Turn *turn, SampleRun samples, Split *split)
{
    Ledger *running = &split->causes[CAUSE_RUNNING];
    int64_t share_ns = samples.count > 1 ? running->ns / samples.count : 0;
    for (guint i = 0; share_ns && i < samples.count; i++) {
        Slice slice = {
            .end_ns = share_ns, .cause = SLICE_PAGE_FAULT, .stack_id = samples.first[i].stack_id};
        if (inquiry->evidence->schedule->wait_reasons[slice.stack_id] != WAIT_FAULT)
            continue;
        ledger_add(running, NULL, -share_ns, 0);
        charge(split, blamer_judge(inquiry->blamer, turn, &slice), &slice);
        split->doubt_ns[CAUSE_PAGE_FAULT] = share_ns;
    }
}

void split_turn(Inquiry *inquiry, const Turn *turn, Split *split)
{
    const Evidence *evidence = inquiry->evidence;
    g_autoptr(GArray) legs = turn_legs(inquiry, turn);
    if (legs) {
        split_trip(inquiry, legs, split);
        return;
    }
    Blame obstacle;
    split->is_opaque = !cut(inquiry, turn, &obstacle);
    if (split->is_opaque) {
        charge(split, obstacle, &(Slice){.start_ns = turn->start_ns, .end_ns = turn->end_ns});
        return;
    }
    for (guint i = 0; i < inquiry->slices->len; i++)
        charge_slice(inquiry, turn, &g_array_index(inquiry->slices, Slice, i), split);
    if (!evidence->has_schedule) {
        SampleRun samples = evidence_samples(evidence_thread(evidence, turn->thread_id),
                                             turn->start_ns, turn->end_ns);
        estimate_running(inquiry, turn, samples, split);
        estimate_faults(inquiry, turn, samples, split);
    }
}

void split_timeline(Inquiry *inquiry, const Turn *turn, GArray *steps)
{
    g_autoptr(GArray) legs = inquiry->evidence->has_schedule ? turn_legs(inquiry, turn) : NULL;
    if (legs)
        split_trip_timeline(inquiry, legs, steps);
    Blame obstacle;
    if (legs || !inquiry->evidence->has_schedule || !cut(inquiry, turn, &obstacle))
        return;
    for (guint i = 0; i < inquiry->slices->len; i++) {
        const Slice *slice = &g_array_index(inquiry->slices, Slice, i);
        for (int64_t now_ns = slice->start_ns; now_ns < slice->end_ns;) {
            Judged piece = judge_from(inquiry, turn, slice, now_ns);
            Step step = {now_ns, piece.slice.end_ns, situations[piece.blame.situation].cause};
            Step *last = steps->len ? &g_array_index(steps, Step, steps->len - 1) : NULL;
            if (last && last->cause == step.cause)
                last->end_ns = step.end_ns;
            else
                g_array_append_val(steps, step);
            now_ns = step.end_ns;
        }
    }
}
