/* The records' layouts are in <linux/perf_event.h>, under enum perf_event_type. */
#include "capture/perf/side_band.h"

#include <sys/sysmacros.h>
#include <unistd.h>

#include "base/clock.h"
#include "capture/perf/events.h"

typedef struct {
    Source source;
    Capture *capture;
    PerfEvents *events;
    LossCounter lost;
} SideBand;

typedef struct {
    Event event;
    struct perf_event_header header;
    uint8_t body[]; /* without the time, which ends every record */
} RecordEvent;

typedef struct {
    Event event;
    int32_t pid;
} AdoptionEvent;

static void apply_mapping(Tasks *tasks, const TaskKey *key, Cursor *body)
{
    MappedRegion region = {.start = cursor_u64(body)};
    region.end = region.start + cursor_u64(body);
    region.offset = cursor_u64(body);
    uint32_t major = cursor_u32(body), minor = cursor_u32(body);
    region.device = makedev(major, minor);
    region.inode = cursor_u64(body);
    cursor_take(body, 16); /* generation, protection and flags */
    region.path = cursor_string(body);
    if (!body->failed)
        tasks_mapped(tasks, key, &region);
}

static void apply_record(void *owner, const Event *event)
{
    Tasks *tasks = ((SideBand *)owner)->capture->tasks;
    const RecordEvent *record = (const RecordEvent *)event;
    Cursor body = cursor_over(record->body, event->size_bytes - sizeof *record);
    TaskKey key = {.pid = (int32_t)cursor_u32(&body), .time_ns = event->time_ns};
    TaskKey parent = key;
    if (record->header.type == PERF_RECORD_FORK || record->header.type == PERF_RECORD_EXIT) {
        parent.pid = (int32_t)cursor_u32(&body);
        key.tid = (int32_t)cursor_u32(&body);
        parent.tid = (int32_t)cursor_u32(&body);
    } else {
        key.tid = (int32_t)cursor_u32(&body);
    }
    if (key.pid <= 0) /* a cgroup may hold tasks that our PID namespace cannot see */
        return;

    if (record->header.type == PERF_RECORD_MMAP2)
        apply_mapping(tasks, &key, &body);
    else if (record->header.type == PERF_RECORD_EXIT)
        tasks_exited(tasks, &key);
    else if (record->header.type == PERF_RECORD_FORK && parent.pid > 0)
        tasks_forked(tasks, &parent, &key);
    else if (record->header.type == PERF_RECORD_COMM &&
             record->header.misc & PERF_RECORD_MISC_COMM_EXEC)
        tasks_executed(tasks, &key, cursor_string(&body));
    else if (record->header.type == PERF_RECORD_COMM)
        tasks_renamed(tasks, &key, cursor_string(&body));
}

static void apply_loss(void *owner, const Event *event)
{
    Capture *capture = ((SideBand *)owner)->capture;
    capture->sink->warning(capture->sink,
                           "records of new processes and mappings were lost, so some "
                           "stacks near that time may be truncated or misnamed");
    tasks_resynchronise(capture->tasks, event->time_ns);
    if (capture->target->roster)
        roster_hint(capture->target->roster, ROSTER_EVERYONE);
}

static void apply_adoption(void *owner, const Event *event)
{
    Capture *capture = ((SideBand *)owner)->capture;
    int32_t pid = ((const AdoptionEvent *)event)->pid;
    if (capture->target->kind == TARGET_COMMAND)
        tasks_hold(capture->tasks, pid, event->time_ns);
    else
        tasks_adopt(capture->tasks, pid, event->time_ns);
}

static void post_adoptions(SideBand *side_band, const GArray *pids)
{
    int64_t now_ns = clock_now_ns();
    Roster *roster = side_band->capture->target->roster;
    for (guint i = 0; roster && i < pids->len; i++)
        roster_hint(roster, g_array_index(pids, int32_t, i));
    for (guint i = 0; !roster && i < pids->len; i++) {
        AdoptionEvent *adoption = g_new(AdoptionEvent, 1);
        *adoption = (AdoptionEvent){{now_ns, sizeof *adoption, apply_adoption, side_band},
                                    g_array_index(pids, int32_t, i)};
        sequencer_post(side_band->capture->sequencer, &adoption->event);
    }
}

/* Tells the roster of what may change a verdict, and returns whether the registry needs the record.
 * Of one that joins later, all is read from /proc. One that has just left may have done so because
 * of this very exit or exec. */
static bool consult_roster(const Capture *capture, const struct perf_event_header *header,
                           Cursor fields)
{
    Roster *roster = capture->target->roster;
    int32_t pid = (int32_t)cursor_u32(&fields), other = (int32_t)cursor_u32(&fields);
    if (pid <= 0)
        return false;
    g_autoptr(Member) member = roster_find(roster, pid);
    bool is_exec = header->type == PERF_RECORD_COMM && header->misc & PERF_RECORD_MISC_COMM_EXEC;
    if (is_exec)
        roster_put(roster, pid, NULL);
    if (header->type == PERF_RECORD_FORK ? pid != other
                                         : header->type == PERF_RECORD_COMM && pid == other)
        roster_hint(roster, pid);
    if (member && header->type == PERF_RECORD_FORK && pid == other)
        tasks_expect_thread(capture->tasks, pid, (int32_t)cursor_u32(&fields));
    return member || is_exec || header->type == PERF_RECORD_EXIT;
}

static void post_record(void *data, const struct perf_event_header *header, Cursor body)
{
    SideBand *side_band = data;
    Cursor fields = cursor_slice(&body, body.size - sizeof(uint64_t));
    int64_t time_ns = (int64_t)cursor_u64(&body);
    if (body.failed)
        return;
    if (header->type == PERF_RECORD_LOST) {
        side_band->lost.count += perf_ring_lost_count(fields);
        return;
    }
    if (side_band->capture->target->roster && !consult_roster(side_band->capture, header, fields))
        return;
    /* These are kept even past the sequencer's limit: samples are dropped long before them. */
    size_t size = sizeof(RecordEvent) + fields.size;
    RecordEvent *record = g_malloc(size);
    *record = (RecordEvent){{time_ns, size, apply_record, side_band}, *header};
    cursor_copy(&fields, record->body, fields.size);
    sequencer_post(side_band->capture->sequencer, &record->event);
}

static bool start(Source *source, GError **error)
{
    SideBand *side_band = (SideBand *)source;
    side_band->lost = (LossCounter){"mappings", clock_now_ns(), 0};
    if (!perf_events_control(side_band->events, PERF_EVENT_IOC_ENABLE, 0, error))
        return false;
    /* /proc is read after this, so no change falls between it and the records. */
    g_autoptr(GArray) pids = target_list_processes(side_band->capture->target);
    post_adoptions(side_band, pids);
    return true;
}

static void drain(Source *source)
{
    SideBand *side_band = (SideBand *)source;
    perf_events_drain(side_band->events, post_record, side_band);
    int64_t now_ns = clock_now_ns();
    if (side_band->lost.count) {
        Event *loss = g_new(Event, 1);
        *loss = (Event){now_ns, sizeof *loss, apply_loss, side_band};
        sequencer_post(side_band->capture->sequencer, loss);
    }
    capture_count_losses(side_band->capture, &side_band->lost, now_ns);

    g_autoptr(GArray) newcomers = perf_events_follow_newcomers(side_band->events);
    if (newcomers)
        post_adoptions(side_band, newcomers);
}

static void stop(Source *source)
{
    perf_events_control(((SideBand *)source)->events, PERF_EVENT_IOC_DISABLE, 0, NULL);
}

static void free_source(Source *source)
{
    perf_events_free(((SideBand *)source)->events);
    g_free(source);
}

Source *side_band_new(Capture *capture, GError **error)
{
    PerfOptions options = {
        .attributes =
            {
                .type = PERF_TYPE_SOFTWARE,
                .config = PERF_COUNT_SW_DUMMY,
                .exclude_kernel = 1,
                .mmap = 1,
                .mmap2 = 1,
                .comm = 1,
                .comm_exec = 1,
                .task = 1,
                .sample_id_all = 1,
                .sample_type = PERF_SAMPLE_TIME,
                /* At once: a short process's files must be opened while it lives, and the kernel's
                 * copy of a replaced mapping withdrawn. A member's files are found in /proc, so
                 * there only perf is in a hurry, to attach to new threads. */
                .wakeup_watermark = !capture->target->roster || !capture->bpf,
            },
        /* Others may lock 516 KB a CPU in all, and samples need most of that. */
        .ring_bytes = geteuid() != 0            ? 128 << 10
                      : capture->target->roster ? 256 << 10
                                                : 512 << 10,
        .least_ring_bytes = 64 << 10,
    };
    PerfEvents *events = perf_events_open(capture, &options, error);
    if (!events)
        return NULL;
    SideBand *side_band = g_new(SideBand, 1);
    *side_band = (SideBand){{start, drain, stop, free_source}, capture, events, {0}};
    return &side_band->source;
}
