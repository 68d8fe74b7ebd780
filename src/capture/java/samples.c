#include "capture/java/samples.h"

#include "base/clock.h"
#include "base/units.h"
#include "capture/java/cover.h"
#include "model/script.h"
#include "unwind/state.h"

/* A longer run of periods than this is not believed. */
#define MAX_PERIODS 10000

typedef struct {
    Event event;
    TaskKey task;
    bool has_coarse_code;
} Beginning;

/* The kernel's samples are ahead of the agent's, so the agent takes over after the last of them. */
static void handle_beginning(void *owner, const Event *event)
{
    JavaSamples *samples = owner;
    Capture *capture = samples->capture;
    const Beginning *beginning = (const Beginning *)event;
    tasks_follow_roster(capture->tasks, beginning->task.pid, event->time_ns);
    JavaCover *cover = &tasks_find(capture->tasks, &beginning->task)->process->java;
    cover->since_ns = MAX(event->time_ns, cover->kernel_until_ns);
    cover->max_depth = samples->options.max_depth;
    samples->has_coarse_code |= beginning->has_coarse_code;
}

void java_samples_begin(JavaSamples *samples, const TaskKey *task, bool has_coarse_code)
{
    Beginning *beginning = g_new(Beginning, 1);
    *beginning = (Beginning){{task->time_ns, sizeof *beginning, handle_beginning, samples},
                             {task->pid, task->pid, .time_ns = task->time_ns},
                             has_coarse_code};
    sequencer_post(samples->capture->sequencer, &beginning->event);
}

static void handle_end(void *owner, const Event *event)
{
    Tasks *tasks = ((JavaSamples *)owner)->capture->tasks;
    const TaskKey *task = &((const Beginning *)event)->task;
    if (tasks_live_process(tasks, task->pid))
        tasks_find(tasks, task)->process->java.since_ns = 0;
}

void java_samples_end(JavaSamples *samples, int32_t pid)
{
    int64_t now_ns = clock_now_ns();
    Beginning *end = g_new(Beginning, 1);
    *end = (Beginning){
        {now_ns, sizeof *end, handle_end, samples}, {pid, pid, .time_ns = now_ns}, false};
    sequencer_post(samples->capture->sequencer, &end->event);
}

int64_t java_samples_period_ns(const JavaSamples *samples, int64_t pace_ns)
{
    return CLAMP(samples->period_ns * pace_ns / samples->first_pace_ns,
                 NS_PER_S / JAVA_MAX_FREQUENCY_HZ, NS_PER_S);
}

static UnwindState state_of(const JavaSample *sample)
{
    static const uint8_t numbers[] = {ARCH_STACK_POINTER, ARCH_FRAME_POINTER, JAVA_OTHER_REGISTERS};
    UnwindState state = {.pc = sample->pc, .is_interrupted = true};
    for (size_t i = 0; i < G_N_ELEMENTS(numbers); i++) {
        state.registers[numbers[i]] = sample->registers[i];
        state.known |= UNWIND_BIT(numbers[i]);
    }
    return state;
}

/* AsyncGetCallTrace gives up in prologues and stubs, where our own walk of a copy mostly does not.
 * Where that fails too, the stack is only the place at which the thread was. */
static Stack mend(JavaSamples *samples, const JavaEvent *event, TaskProcess *process,
                  GArray *storage)
{
    StackBuilder *builder = samples->capture->stacks;
    UnwindState state = state_of(&event->sample);
    StackCopy copy = {state.registers[ARCH_STACK_POINTER], (const uint8_t *)event->words,
                      event->word_count * sizeof(uint64_t), 0, NULL};
    stack_builder_begin(builder, process, event->event.time_ns, NULL, 0);
    Stack walked =
        stack_builder_end(builder, stack_builder_unwind(builder, state, &copy, NULL, NULL));
    Stack stack = java_cover_reduce(&walked, samples->options.max_depth, storage);
    if (stack.end == STACK_COMPLETE || stack.end == STACK_JAVA_TOO_DEEP ||
        stack.end == STACK_JAVA_FROZEN) {
        samples->mended++;
        return stack;
    }
    return (Stack){stack.frames, MIN(stack.frame_count, 1), STACK_JAVA_WALK_FAILED};
}

static bool is_named(const Frame *frame, const char *function)
{
    return g_str_equal(script_frame_name(frame).function, function);
}

/* A virtual thread that resumes gets back only its innermost frames. AsyncGetCallTrace goes from
 * those straight on to its carrier's, as if nothing lay between. */
static Stack cut_at_frozen_frames(Stack stack)
{
    for (size_t i = 1; i < stack.frame_count; i++) {
        if (is_named(&stack.frames[i], "jdk.internal.vm.Continuation.enterSpecial") &&
            !is_named(&stack.frames[i - 1], "jdk.internal.vm.Continuation.enter"))
            return (Stack){stack.frames, i, STACK_JAVA_FROZEN};
    }
    return stack;
}

static Stack stack_of(JavaSamples *samples, const JavaEvent *event, TaskProcess *process,
                      GArray *storage)
{
    int result = event->sample.result;
    samples->walks++;
    if (result > 0) {
        StackEnd end = (size_t)result > event->frame_count ? STACK_JAVA_TOO_DEEP : STACK_COMPLETE;
        return cut_at_frozen_frames((Stack){event->frames, event->frame_count, end});
    }
    samples->failures[MIN(-result, JAVA_FAILURE_COUNT - 1)]++;
    return mend(samples, event, process, storage);
}

static bool is_agents_moment(const JavaSamples *samples, const JavaEvent *event,
                             const TaskProcess *process)
{
    if (!(process->features & FEATURES_OF_PROFILES))
        return false;
    if (!samples->kernel_period_ns || !(process->features & FEATURE_ON_CPU))
        return true;
    int64_t time_ns = event->event.time_ns;
    const Mapping *mapping = address_space_find(process->space, event->sample.pc, time_ns);
    return process->java.since_ns && time_ns >= process->java.since_ns &&
           (!mapping || mapping->binary->kind != BINARY_ELF);
}

/* Every count in a recording stands for the same time, so the agent's periods are turned into the
 * kernel's. What is left over goes to the process's next sample. A roster's samples are weighed by
 * their time instead. */
static void add_sample(JavaSamples *samples, const JavaEvent *event, TaskThread *thread)
{
    Capture *capture = samples->capture;
    JavaCover *cover = &thread->process->java;
    int64_t period_ns = java_samples_period_ns(samples, samples->pace.present_ns);
    bool is_converted = samples->kernel_period_ns && !capture->target->roster;
    int64_t unit_ns = is_converted ? samples->pace.present_ns : period_ns;
    samples->periods += event->sample.periods;
    cover->left_over_ns += event->sample.periods * period_ns;
    int64_t count = cover->left_over_ns / unit_ns;
    cover->left_over_ns %= unit_ns;
    if (!count)
        return;
    g_autoptr(GArray) storage = g_array_new(FALSE, FALSE, sizeof(Frame));
    capture->sink->sample(capture->sink,
                          &(Sample){
                              .type = PROFILE_CPU,
                              .time_ns = event->event.time_ns,
                              .thread_id = tasks_thread_id(capture->tasks, thread),
                              .cpu = MAX(event->sample.cpu, -1),
                              .count = count,
                              .value = count * unit_ns,
                              .stack = stack_of(samples, event, thread->process, storage),
                          });
}

static void store_counts(const JavaSamples *samples)
{
    Sink *sink = samples->capture->sink;
    sink_set_number(sink, "java_frequency_hz", NS_PER_S / samples->period_ns);
    sink_set_number(sink, "java_walks", samples->walks);
    sink_set_number(sink, "java_mended", samples->mended);
    for (size_t i = 0; i < JAVA_FAILURE_COUNT; i++) {
        g_autofree char *key = g_strconcat(JAVA_FAILURE_PROPERTY, java_failure_names[i], NULL);
        if (samples->failures[i])
            sink_set_number(sink, key, samples->failures[i]);
    }
    if (samples->has_coarse_code)
        sink_set_number(sink, "java_attached", 1);
}

static void handle_sample(void *owner, const Event *untyped)
{
    JavaSamples *samples = owner;
    const JavaEvent *event = (const JavaEvent *)untyped;
    TaskThread *thread =
        tasks_find_running(samples->capture->tasks, &event->task, event->sample.pc);
    if (is_agents_moment(samples, event, thread->process))
        add_sample(samples, event, thread);
    binary_unref(event->names);
    if (untyped->time_ns - samples->stored_ns >= NS_PER_S) {
        samples->stored_ns = untyped->time_ns;
        store_counts(samples);
    }
}

JavaEvent *java_event_new(JavaSamples *samples, const TaskKey *task, Cursor *message)
{
    JavaSample sample;
    cursor_copy(message, &sample, sizeof sample);
    size_t word_count = cursor_remaining(message) / sizeof(uint64_t);
    size_t frame_count = sample.result > 0 ? word_count : 0;
    if (message->failed || sample.periods > MAX_PERIODS || frame_count > JAVA_MAX_DEPTH)
        return NULL;
    size_t size = sizeof(JavaEvent) + word_count * sizeof(uint64_t) + frame_count * sizeof(Frame);
    JavaEvent *event = g_malloc(size);
    *event = (JavaEvent){.event = {task->time_ns, size, handle_sample, samples},
                         .task = *task,
                         .sample = sample,
                         .frame_count = frame_count,
                         .frames = (Frame *)(event->words + word_count),
                         .word_count = word_count};
    g_strlcpy(event->thread_name, task->thread_name, sizeof event->thread_name);
    event->task.thread_name = event->thread_name;
    cursor_copy(message, event->words, word_count * sizeof(uint64_t));
    return event;
}

bool java_event_post(JavaEvent *event, Binary *names)
{
    Sequencer *sequencer = ((JavaSamples *)event->event.owner)->capture->sequencer;
    if (sequencer_is_full(sequencer)) {
        g_free(event);
        return false;
    }
    event->names = binary_ref(names);
    sequencer_post(sequencer, &event->event);
    return true;
}

void java_samples_report(const JavaSamples *samples)
{
    store_counts(samples);
    if (samples->periods_missed < 10 || samples->periods_missed < samples->periods / 50)
        return;
    sink_warn(
        samples->capture->sink,
        "the Java agent missed at least %s of CPU time in threads that ended between two of the "
        "kernel's ticks. For such short threads, leave %s out.",
        units_duration(samples->periods_missed * samples->period_ns).text,
        java_feature_name(samples->capture));
}
