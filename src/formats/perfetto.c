/* Perfetto's trace format: packets, names and tracks. */
#include "formats/perfetto.h"

#include "base/text.h"
#include "formats/format.h"

enum {
    SEQUENCE_STARTS = 1,
    SEQUENCE_CONTINUES = 2,
};

static void put_packet(Trace *trace, Perfetto__Packet *packet, uint32_t sequence_flags)
{
    packet->has_sequence = true;
    packet->sequence = 1;
    packet->has_sequence_flags = sequence_flags != 0;
    packet->sequence_flags = sequence_flags;
    Perfetto__Trace whole = PERFETTO__TRACE__INIT;
    whole.n_packets = 1;
    whole.packets = &packet;
    g_byte_array_set_size(trace->scratch, perfetto__trace__get_packed_size(&whole));
    size_t size = perfetto__trace__pack(&whole, trace->scratch->data);
    fwrite_unlocked(trace->scratch->data, 1, size, trace->stream);
}

/* Times count from the recording's start, as they do in every other reader. */
static Perfetto__Packet packet_at(const Trace *trace, int64_t time_ns)
{
    Perfetto__Packet packet = PERFETTO__PACKET__INIT;
    packet.has_time_ns = true;
    packet.time_ns = MAX(time_ns, trace->recording->start_ns) - trace->recording->start_ns;
    return packet;
}

void trace_put_interned(Trace *trace, Perfetto__Interned *interned)
{
    Perfetto__Packet packet = PERFETTO__PACKET__INIT;
    packet.interned = interned;
    put_packet(trace, &packet, SEQUENCE_CONTINUES);
}

void trace_put_sample(Trace *trace, int64_t time_ns, Perfetto__Sample *sample)
{
    Perfetto__Packet packet = packet_at(trace, time_ns);
    packet.sample = sample;
    put_packet(trace, &packet, SEQUENCE_CONTINUES);
}

uint32_t trace_name_id(Trace *trace, const char *name)
{
    uint32_t id = GPOINTER_TO_UINT(g_hash_table_lookup(trace->name_ids, name));
    if (id)
        return id;
    id = g_hash_table_size(trace->name_ids) + 1;
    g_hash_table_insert(trace->name_ids, g_strdup(name), GUINT_TO_POINTER(id));
    g_autofree char *printable = text_printable(name);
    Perfetto__Text text = PERFETTO__TEXT__INIT;
    text.has_id = true;
    text.id = id;
    text.text = printable;
    Perfetto__Interned interned = PERFETTO__INTERNED__INIT;
    interned.n_event_names = 1;
    interned.event_names = (Perfetto__Text *[]){&text};
    trace_put_interned(trace, &interned);
    return id;
}

static uint32_t put_track(Trace *trace, Perfetto__Track *track)
{
    track->has_id = true;
    track->id = ++trace->last_track;
    Perfetto__Packet packet = PERFETTO__PACKET__INIT;
    packet.track = track;
    put_packet(trace, &packet, 0);
    return trace->last_track;
}

uint32_t trace_new_track(Trace *trace, uint32_t parent, const char *name, bool is_counter)
{
    g_autofree char *printable = text_printable(name);
    Perfetto__Counter counter = PERFETTO__COUNTER__INIT;
    Perfetto__Track track = PERFETTO__TRACK__INIT;
    track.name = printable;
    track.has_parent_id = parent != 0;
    track.parent_id = parent;
    track.counter = is_counter ? &counter : NULL;
    return put_track(trace, &track);
}

uint32_t trace_process_track(Trace *trace, const Thread *thread)
{
    const Process *process = recording_process(trace->recording, thread->process_id);
    uint32_t *id = pair_table_claim(&trace->task_tracks, process->pid, UINT64_MAX);
    if (!*id) {
        g_autofree char *name = text_printable(process->name);
        Perfetto__Process described = PERFETTO__PROCESS__INIT;
        described.has_pid = true;
        described.pid = process->pid;
        described.name = name;
        Perfetto__Track track = PERFETTO__TRACK__INIT;
        track.process = &described;
        *id = put_track(trace, &track);
    }
    return *id;
}

uint32_t trace_thread_track(Trace *trace, const Thread *thread)
{
    int32_t pid = recording_process(trace->recording, thread->process_id)->pid;
    uint32_t *id = pair_table_claim(&trace->task_tracks, pid, (uint32_t)thread->tid);
    if (!*id) {
        g_autofree char *name = text_printable(thread->name);
        Perfetto__Thread described = PERFETTO__THREAD__INIT;
        described.has_pid = described.has_tid = true;
        described.pid = pid;
        described.tid = thread->tid;
        described.name = name;
        Perfetto__Track track = PERFETTO__TRACK__INIT;
        track.thread = &described;
        *id = put_track(trace, &track);
    }
    return *id;
}

void trace_put_event(Trace *trace, const TraceEvent *event)
{
    Perfetto__Annotation notes[TRACE_MAX_NOTES], *pointers[TRACE_MAX_NOTES];
    for (size_t i = 0; i < event->note_count; i++) {
        notes[i] = (Perfetto__Annotation)PERFETTO__ANNOTATION__INIT;
        notes[i].name = (char *)event->notes[i].name;
        notes[i].text = (char *)event->notes[i].text;
        notes[i].has_number = !event->notes[i].text;
        notes[i].number = event->notes[i].number;
        pointers[i] = &notes[i];
    }
    uint64_t arrow_from = event->arrow_from, arrow_to = event->arrow_to;
    Perfetto__Event message = PERFETTO__EVENT__INIT;
    message.has_type = message.has_track_id = true;
    message.type = event->type;
    message.track_id = event->track;
    message.has_name_id = event->name_id != 0;
    message.name_id = event->name_id;
    message.has_counter_value = event->type == PERFETTO__EVENT__TYPE__COUNTER && !event->real_value;
    message.counter_value = event->value;
    message.has_real_counter_value = event->real_value != NULL;
    message.real_counter_value = event->real_value ? *event->real_value : 0;
    message.n_annotations = event->note_count;
    message.annotations = pointers;
    message.n_arrow_starts = arrow_from != 0;
    message.arrow_starts = &arrow_from;
    message.n_arrow_ends = arrow_to != 0;
    message.arrow_ends = &arrow_to;
    Perfetto__Packet packet = packet_at(trace, event->time_ns);
    packet.event = &message;
    put_packet(trace, &packet, event->name_id ? SEQUENCE_CONTINUES : 0);
}

void trace_put_slice(Trace *trace, TraceEvent *beginning, int64_t end_ns)
{
    bool has_length = end_ns > beginning->time_ns;
    beginning->type = has_length ? PERFETTO__EVENT__TYPE__BEGIN : PERFETTO__EVENT__TYPE__INSTANT;
    trace_put_event(trace, beginning);
    if (has_length) {
        trace_put_event(trace, &(TraceEvent){.type = PERFETTO__EVENT__TYPE__END,
                                             .time_ns = end_ns,
                                             .track = beginning->track});
    }
}

static void trace_init(Trace *trace, const Filter *filter, FILE *stream)
{
    *trace = (Trace){.filter = filter,
                     .recording = filter->recording,
                     .stream = stream,
                     .scratch = g_byte_array_new(),
                     .name_ids = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL)};
    Perfetto__Packet first = PERFETTO__PACKET__INIT;
    put_packet(trace, &first, SEQUENCE_STARTS);
    /* Perfetto has one track for each id. The last holder comes first and names it, so that a
     * process reads as the program that it went on to execute. */
    for (guint i = trace->recording->threads->len; i--;) {
        const Thread *thread = &g_array_index(trace->recording->threads, Thread, i);
        if (filter->threads[i]) {
            trace_process_track(trace, thread);
            trace_thread_track(trace, thread);
        }
    }
}

static void trace_clear(Trace *trace)
{
    g_byte_array_unref(trace->scratch);
    g_hash_table_unref(trace->name_ids);
    pair_table_clear(&trace->task_tracks);
}

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Trace, trace_clear)

static bool write_perfetto(const Export *export, GError **error)
{
    g_auto(Trace) trace;
    trace_init(&trace, export->filter, export->stream);
    return trace_add_probes(&trace, error) && trace_add_pipelines(&trace, error) &&
           trace_add_samples(&trace, error) && trace_add_events(&trace, error) &&
           trace_add_memory(&trace, error) && trace_add_readings(&trace, error) &&
           trace_add_schedule(&trace, error);
}

const Format format_perfetto = {.name = "perfetto",
                                .extensions = {".pftrace", ".perfetto-trace", ".perfetto"},
                                .is_binary = true,
                                .write_events = write_perfetto};
