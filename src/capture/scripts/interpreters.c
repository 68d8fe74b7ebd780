#include "capture/scripts/interpreters.h"

#include "capture/scripts/inspector.h"
#include "capture/scripts/merge.h"

/* A few walks fail in any process, such as while its interpreter starts or ends. */
#define UNREADABLE_WALKS_FOR_WARNING 20

typedef struct {
    RuntimeInstance instance;
    Inspection *inspection;
    Mapping mapping; /* of its code; it holds a reference to the binary */
    char *folder;    /* the process's working one when it was noticed, or NULL */
    bool is_walked;
    bool has_had_frames;
    uint32_t unreadable_walks; /* in a row */
} Interpreter;

struct Interpreters {
    Tasks *tasks;
    Sink *warnings;
    Inspector *inspector;
    ScriptMerger *merger;
    ScriptPublisher publish;
    void *publisher_data;
    GHashTable *by_pid;
    GArray *walked_frames;
    uint32_t last_generation;
    bool has_dead_names; /* of interpreters that have gone */
};

static void free_interpreter(void *data)
{
    Interpreter *interpreter = data;
    g_rc_box_release(interpreter->inspection);
    binary_unref(interpreter->mapping.binary);
    g_free(interpreter->folder);
    g_free(interpreter);
}

static Interpreter *find(const Interpreters *interpreters, int32_t pid)
{
    return g_hash_table_lookup(interpreters->by_pid, GINT_TO_POINTER(pid));
}

static void warn(const Interpreters *interpreters, const Interpreter *interpreter,
                 const char *cause)
{
    sink_warn(interpreters->warnings, "%s (%s) has only native frames, because %s",
              interpreter->inspection->facts.version, interpreter->mapping.binary->path, cause);
}

static void start_walking(Interpreters *interpreters, int32_t pid, Interpreter *interpreter)
{
    RuntimeInstance *instance = &interpreter->instance;
    if (!interpreters->publish) {
        warn(interpreters, interpreter,
             "script frames need the bpf back end. Perf maps are used where a runtime writes them");
    } else if (*instance->facts->refusal) {
        warn(interpreters, interpreter, instance->facts->refusal);
    } else {
        instance->process.generation = ++interpreters->last_generation;
        instance->process.runtime = interpreter->inspection->runtime;
        runtimes[instance->process.runtime]->attach(instance);
        interpreter->is_walked =
            interpreters->publish(interpreters->publisher_data, pid, &instance->process);
        if (!interpreter->is_walked)
            warn(interpreters, interpreter,
                 "more than " G_STRINGIFY(SCRIPT_MAX_PROCESSES) " processes run scripts at once");
    }
}

void interpreters_notice(Interpreters *interpreters, int32_t pid, const Mapping *mapping)
{
    Inspection *inspection = find(interpreters, pid)
                                 ? NULL
                                 : inspector_inspect(interpreters->inspector, mapping->binary);
    uint64_t load_bias;
    if (!inspection || !inspection_load_bias(inspection, mapping, &load_bias))
        return;
    Interpreter *interpreter = g_new(Interpreter, 1);
    *interpreter = (Interpreter){.instance = {.facts = &inspection->facts, .load_bias = load_bias},
                                 .inspection = g_rc_box_acquire(inspection),
                                 .mapping = *mapping,
                                 .folder = procfs_working_folder(pid)};
    binary_ref(mapping->binary);
    g_hash_table_insert(interpreters->by_pid, GINT_TO_POINTER(pid), interpreter);
    start_walking(interpreters, pid, interpreter);
}

static void forget(Interpreters *interpreters, int32_t pid)
{
    const Interpreter *interpreter = find(interpreters, pid);
    interpreters->has_dead_names |= interpreter && interpreter->has_had_frames;
    if (interpreter && interpreter->is_walked)
        interpreters->publish(interpreters->publisher_data, pid, NULL);
    g_hash_table_remove(interpreters->by_pid, GINT_TO_POINTER(pid));
}

/* A forked child has its parent's mappings, of which nothing more is heard. */
static void inherit(Interpreters *interpreters, int32_t pid)
{
    const TaskProcess *child = tasks_live_process(interpreters->tasks, pid);
    const Interpreter *parent = child ? find(interpreters, child->parent_pid) : NULL;
    const Mapping *mapping =
        parent ? address_space_find(child->space, parent->mapping.start, INT64_MAX) : NULL;
    if (mapping)
        interpreters_notice(interpreters, pid, mapping);
}

/* By another file, or by the same one elsewhere, as after dlclose() and dlopen(). */
static bool is_replaced(const Mapping *known, const Mapping *mapping)
{
    if (mapping->binary == known->binary)
        return mapping->bias != known->bias &&
               mapping->start - mapping->bias == known->start - known->bias;
    return mapping->binary->kind == BINARY_ELF && mapping->start < known->end &&
           known->start < mapping->end;
}

static void observe(void *data, int32_t pid, const Mapping *mapping)
{
    Interpreters *interpreters = data;
    const Interpreter *known = find(interpreters, pid);
    if (known && (!mapping || is_replaced(&known->mapping, mapping)))
        forget(interpreters, pid);
    if (!mapping)
        inherit(interpreters, pid);
    else if (runtime_of_file(mapping->binary->path) != RUNTIME_COUNT)
        interpreters_notice(interpreters, pid, mapping);
}

Interpreters *interpreters_new(Tasks *tasks, Sink *warnings, uint32_t unwanted)
{
    Interpreters *interpreters = g_new(Interpreters, 1);
    *interpreters = (Interpreters){
        .tasks = tasks,
        .warnings = warnings,
        .inspector = inspector_new(ALL_RUNTIMES & ~unwanted),
        .merger = script_merger_new(),
        .by_pid = g_hash_table_new_full(NULL, NULL, NULL, free_interpreter),
        .walked_frames = g_array_new(FALSE, FALSE, sizeof(ScriptFrame)),
    };
    tasks_observe(tasks, observe, interpreters);
    return interpreters;
}

void interpreters_free(Interpreters *interpreters)
{
    g_array_unref(interpreters->walked_frames);
    g_hash_table_unref(interpreters->by_pid);
    script_merger_free(interpreters->merger);
    inspector_free(interpreters->inspector);
    g_free(interpreters);
}

void interpreters_publish_to(Interpreters *interpreters, ScriptPublisher publish, void *data)
{
    interpreters->publish = publish;
    interpreters->publisher_data = data;
}

bool interpreters_is_walked(const Interpreters *interpreters, int32_t pid)
{
    const Interpreter *interpreter = find(interpreters, pid);
    return interpreter && interpreter->is_walked;
}

static bool has_slept_on(const TaskThread *thread, const BlockedThread *blocked)
{
    TaskStatus status;
    return procfs_read_status(thread->process->pid, thread->tid, &status) && status.state != 'R' &&
           procfs_count_switches(thread->tid) == blocked->switch_count;
}

bool interpreters_walk(Interpreters *interpreters, const TaskThread *thread,
                       const BlockedThread *blocked, ScriptTrace *trace)
{
    const Interpreter *interpreter = find(interpreters, thread->process->pid);
    if (!interpreter || !interpreter->is_walked || !blocked->registers->known ||
        !blocked->thread_pointer || !tasks_may_read(interpreters->tasks, thread->process))
        return false;
    const ScriptProcess *process = &interpreter->instance.process;
    ProcessMemory memory = process_memory(thread->tid, NULL, 0);
    ScriptWalk walk = {.registers = *blocked->registers,
                       .thread_pointer = blocked->thread_pointer,
                       .memory = &memory.memory};
    GArray *frames = g_array_set_size(interpreters->walked_frames, 0);
    ScriptEnd end = runtime_walk(process, &walk, frames);
    /* That read the process as it is now. */
    if (!has_slept_on(thread, blocked))
        return false;
    *trace = (ScriptTrace){.outcome = {process->generation, frames->len, end},
                           .frames = (const ScriptFrame *)(void *)frames->data};
    return true;
}

static bool is_trace_of(const Interpreter *interpreter, const ScriptTrace *trace)
{
    return trace->outcome.generation == interpreter->instance.process.generation;
}

static void note_empty_walk(const Interpreters *interpreters, Interpreter *interpreter,
                            const ScriptStacks *stacks)
{
    const Runtime *runtime = runtimes[interpreter->instance.process.runtime];
    bool has_failed =
        stacks->end == SCRIPT_UNREADABLE || (!interpreter->has_had_frames && runtime->is_running &&
                                             runtime->is_running(&interpreter->instance, stacks));
    if (has_failed && ++interpreter->unreadable_walks == UNREADABLE_WALKS_FOR_WARNING)
        warn(interpreters, interpreter,
             "its state cannot be read. It may be a modified or a debug build");
}

Stack interpreters_merge(Interpreters *interpreters, const TaskThread *thread,
                         const StackBuilder *builder, Stack stack, const ScriptTrace *trace)
{
    const ScriptOutcome *outcome = &trace->outcome;
    Interpreter *interpreter =
        outcome->generation ? find(interpreters, thread->process->pid) : NULL;
    if (!interpreter || !is_trace_of(interpreter, trace))
        return stack;
    ScriptStacks stacks = {.are_natives_whole = stack.end == STACK_COMPLETE,
                           .frames = trace->frames,
                           .frame_count = outcome->frame_count,
                           .end = outcome->end};
    stacks.natives = stack_builder_natives(builder, &stacks.native_count);
    if (outcome->end == SCRIPT_UNREADABLE ||
        (outcome->end == SCRIPT_WHOLE && !outcome->frame_count)) {
        note_empty_walk(interpreters, interpreter, &stacks);
        return stack;
    }

    interpreter->has_had_frames = true;
    interpreter->unreadable_walks = 0;
    /* Thread 0 is nobody's, so only the excerpts can be read. */
    int32_t tid = tasks_may_read(interpreters->tasks, thread->process) ? thread->tid : 0;
    ProcessMemory memory = process_memory(tid, trace->excerpts, trace->excerpt_count);
    if (thread->process->root) {
        memory.memory.root_fd = thread->process->root->fd;
        memory.memory.folder = interpreter->folder ?: "/";
    }
    stack =
        script_merge(interpreters->merger, &interpreter->instance, &memory.memory, stack, &stacks);
    if (memory.was_refused)
        sink_warn(interpreters->warnings,
                  "some frames of %s have no name, because reading its memory needs CAP_SYS_PTRACE",
                  interpreter->inspection->facts.version);
    return stack;
}

bool interpreters_came_late(const Interpreters *interpreters, int32_t pid, const ScriptTrace *trace)
{
    const Interpreter *interpreter = find(interpreters, pid);
    return interpreter && interpreter->is_walked && !is_trace_of(interpreter, trace);
}

static void add_generation(G_GNUC_UNUSED void *pid, void *interpreter, void *generations)
{
    g_hash_table_add(generations,
                     GUINT_TO_POINTER(((Interpreter *)interpreter)->instance.process.generation));
}

void interpreters_tidy(Interpreters *interpreters)
{
    inspector_rest(interpreters->inspector);
    g_autoptr(GHashTable) live = interpreters->has_dead_names ? g_hash_table_new(NULL, NULL) : NULL;
    if (live)
        g_hash_table_foreach(interpreters->by_pid, add_generation, live);
    script_merger_tidy(interpreters->merger, live);
    interpreters->has_dead_names = false;
}
