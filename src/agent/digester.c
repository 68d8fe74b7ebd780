#include "agent/digester.h"

#include "agent/intake.h"
#include "agent/levels.h"
#include "base/lock.h"
#include "base/units.h"
#include "history/rows.h"

/* Events that take longer than this to arrive go into the window after their own. */
#define MAX_LAG_NS NS_PER_S
#define LEAST_CLOCK_STEP_NS (50 * NS_PER_MS)
#define KEEP_ENDED_NS (5 * NS_PER_S) /* for a task's last events */

struct Digester {
    Destination destination;
    Intake *intake;
    Namer *namer;
    Levels *levels;
    int64_t wall_offset_ns; /* the wall clock less the monotonic one */
    int64_t start_ns;       /* of the window */
    int64_t stopped_ns;
    GHashTable *tasks; /* of the digest being made, by thread id */
};

static void stop(Destination *destination, int64_t end_ns)
{
    ((Digester *)destination)->stopped_ns = end_ns;
}

static int64_t read_wall_offset_ns(void)
{
    int64_t before_ns, wall_ns, after_ns;
    do {
        before_ns = clock_now_ns();
        wall_ns = clock_read_ns(CLOCK_REALTIME);
        after_ns = clock_now_ns();
    } while (after_ns - before_ns > LEAST_CLOCK_STEP_NS / 10);
    return wall_ns - after_ns;
}

/* Slewing moves both clocks alike, so only a step or a suspension changes the offset. */
static void follow_wall_clock(Digester *digester)
{
    int64_t step_ns = read_wall_offset_ns() - digester->wall_offset_ns;
    if (ABS(step_ns) < LEAST_CLOCK_STEP_NS)
        return;
    digester->wall_offset_ns += step_ns;
    sink_warn(&digester->intake->sink,
              "the wall clock was stepped %s by %s. What was stored before keeps its old times.",
              step_ns > 0 ? "forward" : "back", units_duration(ABS(step_ns)).text);
}

static int64_t next_end_ns(const Digester *digester)
{
    int64_t now_ns = clock_now_ns(), interval_ns = digester->intake->settings->flush_interval_ns;
    return now_ns + interval_ns - (now_ns + digester->wall_offset_ns) % interval_ns;
}

Digester *digester_new(AgentSettings *settings)
{
    Digester *digester = g_new(Digester, 1);
    *digester = (Digester){.levels = levels_new(),
                           .wall_offset_ns = read_wall_offset_ns(),
                           .tasks = g_hash_table_new(NULL, NULL)};
    digester->intake = intake_new(settings);
    digester->destination = (Destination){.sink = &digester->intake->sink, .stop = stop};
    digester->namer = namer_new(&digester->intake->sink);
    return digester;
}

void digester_free(Digester *digester)
{
    namer_free(digester->namer);
    levels_free(digester->levels);
    intake_free(digester->intake);
    g_hash_table_unref(digester->tasks);
    g_free(digester);
}

Destination *digester_destination(Digester *digester)
{
    return &digester->destination;
}

void digester_begin(Digester *digester)
{
    digester->start_ns = clock_now_ns();
    sums_free(intake_turn(digester->intake, next_end_ns(digester)));
    LOCK_FOR_SCOPE(&digester->intake->lock);
    pipeline_figures_end_window_at(digester->intake->pipelines, digester->intake->end_ns);
}

int64_t digester_due_ns(const Digester *digester)
{
    const Intake *intake = digester->intake;
    return intake->end_ns + MIN(intake->settings->flush_interval_ns / 2, MAX_LAG_NS);
}

void digester_economise(Digester *digester)
{
    namer_economise(digester->namer);
}

static const DigestTask *find_task(void *data, Digest *digest, uint32_t thread_id)
{
    Digester *digester = data;
    const DigestTask *task = g_hash_table_lookup(digester->tasks, GUINT_TO_POINTER(thread_id));
    if (task)
        return task;
    LOCK_FOR_SCOPE(&digester->intake->lock);
    task = cast_task(digester->intake->cast, digest, thread_id);
    g_hash_table_insert(digester->tasks, GUINT_TO_POINTER(thread_id), (void *)task);
    return task;
}

/* Time is never dropped for want of a name. */
static const DigestTask *task_or_stranger(Digester *digester, Digest *digest, uint32_t thread_id)
{
    return find_task(digester, digest, thread_id)
               ?: digest_task(digest, &(DigestTask){digester->intake->settings->host,
                                                    .process = "[unknown]"});
}

static void prepare_stacks(Digester *digester, const Sums *sums)
{
    GHashTableIter iterator;
    g_hash_table_iter_init(&iterator, sums->stacks);
    for (const StackSum *sum; g_hash_table_iter_next(&iterator, (void **)&sum, NULL);) {
        if (profile_type_is_level(sum->type))
            levels_apply(digester->levels, sum);
        else
            namer_want(digester->namer, &sum->stack);
    }
}

static void add_samples(Digester *digester, Digest *digest, const Sums *sums)
{
    GHashTableIter iterator;
    g_hash_table_iter_init(&iterator, sums->stacks);
    for (const StackSum *sum; g_hash_table_iter_next(&iterator, (void **)&sum, NULL);) {
        if (profile_type_is_level(sum->type))
            continue;
        digest_add_sample(digest,
                          &(DigestSample){digest->start_ns, digest->end_ns - digest->start_ns,
                                          task_or_stranger(digester, digest, sum->thread_id),
                                          namer_convert(digester->namer, digest, &sum->stack),
                                          sum->type, sum->unit, sum->count, sum->value});
    }
}

static void add_spans(Digester *digester, Digest *digest, const Sums *sums)
{
    GHashTableIter iterator;
    g_hash_table_iter_init(&iterator, sums->spans);
    for (const SpanSum *sum; g_hash_table_iter_next(&iterator, (void **)&sum, NULL);) {
        const DigestTask *task = task_or_stranger(digester, digest, sum->thread_id);
        bool is_lone = sum->late_start_ns && sum->count == 1;
        LOCK_FOR_SCOPE(&digester->intake->lock);
        const Probe *probe = cast_probe(digester->intake->cast, sum->probe_id);
        digest_add_spans(digest,
                         &(DigestSpans){is_lone ? sum->late_start_ns + digester->wall_offset_ns
                                                : digest->start_ns,
                                        is_lone ? 0 : digest->end_ns - digest->start_ns, task,
                                        probe->name, probe->origin, sum->deadline_ns, sum->count,
                                        sum->total_ns, sum->self_ns, sum->max_ns});
    }
}

static void add_readings(Digester *digester, Digest *digest)
{
    Intake *intake = digester->intake;
    g_mutex_lock(&intake->lock);
    g_autoptr(GArray) readings = intake->readings;
    intake->readings = g_array_new(FALSE, FALSE, sizeof(Reading));
    g_mutex_unlock(&intake->lock);
    for (guint i = 0; i < readings->len; i++) {
        const Reading *reading = &g_array_index(readings, Reading, i);
        const DigestTask *task = find_task(digester, digest, reading->task.thread_id);
        if (task) {
            digest_add_reading(digest,
                               &(DigestReading){reading->start_ns + digester->wall_offset_ns,
                                                reading->duration_ns, task, reading->series,
                                                reading->amount, reading->base});
        }
    }
}

static const DigestTask *find_process(void *cast, Digest *digest, int32_t pid)
{
    return cast_process_task(cast, digest, pid);
}

static void add_pipelines(Digester *digester, Digest *digest)
{
    Intake *intake = digester->intake;
    LOCK_FOR_SCOPE(&intake->lock);
    if (digester->stopped_ns)
        pipeline_figures_end_window_at(intake->pipelines, INT64_MAX);
    pipeline_figures_flush(intake->pipelines, digest, find_process, intake->cast);
    pipeline_figures_end_window_at(intake->pipelines, intake->end_ns);
}

/* What a thread allocated is held back until memory's next report. */
static int64_t keep_ended_ns(const MemoryOptions *memory)
{
    bool is_on = memory->heap_interval_bytes || memory->records_gpu;
    return KEEP_ENDED_NS + (is_on ? memory->report_interval_ns + memory->sort_interval_ns : 0);
}

static void add_notes(Digester *digester, Digest *digest, int frequency_hz)
{
    Intake *intake = digester->intake;
    const char *host = intake->settings->host;
    digest_add_note(digest, &(DigestNote){digest->start_ns, digest->end_ns - digest->start_ns,
                                          NOTE_COVERED, host, .number = frequency_hz});
    LOCK_FOR_SCOPE(&intake->lock);
    remarks_report(intake->remarks, digest, host);
    cast_forget(intake->cast, digester->start_ns - keep_ended_ns(&intake->settings->memory));
}

/* For readers of this time, and not for the log. */
static void warn_of_forgotten_blocks(const Digester *digester, Digest *digest)
{
    digest_add_note(digest,
                    &(DigestNote){digest->start_ns, digest->end_ns - digest->start_ns, NOTE_WARNING,
                                  digester->intake->settings->host,
                                  .text = "recording stopped or restarted while memory was held, "
                                          "so memory in use after that counts only later blocks"});
}

Digest *digester_take(Digester *digester, int frequency_hz)
{
    Intake *intake = digester->intake;
    follow_wall_clock(digester);
    int64_t end_ns = digester->stopped_ns ?: intake->end_ns;
    Digest *digest = digest_new(digester->start_ns + digester->wall_offset_ns,
                                end_ns + digester->wall_offset_ns);
    g_autoptr(Sums) window = intake_turn(intake, next_end_ns(digester));
    g_autoptr(Sums) rest = digester->stopped_ns ? intake_turn(intake, end_ns) : sums_new();
    const Sums *parts[] = {window, rest};
    add_pipelines(digester, digest);

    for (size_t i = 0; i < G_N_ELEMENTS(parts); i++)
        prepare_stacks(digester, parts[i]);
    levels_want_names(digester->levels, digester->namer);
    namer_look_up(digester->namer);
    for (size_t i = 0; i < G_N_ELEMENTS(parts); i++) {
        add_samples(digester, digest, parts[i]);
        add_spans(digester, digest, parts[i]);
    }
    levels_report(digester->levels, digest, digester->namer, find_task, digester);
    namer_end_round(digester->namer);
    add_readings(digester, digest);
    add_notes(digester, digest, frequency_hz);

    remarks_log(intake->remarks, digest);
    if (digester->stopped_ns && levels_hold_any(digester->levels))
        warn_of_forgotten_blocks(digester, digest);
    g_hash_table_remove_all(digester->tasks);
    digester->start_ns = end_ns;
    return digest;
}
