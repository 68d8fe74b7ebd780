#include "capture/sched/track.h"

/* Leaving the kernel and entering it again is a cost of the faults. With our own hooks, it takes
 * 3 to 4 us in a virtual machine, which is as long as a minor fault itself. */
#define FAULT_JOIN_GAP_NS 5000
#define MAX_JOINED_FAULTS 256

static void visit_binaries(const Stack *stack, bool takes)
{
    for (size_t i = 0; i < stack->frame_count; i++) {
        Binary *binary = stack->frames[i].binary;
        if (i > 0 && binary == stack->frames[i - 1].binary)
            continue;
        if (takes)
            binary_ref(binary);
        else
            binary_unref(binary);
    }
}

void held_stack_clear(HeldStack *held)
{
    visit_binaries(&held->stack, false);
    held->stack = (Stack){.end = STACK_NOT_TAKEN};
    held->time_ns = 0;
}

void held_stack_set(HeldStack *held, const Stack *stack, int64_t time_ns)
{
    visit_binaries(stack, true);
    held_stack_clear(held);
    if (held->capacity <= stack->frame_count) {
        held->capacity = stack->frame_count + 1;
        held->frames = g_renew(Frame, held->frames, held->capacity);
    }
    memcpy(held->frames + 1, stack->frames, stack->frame_count * sizeof(Frame));
    held->stack = (Stack){held->frames + 1, stack->frame_count, stack->end};
    held->time_ns = time_ns;
}

static bool is_waiting(ThreadState state)
{
    return state != STATE_RUNNING && state != STATE_UNKNOWN;
}

static void emit_stretch(Track *track, const TrackOutput *output, int64_t end_ns, uint32_t actor_id,
                         bool is_continued)
{
    if (output->options.has_timeline && track->thread_id && end_ns > track->since_ns) {
        bool has_stack = is_waiting(track->state) && track->wait_stack.time_ns;
        output->sink->stretch(output->sink,
                              &(Stretch){
                                  .start_ns = track->since_ns,
                                  .duration_ns = end_ns - track->since_ns,
                                  .thread_id = track->thread_id,
                                  .cpu = track->cpu,
                                  .state = track->state,
                                  .actor_id = actor_id,
                                  .is_continued = is_continued,
                                  .stack = has_stack ? &track->wait_stack.stack : NULL,
                              });
    }
    track->since_ns = end_ns;
}

static void emit_sample(Track *track, const TrackOutput *output, WaitLabel label, int64_t end_ns)
{
    if (end_ns <= track->sampled_ns)
        return;
    HeldStack *held = &track->wait_stack;
    Frame alone, *frames = held->time_ns ? held->frames : &alone;
    frames[0] = (Frame){output->labels[label], 0};
    Sample sample = {
        .type = PROFILE_OFF_CPU,
        .time_ns = track->sampled_ns,
        .interval_ns = end_ns - track->sampled_ns,
        .thread_id = track->thread_id,
        .cpu = track->cpu,
        .count = !(track->counted & 1U << label),
        .value = end_ns - track->sampled_ns,
        .stack = {frames, held->stack.frame_count + 1,
                  held->time_ns ? held->stack.end : STACK_NOT_TAKEN},
    };
    if (track->thread_id)
        output->sink->sample(output->sink, &sample);
    track->counted |= 1U << label;
    track->sampled_ns = end_ns;
}

static void sample_wait(Track *track, const TrackOutput *output, int64_t end_ns)
{
    if (!is_waiting(track->state) || end_ns - track->wait_start_ns < output->options.min_block_ns)
        return;
    emit_sample(track, output, track->state == STATE_OFF_CPU ? LABEL_EITHER : LABEL_BLOCKED,
                track->woken_ns ? track->woken_ns : end_ns);
    emit_sample(track, output, LABEL_RUNNABLE, end_ns);
}

void track_change(Track *track, const TrackOutput *output, ThreadState state, int64_t time_ns,
                  uint32_t actor_id)
{
    time_ns = MAX(time_ns, track->since_ns);
    emit_stretch(track, output, time_ns, actor_id, false);
    if (!is_waiting(state)) {
        sample_wait(track, output, time_ns);
        held_stack_clear(&track->wait_stack);
    } else if (!is_waiting(track->state)) {
        track->wait_start_ns = track->sampled_ns = time_ns;
        track->woken_ns = track->counted = 0;
    }
    if (thread_state_is_runnable(state) && !track->woken_ns)
        track->woken_ns = time_ns;
    track->state = state;
}

void track_flush(Track *track, const TrackOutput *output, int64_t time_ns)
{
    time_ns = MAX(time_ns, track->since_ns);
    emit_stretch(track, output, time_ns, 0, true);
    sample_wait(track, output, time_ns);
}

void track_flush_faults(Track *track, const TrackOutput *output)
{
    if (track->faults.count && track->faults.thread_id)
        output->sink->interruption(output->sink, &track->faults);
    track->faults.count = 0;
}

void track_add_fault(Track *track, const TrackOutput *output, const Interruption *fault,
                     int64_t stack_ns)
{
    Interruption *joined = &track->faults;
    bool has_stack = stack_ns && stack_ns == track->fault_stack.time_ns;
    const Stack *stack = has_stack ? &track->fault_stack.stack : NULL;
    if (joined->count && joined->count < MAX_JOINED_FAULTS && joined->stack == stack &&
        joined->kind == INTERRUPTION_MINOR_FAULT && fault->kind == INTERRUPTION_MINOR_FAULT &&
        fault->start_ns - (joined->start_ns + joined->duration_ns) <= FAULT_JOIN_GAP_NS) {
        joined->duration_ns = fault->start_ns + fault->duration_ns - joined->start_ns;
        joined->count++;
        return;
    }
    track_flush_faults(track, output);
    *joined = *fault;
    joined->stack = stack;
}

void track_free(Track *track)
{
    HeldStack *stacks[] = {&track->wait_stack, &track->next_stack, &track->fault_stack};
    for (size_t i = 0; i < G_N_ELEMENTS(stacks); i++) {
        held_stack_clear(stacks[i]);
        g_free(stacks[i]->frames);
    }
    g_free(track);
}
