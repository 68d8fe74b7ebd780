#include "agent/pipeline_figures.h"

#include "agent/log.h"

/* Series last for ever, and a program may number its elements without end. */
#define MAX_PATHS 4096
#define MAX_PATH_BYTES 512

enum {
    BUFFERS,
    OWN_TIME,
    QUEUE_FULL,
    QUEUE_DROPS,
    FRAMES,
    LATENCY
};

static const Metric metrics[] = {
    [BUFFERS] = {"pipeline.buffers", "/s", METRIC_RATE, 0},
    [OWN_TIME] = {"pipeline.own_time", "ms", METRIC_RATIO, -6},   /* ns, over buffers */
    [QUEUE_FULL] = {"pipeline.queue_full", "%", METRIC_RATIO, 2}, /* ns, over ns */
    [QUEUE_DROPS] = {"pipeline.queue_drops", "/s", METRIC_RATE, 0},
    [FRAMES] = {"pipeline.frames", "/s", METRIC_RATE, 0},
    [LATENCY] = {"pipeline.latency", "ms", METRIC_RATIO, -6},
};

/* Amounts come from the target, so they are summed where they cannot overflow. */
typedef struct {
    double amount;
    double base;
} Share;

typedef enum {
    SUM_CALLS,    /* own time in them, over their buffers */
    SUM_WORK,     /* time before its own thread's outputs, over their buffers */
    SUM_FULL,     /* time, over all time */
    SUM_LATENCY,  /* over the pushes whose origin is known */
    SUM_ARRIVALS, /* these two have no base */
    SUM_DROPS,
    SUM_COUNT,
} SumKind;

typedef struct {
    int32_t pid;
    ElementKind kind;
    bool is_hidden;
    bool has_worked;
    bool has_levels;
    int64_t end_ns;
    char *path;
    char *factory;
    WorkCounts habits; /* since it began */
    double carried_ns; /* work before its pulls, which goes to its next push */
    Share lately[SUM_COUNT];
    Share later[SUM_COUNT]; /* of what ended after the window */
} Stage;

typedef struct {
    uint32_t from_id;
    uint32_t to_id;
} Ends;

struct PipelineFigures {
    GHashTable *stages; /* by id */
    GHashTable *links;  /* Ends, by id */
    GHashTable *paths;  /* a set of those that have series */
    int64_t end_ns;     /* of the window */
    Trouble crowding;
};

static void free_stage(void *data)
{
    Stage *stage = data;
    g_free(stage->path);
    g_free(stage->factory);
    g_free(stage);
}

PipelineFigures *pipeline_figures_new(void)
{
    PipelineFigures *figures = g_new(PipelineFigures, 1);
    *figures =
        (PipelineFigures){.end_ns = INT64_MAX,
                          .stages = g_hash_table_new_full(NULL, NULL, NULL, free_stage),
                          .links = g_hash_table_new_full(NULL, NULL, NULL, g_free),
                          .paths = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL)};
    return figures;
}

void pipeline_figures_free(PipelineFigures *figures)
{
    g_hash_table_unref(figures->stages);
    g_hash_table_unref(figures->links);
    g_hash_table_unref(figures->paths);
    trouble_end(&figures->crowding, NULL);
    g_free(figures);
}

static Stage *stage_of(const PipelineFigures *figures, int64_t id)
{
    return g_hash_table_lookup(figures->stages, GUINT_TO_POINTER(id));
}

static void describe(PipelineFigures *figures, const Element *element)
{
    Stage *stage = stage_of(figures, element->id);
    if (!stage) {
        stage = g_new(Stage, 1);
        *stage = (Stage){.pid = element->pid,
                         .kind = element->kind,
                         .is_hidden = element->flags & ELEMENT_HIDDEN,
                         .factory = g_strdup_printf("%.*s", MAX_PATH_BYTES, element->factory)};
        g_hash_table_insert(figures->stages, GUINT_TO_POINTER(element->id), stage);
    }
    g_free(stage->path);
    stage->path = g_strdup_printf("%.*s", MAX_PATH_BYTES, element->path);
    stage->end_ns = element->end_ns;
}

void pipeline_figures_part(PipelineFigures *figures, const PipelinePart *part)
{
    if (part->kind == PART_ELEMENT && part->element.kind != ELEMENT_BIN) {
        describe(figures, &part->element);
    } else if (part->kind == PART_LINK) {
        Ends *ends = g_new(Ends, 1);
        *ends = (Ends){part->link.from_id, part->link.to_id};
        g_hash_table_insert(figures->links, GUINT_TO_POINTER(part->link.id), ends);
    }
}

void pipeline_figures_end_window_at(PipelineFigures *figures, int64_t end_ns)
{
    figures->end_ns = end_ns;
}

static void add(Stage *stage, bool is_later, SumKind kind, double amount, int64_t base)
{
    Share *share = is_later ? &stage->later[kind] : &stage->lately[kind];
    share->amount += amount;
    share->base += (double)base;
}

/* What an event drains is work without a buffer of its own. */
static void count_call(Stage *callee, bool is_later, const Push *push)
{
    if (push->flags & PUSH_UNFINISHED || !(push->count || push->flags & PUSH_DRAINED))
        return;
    add(callee, is_later, SUM_CALLS, (double)push->own_ns, push->count);
    callee->habits.pushed_inputs += push->count && !(push->flags & PUSH_PULLED);
}

static void count_work(Stage *caller, bool is_later, const Push *push)
{
    bool is_output = push_is_output(push, caller->kind);
    caller->habits.outputs += is_output;
    if (!(push->flags & PUSH_OUTERMOST))
        return;
    caller->carried_ns += (double)push->work_ns;
    if (!is_output)
        return;
    caller->habits.own_thread_outputs++;
    add(caller, is_later, SUM_WORK, caller->carried_ns, push->count);
    caller->carried_ns = 0;
}

static void count_push(const PipelineFigures *figures, const Push *push)
{
    const Ends *ends = g_hash_table_lookup(figures->links, GUINT_TO_POINTER(push->link_id));
    Stage *sender = ends ? stage_of(figures, ends->from_id) : NULL;
    Stage *receiver = ends ? stage_of(figures, ends->to_id) : NULL;
    if (!sender || !receiver)
        return;
    bool is_later = push->start_ns + push->duration_ns >= figures->end_ns;
    count_call(push->flags & PUSH_PULLED ? sender : receiver, is_later, push);
    count_work(push->flags & PUSH_PULLED ? receiver : sender, is_later, push);
    add(receiver, is_later, SUM_ARRIVALS, (double)push->count, 0);
    int64_t latency_ns = push_arrival_ns(push) - push->origin_ns;
    if (push->count && push->origin_ns && latency_ns >= 0)
        add(receiver, is_later, SUM_LATENCY, (double)latency_ns, 1);
}

static void count_level(const PipelineFigures *figures, const QueueLevel *level)
{
    Stage *queue = stage_of(figures, level->element_id);
    if (!queue)
        return;
    bool is_later = level->start_ns + level->duration_ns >= figures->end_ns;
    queue->has_levels = true;
    add(queue, is_later, SUM_FULL, level->is_full ? (double)level->duration_ns : 0,
        level->duration_ns);
    add(queue, is_later, SUM_DROPS, (double)level->dropped, 0);
}

void pipeline_figures_rows(PipelineFigures *figures, RowsKind kind, const void *rows, size_t count)
{
    for (size_t i = 0; kind == ROWS_PUSHES && i < count; i++)
        count_push(figures, (const Push *)rows + i);
    for (size_t i = 0; kind == ROWS_QUEUE_LEVELS && i < count; i++)
        count_level(figures, (const QueueLevel *)rows + i);
}

typedef struct {
    PipelineFigures *figures;
    Digest *digest;
    TaskOfProcess task_of;
    void *data;
} Flush;

static void add_reading(Digest *digest, const DigestTask *task, const Stage *stage, int metric,
                        Share share)
{
    if (metrics[metric].kind == METRIC_RATIO && share.base <= 0)
        return;
    const MetricSeries *series = series_intern(
        &(MetricSeries){metrics[metric], {SUBJECT_PROCESS, stage->path, stage->factory}, -1});
    DigestReading reading = {
        digest->start_ns, digest->end_ns - digest->start_ns,  task,
        series,           (int64_t)MIN(share.amount, 0x1p60), (int64_t)MIN(share.base, 0x1p60)};
    if (series && reading.duration_ns > 0)
        digest_add_reading(digest, &reading);
}

static void add_readings(Digest *digest, const DigestTask *task, const Stage *stage)
{
    bool has_thread = element_manner(stage->kind, &stage->habits) == WORKS_ON_THREAD;
    Share own = stage->lately[has_thread ? SUM_WORK : SUM_CALLS];
    add_reading(digest, task, stage, BUFFERS, (Share){own.base, 0});
    add_reading(digest, task, stage, OWN_TIME, own);
    if (stage->has_levels) {
        add_reading(digest, task, stage, QUEUE_FULL, stage->lately[SUM_FULL]);
        add_reading(digest, task, stage, QUEUE_DROPS, stage->lately[SUM_DROPS]);
    }
    if (stage->kind == ELEMENT_SINK) {
        add_reading(digest, task, stage, FRAMES, stage->lately[SUM_ARRIVALS]);
        add_reading(digest, task, stage, LATENCY, stage->lately[SUM_LATENCY]);
    }
}

static bool has_room_for(PipelineFigures *figures, const Stage *stage)
{
    g_autofree char *key = g_strconcat(stage->factory, " ", stage->path, NULL);
    if (g_hash_table_contains(figures->paths, key))
        return true;
    if (g_hash_table_size(figures->paths) < MAX_PATHS)
        return g_hash_table_add(figures->paths, g_steal_pointer(&key));
    trouble_report(&figures->crowding,
                   "pipelines have had 4,096 different elements' paths, so new ones get no "
                   "figures. Give the elements lasting names, and restart the agent.");
    return false;
}

/* An element that has carried buffers goes on having readings, so that a stall shows as 0. */
static gboolean flush_stage(G_GNUC_UNUSED void *id, void *value, void *data)
{
    Stage *stage = value;
    const Flush *flush = data;
    for (size_t i = 0; flush->figures->end_ns == INT64_MAX && i < SUM_COUNT; i++) {
        add(stage, false, i, stage->later[i].amount, (int64_t)MIN(stage->later[i].base, 0x1p60));
        stage->later[i] = (Share){0};
    }
    stage->has_worked |= stage->lately[SUM_CALLS].base > 0 || stage->lately[SUM_WORK].base > 0;
    const DigestTask *task = stage->has_worked && !stage->is_hidden
                                 ? flush->task_of(flush->data, flush->digest, stage->pid)
                                 : NULL;
    if (task && has_room_for(flush->figures, stage))
        add_readings(flush->digest, task, stage);
    memcpy(stage->lately, stage->later, sizeof stage->later);
    memset(stage->later, 0, sizeof stage->later);
    return stage->end_ns && stage->end_ns < flush->figures->end_ns;
}

static gboolean is_loose(G_GNUC_UNUSED void *id, void *value, void *figures)
{
    const Ends *ends = value;
    return !stage_of(figures, ends->from_id) || !stage_of(figures, ends->to_id);
}

void pipeline_figures_flush(PipelineFigures *figures, Digest *digest, TaskOfProcess task_of,
                            void *data)
{
    g_hash_table_foreach_remove(figures->stages, flush_stage,
                                &(Flush){figures, digest, task_of, data});
    g_hash_table_foreach_remove(figures->links, is_loose, figures);
}
