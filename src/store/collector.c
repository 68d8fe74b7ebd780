#include "store/collector.h"

#include "base/lock.h"
#include "model/event.h"
#include "store/changes.h"
#include "store/chunk.h"
#include "store/pair_table.h"
#include "store/recording.h"
#include "store/series_block.h"
#include "store/span_columns.h"

/* Past either, known stacks are forgotten and get new ids when seen again. That bounds the table
 * at 8 MB and the sequels at 4 MB, however long the recording. */
#define MAX_REMEMBERED_BRANCHES 380000
#define MAX_REMEMBERED_STACKS 1000000
#define MAX_REMEMBERED_TEXTS 10000 /* likewise, for tracepoints' fields */
#define RECENT_DEPTH 128

/* A frame of a recent stack, with the ids of its callers' stack and of its own. */
typedef struct {
    Frame frame;
    uint32_t caller_id;
    uint32_t id;
} RecentNode;

struct Collector {
    Sink sink;
    GMutex lock;
    GByteArray *changes;
    Batch *batches[TIMELINE_COUNT];
    GHashTable *binaries; /* a set that holds references */
    GPtrArray *warnings;
    GHashTable *warning_set; /* the same strings */
    GHashTable *texts;       /* to their ids */
    PairTable frames;        /* (binary, offset) */
    PairTable stacks;        /* (caller, frame), or (0, end) for a root */
    uint32_t last_stack_id;
    /* For each stack since `first_stack_id`: the frame that the next id adds to it, or 0. A new
     * stack's frames mostly get consecutive ids, and those need no place in `stacks`. */
    uint32_t *sequels;
    uint32_t first_stack_id;
    size_t memory_factor;            /* on what is remembered */
    RecentNode recent[RECENT_DEPTH]; /* by depth from the root; stacks mostly share their callers */
    GArray *new_frames;
    GHashTable *series_ids;
    GByteArray *series_block; /* those that are not yet in `changes` */
    GHashTable *field_texts;  /* like `texts`, but forgotten when there are many */
    uint32_t last_text_id;
    int64_t last_fields_serial;
    StoreTotals totals;
};

static void flush_batch(Collector *collector, TimelineId id)
{
    Batch *batch = collector->batches[id];
    if (!batch->row_count)
        return;
    int64_t first_key = INT64_MAX, last_key = INT64_MIN;
    const int64_t *keys = batch->columns[0], *lengths = batch->columns[1];
    const int64_t length_mask = timelines[id].has_length ? -1 : 0;
#pragma GCC unroll 4
    for (size_t row = 0; row < batch->row_count; row++) {
        first_key = MIN(first_key, keys[row]);
        last_key = MAX(last_key, keys[row] + (lengths[row] & length_mask));
    }
    g_autoptr(GBytes) chunk = chunk_encode(batch);
    changes_add(collector->changes, CHANGE_CHUNK, text_or_null(timelines[id].name),
                INTEGER(first_key), INTEGER(last_key), BLOB(chunk));
    batch->row_count = 0;
}

static void append_row(Collector *collector, TimelineId id, const int64_t *values)
{
    Batch *batch = collector->batches[id];
    for (size_t i = 0; i < batch->column_count; i++)
        batch->columns[i][batch->row_count] = values[i];
    if (++batch->row_count == CHUNK_MAX_ROWS)
        flush_batch(collector, id);
}

void collector_append(Collector *collector, TimelineId timeline, const Batch *batch)
{
    g_mutex_lock(&collector->lock);
    Batch *buffer = collector->batches[timeline];
    for (size_t done = 0; done < batch->row_count;) {
        size_t count = MIN(batch->row_count - done, CHUNK_MAX_ROWS - buffer->row_count);
        for (size_t i = 0; i < buffer->column_count; i++) {
            memcpy(buffer->columns[i] + buffer->row_count, batch->columns[i] + done,
                   count * sizeof(int64_t));
        }
        done += count;
        buffer->row_count += count;
        if (buffer->row_count == CHUNK_MAX_ROWS)
            flush_batch(collector, timeline);
    }
    g_mutex_unlock(&collector->lock);
}

static uint32_t intern_frame(Collector *collector, const Frame *frame)
{
    Binary *binary = frame->binary;
    uint32_t *id = pair_table_claim(&collector->frames, binary->id, frame->offset);
    if (*id)
        return *id;
    if (!g_hash_table_contains(collector->binaries, binary)) {
        g_hash_table_add(collector->binaries, binary_ref(binary));
        changes_add(collector->changes, CHANGE_BINARY, INTEGER(binary->id), INTEGER(binary->kind),
                    text_or_null(binary->path));
    }
    *id = collector->frames.count;
    changes_add(collector->changes, CHANGE_FRAME, INTEGER(*id), INTEGER(binary->id),
                INTEGER(frame->offset));
    StoredFrame stored = {*id, *frame};
    g_array_append_val(collector->new_frames, stored);
    return *id;
}

static uint32_t add_node(Collector *collector, uint32_t caller_id, uint32_t frame_id, StackEnd end)
{
    uint32_t id = ++collector->last_stack_id;
    collector->sequels[id - collector->first_stack_id] = 0;
    append_row(collector, TIMELINE_STACKS,
               (int64_t[TIMELINE_MAX_COLUMNS]){id, caller_id, frame_id, caller_id ? 0 : end});
    return id;
}

static uint32_t intern_node(Collector *collector, uint32_t caller_id, uint32_t frame_id,
                            StackEnd end)
{
    if (caller_id) {
        uint32_t *sequel = &collector->sequels[caller_id - collector->first_stack_id];
        if (*sequel == frame_id)
            return caller_id + 1;
        if (caller_id == collector->last_stack_id) {
            *sequel = frame_id;
            return add_node(collector, caller_id, frame_id, end);
        }
    }
    uint32_t *id = pair_table_claim(&collector->stacks, caller_id, caller_id ? frame_id : end);
    if (!*id)
        *id = add_node(collector, caller_id, frame_id, end);
    return *id;
}

static uint32_t intern_stack(Collector *collector, const Stack *stack)
{
    if (collector->stacks.count > MAX_REMEMBERED_BRANCHES * collector->memory_factor ||
        collector->last_stack_id + 1 - collector->first_stack_id >
            MAX_REMEMBERED_STACKS * collector->memory_factor) {
        pair_table_clear(&collector->stacks);
        collector->first_stack_id = collector->last_stack_id + 1;
    }
    size_t depth = MIN(stack->frame_count, RECORDING_MAX_STACK_DEPTH);
    StackEnd end = depth < stack->frame_count ? STACK_TOO_DEEP : stack->end;
    uint32_t id = intern_node(collector, 0, 0, end);
    for (size_t i = 0; i < depth; i++) {
        const Frame *frame = &stack->frames[depth - 1 - i];
        RecentNode *node = &collector->recent[i % RECENT_DEPTH];
        if (node->caller_id != id || node->frame.offset != frame->offset ||
            node->frame.binary != frame->binary)
            *node = (RecentNode){*frame, id,
                                 intern_node(collector, id, intern_frame(collector, frame), end)};
        id = node->id;
    }
    return id;
}

/* For a timeline's column. 0 stands for NULL. */
static uint32_t intern_text(Collector *collector, GHashTable *known, const char *text)
{
    uint32_t id = text ? GPOINTER_TO_UINT(g_hash_table_lookup(known, text)) : 0;
    if (text && !id) {
        id = ++collector->last_text_id;
        g_hash_table_insert(known, g_strdup(text), GUINT_TO_POINTER(id));
        changes_add(collector->changes, CHANGE_TEXT, INTEGER(id), text_or_null(text));
    }
    return id;
}

uint32_t collector_stack_id(Collector *collector, const Stack *stack)
{
    LOCK_FOR_SCOPE(&collector->lock);
    return intern_stack(collector, stack);
}

uint32_t collector_text_id(Collector *collector, const char *text)
{
    LOCK_FOR_SCOPE(&collector->lock);
    return intern_text(collector, collector->texts, text);
}

void collector_append_row(Collector *collector, TimelineId timeline, const int64_t *values)
{
    LOCK_FOR_SCOPE(&collector->lock);
    append_row(collector, timeline, values);
}

static Collector *lock_sink(Sink *sink)
{
    Collector *collector = (Collector *)sink;
    g_mutex_lock(&collector->lock);
    return collector;
}

static void append_fields(Collector *collector, const Sample *sample, int64_t stack_id)
{
    int64_t row[TIMELINE_MAX_COLUMNS] = {sample->time_ns, ++collector->last_fields_serial,
                                         sample->type,    sample->thread_id,
                                         sample->cpu,     stack_id,
                                         sample->value};
    if (collector->batches[TIMELINE_EVENT_FIELDS]->row_count > CHUNK_MAX_ROWS - MAX_EVENT_FIELDS)
        flush_batch(collector, TIMELINE_EVENT_FIELDS); /* a sample's rows stay in one chunk */
    if (g_hash_table_size(collector->field_texts) > MAX_REMEMBERED_TEXTS)
        g_hash_table_remove_all(collector->field_texts);
    Cursor fields = cursor_over(sample->fields, sample->field_bytes);
    for (FieldValue value; fields_next(&fields, &value); row[FIELDS_POSITION]++) {
        row[FIELDS_VALUE] =
            value.text ? intern_text(collector, collector->field_texts, value.text) : value.number;
        append_row(collector, TIMELINE_EVENT_FIELDS, row);
    }
}

static void on_sample(Sink *sink, const Sample *sample)
{
    Collector *collector = lock_sink(sink);
    int64_t row[TIMELINE_MAX_COLUMNS] = {
        [SAMPLES_TIME] = sample->time_ns, [SAMPLES_INTERVAL] = sample->interval_ns,
        [SAMPLES_TYPE] = sample->type,    [SAMPLES_THREAD] = sample->thread_id,
        [SAMPLES_CPU] = sample->cpu,      [SAMPLES_STACK] = intern_stack(collector, &sample->stack),
        [SAMPLES_COUNT] = sample->count,  [SAMPLES_VALUE] = sample->value,
    };
    append_row(collector, TIMELINE_SAMPLES, row);
    if (sample->field_bytes)
        append_fields(collector, sample, row[SAMPLES_STACK]);
    if (profile_type_is_event(sample->type)) {
        collector->totals.events += sample->count;
    } else if (sample->type == PROFILE_OFF_CPU) {
        collector->totals.waits += sample->count;
    } else if (sample->type != PROFILE_GPU_LAUNCH) {
        collector->totals.samples += sample->count;
        if (stack_end_is_truncated(sample->stack.end))
            collector->totals.truncated += sample->count;
    }
    g_mutex_unlock(&collector->lock);
}

static void on_memory(Sink *sink, const MemoryChange *change)
{
    Collector *collector = lock_sink(sink);
    append_row(collector, TIMELINE_MEMORY,
               (int64_t[TIMELINE_MAX_COLUMNS]){change->time_ns, change->action, change->kind,
                                               change->device, change->thread_id,
                                               intern_stack(collector, &change->stack),
                                               change->amount.count, change->amount.bytes});
    collector->totals.allocations += change->action == MEMORY_ALLOCATED;
    g_mutex_unlock(&collector->lock);
}

static void on_process(Sink *sink, const Process *process)
{
    Collector *collector = lock_sink(sink);
    changes_add(collector->changes, CHANGE_PROCESS, INTEGER(process->id), INTEGER(process->pid),
                INTEGER(process->parent_pid), INTEGER(process->start_ns), INTEGER(process->end_ns),
                text_or_null(process->name), text_or_null(process->command_line));
    if (process->host || process->container || process->pod) {
        changes_add(collector->changes, CHANGE_LABELS, INTEGER(process->id),
                    text_or_null(process->host), text_or_null(process->container),
                    text_or_null(process->pod));
    }
    g_mutex_unlock(&collector->lock);
}

static void on_thread(Sink *sink, const Thread *thread)
{
    Collector *collector = lock_sink(sink);
    changes_add(collector->changes, CHANGE_THREAD, INTEGER(thread->id), INTEGER(thread->process_id),
                INTEGER(thread->tid), text_or_null(thread->name));
    g_mutex_unlock(&collector->lock);
}

static void on_loss(Sink *sink, const Loss *loss)
{
    Collector *collector = lock_sink(sink);
    changes_add(collector->changes, CHANGE_LOSS, text_or_null(loss->source),
                INTEGER(loss->start_ns), INTEGER(loss->end_ns), INTEGER(loss->count));
    collector->totals.lost += loss->count;
    g_mutex_unlock(&collector->lock);
}

static void on_warning(Sink *sink, const char *message)
{
    Collector *collector = lock_sink(sink);
    if (!g_hash_table_contains(collector->warning_set, message)) {
        char *copy = g_strdup(message);
        g_ptr_array_add(collector->warnings, copy);
        g_hash_table_add(collector->warning_set, copy);
        changes_add(collector->changes, CHANGE_WARNING, text_or_null(message));
    }
    g_mutex_unlock(&collector->lock);
}

static void on_property(Sink *sink, const char *key, const char *value)
{
    Collector *collector = lock_sink(sink);
    changes_add(collector->changes, CHANGE_PROPERTY, text_or_null(key), text_or_null(value));
    g_mutex_unlock(&collector->lock);
}

static void on_probe(Sink *sink, const Probe *probe)
{
    Collector *collector = lock_sink(sink);
    changes_add(collector->changes, CHANGE_PROBE, INTEGER(probe->id), INTEGER(probe->kind),
                INTEGER(probe->origin), text_or_null(probe->name), text_or_null(probe->file),
                INTEGER(probe->line), INTEGER(probe->level), INTEGER(probe->deadline_ns),
                INTEGER(probe->sample_period), INTEGER(probe->cost_ns), INTEGER(probe->governed),
                INTEGER(probe->governed_ns));
    g_mutex_unlock(&collector->lock);
}

static void on_spans(Sink *sink, const SpanBatch *spans)
{
    Collector *collector = lock_sink(sink);
    Batch *batch = collector->batches[TIMELINE_SPANS];
    for (size_t done = 0, count; done < spans->count; done += count) {
        count = MIN(spans->count - done, CHUNK_MAX_ROWS - batch->row_count);
        span_columns_append(batch, spans->thread_id, spans->spans + done, count);
        if (batch->row_count == CHUNK_MAX_ROWS)
            flush_batch(collector, TIMELINE_SPANS);
    }
    collector->totals.spans += (int64_t)spans->count;
    g_mutex_unlock(&collector->lock);
}

static void on_counter(Sink *sink, const CounterReading *reading)
{
    Collector *collector = lock_sink(sink);
    append_row(collector, TIMELINE_COUNTERS,
               (int64_t[TIMELINE_MAX_COLUMNS]){reading->time_ns, reading->thread_id,
                                               reading->probe_id, reading->value});
    g_mutex_unlock(&collector->lock);
}

static void on_tally(Sink *sink, const Tally *tally)
{
    Collector *collector = lock_sink(sink);
    append_row(collector, TIMELINE_TALLIES,
               (int64_t[TIMELINE_MAX_COLUMNS]){tally->time_ns, tally->thread_id, tally->probe_id,
                                               tally->value, tally->count});
    g_mutex_unlock(&collector->lock);
}

static void on_actor(Sink *sink, const Actor *actor)
{
    int64_t row[TIMELINE_MAX_COLUMNS] = {actor->id,        actor->kind,   actor->number,
                                         actor->thread_id, actor->policy, actor->priority};
    memcpy(&row[ACTORS_NAME], actor->name, strnlen(actor->name, sizeof actor->name));
    Collector *collector = lock_sink(sink);
    append_row(collector, TIMELINE_ACTORS, row);
    g_mutex_unlock(&collector->lock);
}

static void on_stretch(Sink *sink, const Stretch *stretch)
{
    Collector *collector = lock_sink(sink);
    uint32_t stack_id = stretch->stack ? intern_stack(collector, stretch->stack) : 0;
    append_row(collector, TIMELINE_STRETCHES,
               (int64_t[TIMELINE_MAX_COLUMNS]){stretch->start_ns, stretch->duration_ns,
                                               stretch->thread_id, stretch->cpu, stretch->state,
                                               stretch->actor_id, stack_id, stretch->is_continued});
    g_mutex_unlock(&collector->lock);
}

static void on_interruption(Sink *sink, const Interruption *event)
{
    Collector *collector = lock_sink(sink);
    uint32_t stack_id = event->stack ? intern_stack(collector, event->stack) : 0;
    append_row(collector, TIMELINE_INTERRUPTIONS,
               (int64_t[TIMELINE_MAX_COLUMNS]){event->start_ns, event->duration_ns,
                                               event->thread_id, event->cpu, event->kind,
                                               event->actor_id, stack_id, event->count});
    g_mutex_unlock(&collector->lock);
}

static void on_block_request(Sink *sink, const BlockRequest *request)
{
    Collector *collector = lock_sink(sink);
    append_row(collector, TIMELINE_REQUESTS,
               (int64_t[TIMELINE_MAX_COLUMNS]){request->start_ns, request->duration_ns,
                                               request->thread_id, request->device_id,
                                               request->size_bytes, request->is_write});
    g_mutex_unlock(&collector->lock);
}

static void on_cpu_frequency(Sink *sink, const CpuFrequency *frequency)
{
    Collector *collector = lock_sink(sink);
    append_row(collector, TIMELINE_FREQUENCIES,
               (int64_t[TIMELINE_MAX_COLUMNS]){frequency->time_ns, frequency->cpu,
                                               frequency->frequency_khz});
    g_mutex_unlock(&collector->lock);
}

static void on_pipeline_part(Sink *sink, const PipelinePart *part)
{
    const Element *element = &part->element;
    const PadLink *link = &part->link;
    const MediaStream *stream = &part->stream;
    Collector *collector = lock_sink(sink);
    if (part->kind == PART_ELEMENT) {
        changes_add(collector->changes, CHANGE_ELEMENT, INTEGER(element->id),
                    INTEGER(element->parent_id), INTEGER(element->pid), INTEGER(element->kind),
                    INTEGER(element->flags), INTEGER(element->end_ns), text_or_null(element->name),
                    text_or_null(element->path), text_or_null(element->factory),
                    text_or_null(element->properties));
    } else if (part->kind == PART_LINK) {
        changes_add(collector->changes, CHANGE_LINK, INTEGER(link->id), INTEGER(link->from_id),
                    INTEGER(link->to_id), text_or_null(link->from_pad), text_or_null(link->to_pad),
                    text_or_null(link->caps));
    } else {
        changes_add(collector->changes, CHANGE_STREAM, INTEGER(stream->id),
                    INTEGER(stream->element_id), INTEGER(stream->joins_id), INTEGER(stream->number),
                    text_or_null(stream->name));
    }
    g_mutex_unlock(&collector->lock);
}

/* Column by column, since the columns of a batch all share the same lines of the cache. */
static void on_pipeline_rows(Sink *sink, RowsKind kind, const void *rows, size_t row_count)
{
    Collector *collector = lock_sink(sink);
    Batch *batch = collector->batches[timeline_of_rows(kind)];
    size_t width = rows_layouts[kind].value_count;
    for (size_t done = 0, count; done < row_count; done += count) {
        count = MIN(row_count - done, CHUNK_MAX_ROWS - batch->row_count);
        for (size_t column = 0; column < width; column++) {
            const int64_t *from = (const int64_t *)rows + done * width + column;
            int64_t *to = batch->columns[column] + batch->row_count;
            for (size_t i = 0; i < count; i++)
                to[i] = from[i * width];
        }
        batch->row_count += count;
        if (batch->row_count == CHUNK_MAX_ROWS)
            flush_batch(collector, timeline_of_rows(kind));
    }
    g_mutex_unlock(&collector->lock);
}

static void flush_series(Collector *collector)
{
    GByteArray *plain = collector->series_block;
    if (!plain->len)
        return;
    g_autoptr(GBytes) block = chunk_compress(plain->data, plain->len);
    changes_add(collector->changes, CHANGE_SERIES_BLOCK, BLOB(block));
    g_byte_array_set_size(plain, 0);
}

static uint32_t intern_series(Collector *collector, const MetricSeries *series)
{
    uint32_t id = GPOINTER_TO_UINT(g_hash_table_lookup(collector->series_ids, series));
    if (id)
        return id;
    id = g_hash_table_size(collector->series_ids) + 1;
    g_hash_table_insert(collector->series_ids, (void *)series, GUINT_TO_POINTER(id));
    series_block_append(collector->series_block, series);
    if (collector->series_block->len >= SERIES_BLOCK_FULL_BYTES)
        flush_series(collector);
    return id;
}

static void on_readings(Sink *sink, const Reading *readings, size_t count)
{
    Collector *collector = lock_sink(sink);
    for (const Reading *reading = readings; reading < readings + count; reading++) {
        append_row(collector, TIMELINE_READINGS,
                   (int64_t[TIMELINE_MAX_COLUMNS]){reading->start_ns, reading->duration_ns,
                                                   intern_series(collector, reading->series),
                                                   reading->task.thread_id, reading->amount,
                                                   reading->base});
    }
    g_mutex_unlock(&collector->lock);
}

static void on_system_calls(Sink *sink, const SystemCalls *calls)
{
    Collector *collector = lock_sink(sink);
    int64_t row[TIMELINE_MAX_COLUMNS] = {calls->start_ns,
                                         calls->interval_ns,
                                         calls->thread_id,
                                         intern_text(collector, collector->texts, calls->name),
                                         intern_text(collector, collector->texts, calls->file),
                                         calls->error,
                                         calls->request,
                                         calls->count,
                                         calls->total_ns,
                                         calls->max_ns,
                                         calls->bytes};
    if (calls->stack)
        row[SLOW_SYSCALLS_STACK] = intern_stack(collector, calls->stack);
    append_row(collector, calls->stack ? TIMELINE_SLOW_SYSCALLS : TIMELINE_SYSCALLS, row);
    g_mutex_unlock(&collector->lock);
}

void collector_scale_memory(Collector *collector, size_t factor)
{
    collector->memory_factor = factor;
    collector->sequels = g_renew(uint32_t, collector->sequels,
                                 MAX_REMEMBERED_STACKS * factor + RECORDING_MAX_STACK_DEPTH + 1);
}

Collector *collector_new(void)
{
    Collector *collector = g_new(Collector, 1);
    *collector = (Collector){
        .sink = {.process = on_process,
                 .thread = on_thread,
                 .sample = on_sample,
                 .memory = on_memory,
                 .loss = on_loss,
                 .warning = on_warning,
                 .property = on_property,
                 .probe = on_probe,
                 .spans = on_spans,
                 .counter = on_counter,
                 .tally = on_tally,
                 .pipeline_part = on_pipeline_part,
                 .pipeline_rows = on_pipeline_rows,
                 .actor = on_actor,
                 .stretch = on_stretch,
                 .interruption = on_interruption,
                 .block_request = on_block_request,
                 .system_calls = on_system_calls,
                 .readings = on_readings,
                 .cpu_frequency = on_cpu_frequency},
        .first_stack_id = 1,
        .changes = g_byte_array_new(),
        .binaries = g_hash_table_new_full(NULL, NULL, (GDestroyNotify)binary_unref, NULL),
        .warnings = g_ptr_array_new_with_free_func(g_free),
        .texts = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL),
        .warning_set = g_hash_table_new(g_str_hash, g_str_equal),
        .series_ids = g_hash_table_new(NULL, NULL),
        .series_block = g_byte_array_new(),
        .field_texts = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL),
        .new_frames = g_array_new(FALSE, FALSE, sizeof(StoredFrame)),
    };
    g_mutex_init(&collector->lock);
    collector_scale_memory(collector, 1);
    for (size_t i = 0; i < TIMELINE_COUNT; i++)
        collector->batches[i] = batch_new(&timelines[i]);
    return collector;
}

void collector_free(Collector *collector)
{
    for (size_t i = 0; i < TIMELINE_COUNT; i++)
        batch_free(collector->batches[i]);
    g_byte_array_unref(collector->changes);
    g_hash_table_unref(collector->binaries);
    g_hash_table_unref(collector->warning_set);
    g_hash_table_unref(collector->texts);
    g_ptr_array_unref(collector->warnings);
    pair_table_clear(&collector->frames);
    pair_table_clear(&collector->stacks);
    g_free(collector->sequels);
    g_array_unref(collector->new_frames);
    g_hash_table_unref(collector->series_ids);
    g_byte_array_unref(collector->series_block);
    g_hash_table_unref(collector->field_texts);
    g_mutex_clear(&collector->lock);
    g_free(collector);
}

Sink *collector_sink(Collector *collector)
{
    return &collector->sink;
}

StoreTotals collector_totals(Collector *collector)
{
    g_mutex_lock(&collector->lock);
    StoreTotals totals = collector->totals;
    g_mutex_unlock(&collector->lock);
    return totals;
}

GByteArray *collector_take(Collector *collector, GArray **new_frames)
{
    g_mutex_lock(&collector->lock);
    for (size_t i = 0; i < TIMELINE_COUNT; i++)
        flush_batch(collector, i);
    flush_series(collector);
    GByteArray *changes = collector->changes;
    *new_frames = collector->new_frames;
    collector->changes = g_byte_array_new();
    collector->new_frames = g_array_new(FALSE, FALSE, sizeof(StoredFrame));
    g_mutex_unlock(&collector->lock);
    return changes;
}

const char *collector_warning(Collector *collector, size_t index)
{
    LOCK_FOR_SCOPE(&collector->lock);
    return index < collector->warnings->len ? collector->warnings->pdata[index] : NULL;
}
