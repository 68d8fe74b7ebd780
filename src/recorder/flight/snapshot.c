#include "recorder/flight/snapshot.h"

#include "base/clock.h"
#include "recorder/flight/pipeline_parts.h"
#include "recorder/naming.h"

#define NAMING_LIMIT_NS (10 * NS_PER_S)

/* Only the tasks and actors that the events name are written, numbered from 1 again. */
typedef struct {
    const WindowContents *contents;
    Sink *sink;
    int64_t start_ns;
    int64_t end_ns;
    GHashTable *process_ids;
    GHashTable *thread_ids;
    GHashTable *actor_ids;
} Snapshot;

/* Replaces *id with the new one, or with 0 if it is unknown. Returns its description if that has
 * yet to be written. */
static const void *renumber(GHashTable *new_ids, GHashTable *descriptions, uint32_t *id)
{
    void *old_id = GUINT_TO_POINTER(*id);
    *id = GPOINTER_TO_UINT(g_hash_table_lookup(new_ids, old_id));
    const void *description = *id ? NULL : g_hash_table_lookup(descriptions, old_id);
    if (description) {
        *id = g_hash_table_size(new_ids) + 1;
        g_hash_table_insert(new_ids, old_id, GUINT_TO_POINTER(*id));
    }
    return description;
}

static bool renumber_thread(Snapshot *snapshot, uint32_t *id)
{
    const Thread *known = renumber(snapshot->thread_ids, snapshot->contents->threads, id);
    if (!known)
        return *id != 0;
    Thread thread = *known;
    thread.id = *id;
    const Process *owner =
        renumber(snapshot->process_ids, snapshot->contents->processes, &thread.process_id);
    if (owner) {
        Process process = *owner;
        process.id = thread.process_id;
        process.start_ns = MAX(process.start_ns, snapshot->start_ns);
        process.end_ns = process.end_ns > snapshot->end_ns ? 0 : process.end_ns;
        snapshot->sink->process(snapshot->sink, &process);
    }
    snapshot->sink->thread(snapshot->sink, &thread);
    return true;
}

static void renumber_actor(Snapshot *snapshot, uint32_t *id)
{
    const Actor *known = renumber(snapshot->actor_ids, snapshot->contents->actors, id);
    if (!known)
        return;
    Actor actor = *known;
    actor.id = *id;
    renumber_thread(snapshot, &actor.thread_id);
    snapshot->sink->actor(snapshot->sink, &actor);
}

static bool holds(const Snapshot *snapshot, int64_t time_ns)
{
    return time_ns >= snapshot->start_ns && time_ns <= snapshot->end_ns;
}

/* False if nothing of the interval is inside. */
static bool clip(const Snapshot *snapshot, int64_t *start_ns, int64_t *duration_ns)
{
    int64_t end_ns = MIN(*start_ns + *duration_ns, snapshot->end_ns);
    *start_ns = MAX(*start_ns, snapshot->start_ns);
    *duration_ns = end_ns - *start_ns;
    return *duration_ns >= 0;
}

static void write_sample(Snapshot *snapshot, Sample *sample)
{
    int64_t whole_ns = sample->interval_ns;
    if (!clip(snapshot, &sample->time_ns, &sample->interval_ns) ||
        !renumber_thread(snapshot, &sample->thread_id))
        return;
    if (sample->interval_ns < whole_ns)
        sample->value =
            (int64_t)((double)sample->value * (double)sample->interval_ns / (double)whole_ns);
    snapshot->sink->sample(snapshot->sink, sample);
}

/* A span's duration is never cut: one that reaches outside keeps it, or is left out. */
static void write_span(Snapshot *snapshot, ThreadSpan *entry)
{
    if (holds(snapshot, entry->span.start_ns) &&
        holds(snapshot, entry->span.start_ns + entry->span.duration_ns) &&
        renumber_thread(snapshot, &entry->thread_id))
        snapshot->sink->spans(snapshot->sink, &(SpanBatch){entry->thread_id, &entry->span, 1});
}

/* A rate cannot be cut, so a reading is kept whole if its middle is inside. One that counted
 * nothing was the same throughout. */
static void write_reading(Snapshot *snapshot, Reading *reading)
{
    bool is_inside = reading->amount || reading->base
                         ? holds(snapshot, reading->start_ns + reading->duration_ns / 2)
                         : clip(snapshot, &reading->start_ns, &reading->duration_ns);
    if (is_inside && reading->duration_ns > 0 &&
        (!reading->task.thread_id || renumber_thread(snapshot, &reading->task.thread_id)))
        snapshot->sink->readings(snapshot->sink, reading, 1);
}

static void write_scheduling(Snapshot *snapshot, Entry *entry)
{
    Sink *sink = snapshot->sink;
    Stretch *stretch = &entry->stretch;
    Interruption *interruption = &entry->interruption;
    BlockRequest *request = &entry->block_request;
    if (entry->kind == ENTRY_STRETCH && clip(snapshot, &stretch->start_ns, &stretch->duration_ns) &&
        renumber_thread(snapshot, &stretch->thread_id)) {
        renumber_actor(snapshot, &stretch->actor_id);
        sink->stretch(sink, stretch);
    } else if (entry->kind == ENTRY_INTERRUPTION &&
               clip(snapshot, &interruption->start_ns, &interruption->duration_ns) &&
               renumber_thread(snapshot, &interruption->thread_id)) {
        renumber_actor(snapshot, &interruption->actor_id);
        sink->interruption(sink, interruption);
    } else if (entry->kind == ENTRY_BLOCK_REQUEST && holds(snapshot, request->start_ns) &&
               renumber_thread(snapshot, &request->thread_id)) {
        renumber_actor(snapshot, &request->device_id);
        sink->block_request(sink, request);
    } else if (entry->kind == ENTRY_CPU_FREQUENCY &&
               holds(snapshot, entry->cpu_frequency.time_ns)) {
        sink->cpu_frequency(sink, &entry->cpu_frequency);
    }
}

/* A row is never cut: it is kept if it starts inside. */
static void write_pipeline_row(Snapshot *snapshot, KeptRow *kept)
{
    int64_t *values = kept->row.values;
    size_t thread = rows_layouts[kept->kind].thread;
    uint32_t thread_id = values[thread];
    if (!holds(snapshot, values[0]) || (thread && !renumber_thread(snapshot, &thread_id)))
        return;
    if (thread)
        values[thread] = thread_id;
    snapshot->sink->pipeline_rows(snapshot->sink, kept->kind, values, 1);
}

static void write_entry(Snapshot *snapshot, Entry *entry)
{
    Sink *sink = snapshot->sink;
    switch (entry->kind) {
    case ENTRY_SAMPLE:
        write_sample(snapshot, &entry->sample);
        break;
    case ENTRY_MEMORY:
        if (holds(snapshot, entry->memory.time_ns) &&
            renumber_thread(snapshot, &entry->memory.thread_id))
            sink->memory(sink, &entry->memory);
        break;
    case ENTRY_SPAN:
        write_span(snapshot, &entry->span);
        break;
    case ENTRY_PIPELINE_ROW:
        write_pipeline_row(snapshot, &entry->pipeline_row);
        break;
    case ENTRY_READING:
        write_reading(snapshot, &entry->reading);
        break;
    case ENTRY_SYSTEM_CALLS:
        if (holds(snapshot, entry->system_calls.start_ns) &&
            renumber_thread(snapshot, &entry->system_calls.thread_id))
            sink->system_calls(sink, &entry->system_calls);
        break;
    case ENTRY_LOSS:
        if (entry->loss.end_ns >= snapshot->start_ns && entry->loss.start_ns <= snapshot->end_ns)
            sink->loss(sink, &entry->loss);
        break;
    case ENTRY_COUNTER:
        if (holds(snapshot, entry->counter.time_ns) &&
            renumber_thread(snapshot, &entry->counter.thread_id))
            sink->counter(sink, &entry->counter);
        break;
    case ENTRY_TALLY:
        if (holds(snapshot, entry->tally.time_ns) &&
            renumber_thread(snapshot, &entry->tally.thread_id))
            sink->tally(sink, &entry->tally);
        break;
    default:
        write_scheduling(snapshot, entry);
    }
}

static void write_probe(G_GNUC_UNUSED void *id, void *probe, void *sink)
{
    ((Sink *)sink)->probe(sink, probe);
}

static void write_property(void *key, void *value, void *sink)
{
    ((Sink *)sink)->property(sink, key, value);
}

static void write_contents(const WindowContents *contents, Sink *sink, int64_t start_ns,
                           int64_t end_ns)
{
    g_autoptr(GHashTable) process_ids = g_hash_table_new(NULL, NULL);
    g_autoptr(GHashTable) thread_ids = g_hash_table_new(NULL, NULL);
    g_autoptr(GHashTable) actor_ids = g_hash_table_new(NULL, NULL);
    Snapshot snapshot = {contents, sink, start_ns, end_ns, process_ids, thread_ids, actor_ids};
    g_hash_table_foreach(contents->properties, write_property, sink);
    g_hash_table_foreach(contents->probes, write_probe, sink);
    pipeline_parts_write(contents->pipeline_parts, sink);
    for (guint i = 0; i < contents->warnings->len; i++)
        sink->warning(sink, contents->warnings->pdata[i]);
    for (guint i = 0; i < contents->slices->len; i++) {
        Entry entry;
        for (size_t position = 0; slice_next(contents->slices->pdata[i], &position, &entry);)
            write_entry(&snapshot, &entry);
    }
}

bool snapshot_save(const WindowContents *contents, const SnapshotPlan *plan, StoreTotals *totals,
                   GError **error)
{
    g_autoptr(StoreWriter) writer = store_writer_create(plan->path, plan->start_ns, error);
    if (!writer)
        return false;
    Sink *sink = store_writer_sink(writer);
    if (plan->reason)
        sink->property(sink, "snapshot_reason", plan->reason);
    write_contents(contents, sink, plan->start_ns, plan->end_ns);

    Naming *naming = naming_new(writer, sink);
    naming_add(naming, store_writer_seal(writer, plan->end_ns), 0);
    if (!naming_finish(naming, clock_now_ns() + NAMING_LIMIT_NS))
        sink->warning(sink,
                      "some frames were left without names or lines; 'sonde symbolize' adds them");
    naming_free(naming);
    g_array_unref(store_writer_seal(writer, plan->end_ns));
    bool is_saved = store_writer_finish(writer, error);
    *totals = store_writer_totals(writer);
    return is_saved;
}
