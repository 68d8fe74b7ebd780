#include "recorder/flight/window.h"

#include "base/clock.h"
#include "base/lock.h"
#include "recorder/flight/pipeline_parts.h"

#define SLICE_NS (250 * NS_PER_MS)
#define SLICE_BYTES (1 << 20)
#define MAX_WARNINGS 100
/* Events may name a task for as long as the task registry remembers it. */
#define TASK_GRACE_NS (10 * NS_PER_S)

struct Window {
    Sink sink;
    int64_t duration_ns;
    int64_t deadline_ns;
    MissHandler on_miss;
    void *data;

    GMutex lock; /* over what follows */
    WindowContents contents;
    Slice *newest; /* the last of the slices, or NULL once a copy shares that */
    StoreTotals totals;
    GQueue endings;           /* ThreadEnding, oldest first */
    GHashTable *memory_times; /* by thread id: when its memory was last spoken of */
};

typedef struct {
    uint32_t thread_id;
    int64_t end_ns;
} ThreadEnding;

static GHashTable *descriptions_new(void)
{
    return g_hash_table_new_full(NULL, NULL, NULL, g_atomic_rc_box_release);
}

static WindowContents contents_new(int64_t since_ns)
{
    return (WindowContents){
        since_ns,
        g_ptr_array_new_with_free_func((GDestroyNotify)slice_unref),
        descriptions_new(),
        descriptions_new(),
        descriptions_new(),
        descriptions_new(),
        descriptions_new(),
        g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free),
        g_ptr_array_new_with_free_func(g_free),
    };
}

void window_contents_clear(WindowContents *contents)
{
    g_ptr_array_unref(contents->slices);
    g_hash_table_unref(contents->processes);
    g_hash_table_unref(contents->threads);
    g_hash_table_unref(contents->probes);
    g_hash_table_unref(contents->actors);
    g_hash_table_unref(contents->pipeline_parts);
    g_hash_table_unref(contents->properties);
    g_ptr_array_unref(contents->warnings);
}

static gboolean is_process_over(G_GNUC_UNUSED void *id, void *process, void *contents)
{
    int64_t end_ns = ((Process *)process)->end_ns;
    return end_ns && end_ns < ((WindowContents *)contents)->since_ns - TASK_GRACE_NS;
}

static gboolean is_thread_over(G_GNUC_UNUSED void *id, void *thread, void *contents)
{
    return !g_hash_table_contains(((WindowContents *)contents)->processes,
                                  GUINT_TO_POINTER(((Thread *)thread)->process_id));
}

static gboolean is_actor_over(G_GNUC_UNUSED void *id, void *actor, void *contents)
{
    void *thread_id = GUINT_TO_POINTER(((Actor *)actor)->thread_id);
    return thread_id && !g_hash_table_contains(((WindowContents *)contents)->threads, thread_id);
}

static gboolean is_time_over(G_GNUC_UNUSED void *id, void *time_ns, void *contents)
{
    return (int64_t)GPOINTER_TO_SIZE(time_ns) < ((WindowContents *)contents)->since_ns;
}

/* Takes the ending. A thread's memory outlives it, and keeps it known. */
static void forget_thread(Window *window, ThreadEnding *ending)
{
    void *id = GUINT_TO_POINTER(ending->thread_id);
    ending->end_ns = (int64_t)GPOINTER_TO_SIZE(g_hash_table_lookup(window->memory_times, id));
    if (ending->end_ns >= window->contents.since_ns) {
        g_queue_push_tail(&window->endings, ending);
        return;
    }
    g_hash_table_remove(window->contents.threads, id);
    g_free(ending);
}

static void forget_tasks(Window *window)
{
    WindowContents *contents = &window->contents;
    for (const ThreadEnding *ending; (ending = g_queue_peek_head(&window->endings)) &&
                                     ending->end_ns < contents->since_ns - TASK_GRACE_NS;) {
        forget_thread(window, g_queue_pop_head(&window->endings));
    }
    g_hash_table_foreach_remove(window->memory_times, is_time_over, contents);
    g_hash_table_foreach_remove(contents->processes, is_process_over, contents);
    g_hash_table_foreach_remove(contents->threads, is_thread_over, contents);
    g_hash_table_foreach_remove(contents->actors, is_actor_over, contents);
    pipeline_parts_forget(contents->pipeline_parts, contents->since_ns - TASK_GRACE_NS);
}

static void let_go_of_the_old(Window *window, int64_t now_ns)
{
    WindowContents *contents = &window->contents;
    Slice **slices = (Slice **)contents->slices->pdata;
    guint first = contents->slices->len - 1;
    for (size_t bytes = 0; first > 0 && slices[first]->opened_ns > now_ns - window->duration_ns;
         first--) {
        bytes += slice_size_bytes(slices[first - 1]);
        if (bytes > WINDOW_MAX_BYTES - SLICE_BYTES)
            break;
    }
    if (first == 0)
        return;
    contents->since_ns = slices[first]->opened_ns;
    g_ptr_array_remove_range(contents->slices, 0, first);
    forget_tasks(window);
}

static Slice *current_slice(Window *window, int64_t now_ns)
{
    if (!window->newest || now_ns - window->newest->opened_ns > SLICE_NS ||
        slice_size_bytes(window->newest) > SLICE_BYTES - 1024) {
        window->newest = slice_new(now_ns);
        g_ptr_array_add(window->contents.slices, window->newest);
        let_go_of_the_old(window, now_ns);
    }
    return window->newest;
}

static void add(Sink *sink, EntryKind kind, const void *event, const Stack *stack)
{
    Window *window = (Window *)sink;
    LOCK_FOR_SCOPE(&window->lock);
    slice_add(current_slice(window, clock_now_ns()), kind, event, stack);
    const Sample *sample = kind == ENTRY_SAMPLE ? event : NULL;
    window->totals.samples += sample && sample->type == PROFILE_CPU ? sample->count : 0;
    window->totals.events +=
        kind == ENTRY_SAMPLE && profile_type_is_event(((const Sample *)event)->type);
    window->totals.lost += kind == ENTRY_LOSS ? ((const Loss *)event)->count : 0;
}

static void on_sample(Sink *sink, const Sample *sample)
{
    add(sink, ENTRY_SAMPLE, sample, &sample->stack);
}

static void on_memory(Sink *sink, const MemoryChange *change)
{
    Window *window = (Window *)sink;
    add(sink, ENTRY_MEMORY, change, &change->stack);
    LOCK_FOR_SCOPE(&window->lock);
    g_hash_table_insert(window->memory_times, GUINT_TO_POINTER(change->thread_id),
                        GSIZE_TO_POINTER(change->time_ns));
    window->totals.allocations += change->action == MEMORY_ALLOCATED;
}

static void on_loss(Sink *sink, const Loss *loss)
{
    Loss kept = *loss;
    kept.source = g_intern_string(loss->source);
    add(sink, ENTRY_LOSS, &kept, NULL);
}

static void on_counter(Sink *sink, const CounterReading *reading)
{
    add(sink, ENTRY_COUNTER, reading, NULL);
}

static void on_tally(Sink *sink, const Tally *tally)
{
    add(sink, ENTRY_TALLY, tally, NULL);
}

static void on_stretch(Sink *sink, const Stretch *stretch)
{
    add(sink, ENTRY_STRETCH, stretch, stretch->stack);
}

static void on_interruption(Sink *sink, const Interruption *interruption)
{
    add(sink, ENTRY_INTERRUPTION, interruption, interruption->stack);
}

static void on_block_request(Sink *sink, const BlockRequest *request)
{
    add(sink, ENTRY_BLOCK_REQUEST, request, NULL);
}

static void on_cpu_frequency(Sink *sink, const CpuFrequency *frequency)
{
    add(sink, ENTRY_CPU_FREQUENCY, frequency, NULL);
}

static void on_readings(Sink *sink, const Reading *readings, size_t count)
{
    for (size_t i = 0; i < count; i++)
        add(sink, ENTRY_READING, &readings[i], NULL);
}

static void on_system_calls(Sink *sink, const SystemCalls *calls)
{
    add(sink, ENTRY_SYSTEM_CALLS, calls, calls->stack);
}

static void on_spans(Sink *sink, const SpanBatch *batch)
{
    Window *window = (Window *)sink;
    LOCK_FOR_SCOPE(&window->lock);
    int64_t now_ns = clock_now_ns();
    for (const Span *span = batch->spans; span < batch->spans + batch->count; span++) {
        slice_add(current_slice(window, now_ns), ENTRY_SPAN, &(ThreadSpan){batch->thread_id, *span},
                  NULL);
        const Probe *probe =
            g_hash_table_lookup(window->contents.probes, GUINT_TO_POINTER(span->probe_id));
        if (probe && probe->deadline_ns && span->duration_ns > probe->deadline_ns)
            window->on_miss(window->data, probe, span);
    }
    window->totals.spans += (int64_t)batch->count;
}

/* Files a copy of a description in one block with its strings, which lie at these offsets in it. */
static void describe(Sink *sink, GHashTable *table, uint32_t id, const void *description,
                     size_t size, const size_t *string_offsets, size_t string_count)
{
    size_t total = size;
    for (size_t i = 0; i < string_count; i++) {
        const char *string = G_STRUCT_MEMBER(const char *, description, string_offsets[i]);
        total += string ? strlen(string) + 1 : 0;
    }
    char *copy = memcpy(g_atomic_rc_box_alloc(total), description, size);
    char *next = copy + size;
    for (size_t i = 0; i < string_count; i++) {
        const char **string = G_STRUCT_MEMBER_P(copy, string_offsets[i]);
        if (*string) {
            char *end = g_stpcpy(next, *string);
            *string = next;
            next = end + 1;
        }
    }
    LOCK_FOR_SCOPE(&((Window *)sink)->lock);
    g_hash_table_insert(table, GUINT_TO_POINTER(id), copy);
}

static void on_process(Sink *sink, const Process *process)
{
    static const size_t strings[] = {offsetof(Process, name), offsetof(Process, command_line)};
    describe(sink, ((Window *)sink)->contents.processes, process->id, process, sizeof *process,
             strings, 2);
}

static void on_thread(Sink *sink, const Thread *thread)
{
    static const size_t strings[] = {offsetof(Thread, name)};
    describe(sink, ((Window *)sink)->contents.threads, thread->id, thread, sizeof *thread, strings,
             1);
}

static void on_thread_ended(Sink *sink, uint32_t thread_id, int64_t end_ns)
{
    Window *window = (Window *)sink;
    ThreadEnding *ending = g_new(ThreadEnding, 1);
    *ending = (ThreadEnding){thread_id, end_ns};
    LOCK_FOR_SCOPE(&window->lock);
    g_queue_push_tail(&window->endings, ending);
}

static void on_probe(Sink *sink, const Probe *probe)
{
    static const size_t strings[] = {offsetof(Probe, name), offsetof(Probe, file)};
    Window *window = (Window *)sink;
    Probe kept = *probe;
    if (!kept.deadline_ns && kept.kind == PROBE_SPAN && !origin_is_waiting(kept.origin))
        kept.deadline_ns = window->deadline_ns;
    describe(sink, window->contents.probes, kept.id, &kept, sizeof kept, strings, 2);
}

static void on_actor(Sink *sink, const Actor *actor)
{
    describe(sink, ((Window *)sink)->contents.actors, actor->id, actor, sizeof *actor, NULL, 0);
}

static void on_pipeline_part(Sink *sink, const PipelinePart *part)
{
    const size_t *strings;
    size_t count = pipeline_part_strings(part->kind, &strings);
    describe(sink, ((Window *)sink)->contents.pipeline_parts, pipeline_part_id(part), part,
             sizeof *part, strings, count);
}

static void on_pipeline_rows(Sink *sink, RowsKind kind, const void *rows, size_t count)
{
    size_t size = rows_layouts[kind].value_count * sizeof(int64_t);
    for (size_t i = 0; i < count; i++) {
        KeptRow kept = {.kind = kind};
        memcpy(&kept.row, (const char *)rows + i * size, size);
        add(sink, ENTRY_PIPELINE_ROW, &kept, NULL);
    }
}

static void on_warning(Sink *sink, const char *message)
{
    Window *window = (Window *)sink;
    LOCK_FOR_SCOPE(&window->lock);
    GPtrArray *warnings = window->contents.warnings;
    if (warnings->len < MAX_WARNINGS &&
        !g_ptr_array_find_with_equal_func(warnings, message, g_str_equal, NULL))
        g_ptr_array_add(warnings, g_strdup(message));
}

static void on_property(Sink *sink, const char *key, const char *value)
{
    Window *window = (Window *)sink;
    LOCK_FOR_SCOPE(&window->lock);
    g_hash_table_insert(window->contents.properties, g_strdup(key), g_strdup(value));
}

Window *window_new(int64_t duration_ns, int64_t deadline_ns, MissHandler on_miss, void *data)
{
    Window *window = g_new(Window, 1);
    *window = (Window){
        /* Not by name, so that the compiler points out a call that the sink has gained. */
        .sink = {on_process,      on_thread,        on_sample,        on_memory,
                 on_loss,         on_warning,       on_property,      on_probe,
                 on_spans,        on_counter,       on_tally,         on_actor,
                 on_stretch,      on_interruption,  on_block_request, on_cpu_frequency,
                 on_system_calls, on_pipeline_part, on_pipeline_rows, on_readings,
                 on_thread_ended},
        .duration_ns = duration_ns,
        .deadline_ns = deadline_ns,
        .on_miss = on_miss,
        .data = data,
        .contents = contents_new(clock_now_ns()),
        .memory_times = g_hash_table_new(NULL, NULL),
    };
    g_mutex_init(&window->lock);
    return window;
}

void window_free(Window *window)
{
    window_contents_clear(&window->contents);
    g_queue_clear_full(&window->endings, g_free);
    g_hash_table_unref(window->memory_times);
    g_mutex_clear(&window->lock);
    g_free(window);
}

Sink *window_sink(Window *window)
{
    return &window->sink;
}

static void share_description(void *id, void *description, void *table)
{
    g_hash_table_insert(table, id, g_atomic_rc_box_acquire(description));
}

static void copy_property(void *key, void *value, void *table)
{
    g_hash_table_insert(table, g_strdup(key), g_strdup(value));
}

WindowContents window_copy(Window *window)
{
    LOCK_FOR_SCOPE(&window->lock);
    const WindowContents *contents = &window->contents;
    WindowContents copy = contents_new(contents->since_ns);
    window->newest = NULL;
    for (guint i = 0; i < contents->slices->len; i++)
        g_ptr_array_add(copy.slices, slice_ref(contents->slices->pdata[i]));
    for (guint i = 0; i < contents->warnings->len; i++)
        g_ptr_array_add(copy.warnings, g_strdup(contents->warnings->pdata[i]));
    g_hash_table_foreach(contents->processes, share_description, copy.processes);
    g_hash_table_foreach(contents->threads, share_description, copy.threads);
    g_hash_table_foreach(contents->probes, share_description, copy.probes);
    g_hash_table_foreach(contents->actors, share_description, copy.actors);
    g_hash_table_foreach(contents->pipeline_parts, share_description, copy.pipeline_parts);
    g_hash_table_foreach(contents->properties, copy_property, copy.properties);
    return copy;
}

const char *window_warning(Window *window, size_t index)
{
    LOCK_FOR_SCOPE(&window->lock);
    return index < window->contents.warnings->len ? window->contents.warnings->pdata[index] : NULL;
}

StoreTotals window_totals(Window *window)
{
    LOCK_FOR_SCOPE(&window->lock);
    return window->totals;
}
