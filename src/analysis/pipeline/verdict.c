/* Finds what limits each pipeline. Elements that share a thread take turns, so the limit is a
 * thread that is always busy, and the bottleneck is the element that takes most of it. */
#include "analysis/pipeline/steps.h"

#define SATURATED_SHARE 0.85
#define ALWAYS_BUSY_SHARE 0.95
#define MOSTLY 0.5
#define NOTABLE_SHARE 0.25 /* of the busiest thread's time */
#define HELD_UP_SHARE 0.3  /* of a sender's time */
#define BACKLOG_RATIO 1.1  /* of what goes in to what comes out */
#define OVERRUN_RATIO 1.1  /* of a frame's interval */

typedef struct {
    Verdict verdict;
    const Crossing *slowest_start; /* of the first links that have a nominal rate */
    const ThreadFigures *busiest;
    const ThreadFigures *lagging;   /* the busiest of those that are saturated and behind */
    const ElementFigures *heaviest; /* by its mean */
    const ElementFigures *uneven;
    bool has_nominal_rate;
} Case;

/* True if every input has to wait for it, or piles up inside it. */
static bool holds_up_inputs(const Analysis *analysis, const ElementFigures *figures)
{
    const GPtrArray *inputs = analysis->inputs[position_of(analysis, figures)];
    const GPtrArray *outputs = analysis->outputs[position_of(analysis, figures)];
    for (guint i = 0; inputs && i < inputs->len; i++) {
        const LinkFigures *input = inputs->pdata[i];
        bool piles_up = figures->manner == WORKS_ASYNCHRONOUSLY && outputs &&
                        figures->transit.p95_ns > 4 * figures->transit.min_ns &&
                        rate_fps(&input->rate) >
                            BACKLOG_RATIO * rate_fps(&((LinkFigures *)outputs->pdata[0])->rate);
        if (!piles_up && input->callee_ns < HELD_UP_SHARE * input->rate.buffers_ns)
            return false;
    }
    return true;
}

/* Between its pushes an element may be waiting for a camera, a batch's timeout, or a device that
 * has room for more. So only its CPU time counts, unless it holds up its inputs. */
static double working_share(const Analysis *analysis, const ElementFigures *figures)
{
    bool may_idle = figures->element->flags & ELEMENT_LIVE ||
                    (figures->habits.pushed_inputs && !holds_up_inputs(analysis, figures));
    return may_idle ? MAX(figures->work_cpu_share, 0) : 1;
}

static void measure_stages(const Analysis *analysis)
{
    Pipelines *pipelines = analysis->pipelines;
    guint count = analysis->recording->threads->len;
    g_autofree double *most_ns = g_new0(double, count);
    for (guint i = 0; i < analysis->by_thread->len; i++) {
        const Portion *portion = &g_array_index(analysis->by_thread, Portion, i);
        const ElementFigures *figures = portion->element;
        ThreadFigures *thread = &pipelines->all_threads[portion->position];
        double ns = portion->calls_ns +
                    (portion->work_ns ? portion->work_ns * working_share(analysis, figures) : 0);
        if (figures->element->kind == ELEMENT_QUEUE)
            continue;
        thread->busy_ns += ns;
        if (ns > most_ns[portion->position]) {
            most_ns[portion->position] = ns;
            thread->busiest = figures;
        }
    }
    for (guint i = 0; i < count; i++) {
        ThreadFigures *thread = &pipelines->all_threads[i];
        const Cycles *cycles = &analysis->cycles[i];
        double work_ns =
            thread->driver ? cycles->work_ns * working_share(analysis, thread->driver) : 0;
        thread->busy_share = share_of(cycles->calls_ns + work_ns, cycles->all_ns);
    }
}

/* The elements upstream or downstream of one, the nearest first, in a new array. */
static GPtrArray *reach(const Analysis *analysis, const ElementFigures *start, bool goes_down)
{
    GPtrArray *reached = g_ptr_array_new();
    g_autoptr(GHashTable) seen = g_hash_table_new(NULL, NULL);
    g_hash_table_add(seen, (void *)start);
    for (guint i = 0; i <= reached->len; i++) {
        const GPtrArray *links =
            (goes_down
                 ? analysis->outputs
                 : analysis->inputs)[position_of(analysis, i ? reached->pdata[i - 1] : start)];
        for (guint j = 0; links && j < links->len; j++) {
            const LinkFigures *link = links->pdata[j];
            ElementFigures *next = goes_down ? link->to : link->from;
            if (next && g_hash_table_add(seen, next))
                g_ptr_array_add(reached, next);
        }
    }
    return reached;
}

/* An element looks busy while it waits for one downstream, as a decoder does for a buffer of its
 * pool. So of two threads that never rest, the later one is the limit. */
static const ThreadFigures *last_busy_stage(const Analysis *analysis, const ThreadFigures *first,
                                            GHashTable *restless)
{
    const ThreadFigures *last = first;
    g_autoptr(GPtrArray) downstream = reach(analysis, first->busiest, true);
    g_ptr_array_insert(downstream, 0, (void *)first->busiest);
    for (guint i = 0; i < downstream->len; i++) {
        const ThreadFigures *stage = g_hash_table_lookup(restless, downstream->pdata[i]);
        if (stage && stage->busy_ns >= MOSTLY * first->busy_ns &&
            queue_empty_share(stage->driver) < MOSTLY)
            last = stage;
    }
    return last;
}

static const ElementFigures *nearest_queue(const Analysis *analysis, const ElementFigures *start,
                                           bool goes_down)
{
    g_autoptr(GPtrArray) reached = reach(analysis, start, goes_down);
    for (guint i = 0; i < reached->len; i++) {
        const ElementFigures *queue = reached->pdata[i];
        if ((goes_down ? queue_empty_share(queue) : queue_full_share(queue)) >= MOSTLY)
            return queue;
    }
    return NULL;
}

/* The live source whose stream is furthest behind where it starts; or NULL. One that sends packets
 * has no frame rate, so the first link that has one stands for it. */
static const ElementFigures *late_source(const Analysis *analysis, const Case *trial)
{
    const Crossing *first = trial->slowest_start;
    if (!first || !first->is_behind)
        return NULL;
    g_autoptr(GPtrArray) upstream = reach(analysis, first->link->from, false);
    g_ptr_array_insert(upstream, 0, first->link->from);
    for (guint i = 0; i < upstream->len; i++) {
        const ElementFigures *figures = upstream->pdata[i];
        if (figures->element->flags & ELEMENT_LIVE)
            return figures;
    }
    return NULL;
}

static void blame_stage(Verdict *verdict, const ThreadFigures *stage, bool is_behind)
{
    const ElementFigures *figures = stage->busiest;
    double cpu_share = element_cpu_share(figures);
    bool is_starved =
        figures->element->kind == ELEMENT_SOURCE && cpu_share != UNKNOWN && cpu_share < 0.1;
    verdict->stage = stage;
    verdict->bottleneck = figures;
    verdict->kind = !is_behind   ? VERDICT_FLAT_OUT
                    : is_starved ? VERDICT_STARVED
                                 : VERDICT_SLOW_ELEMENT;
}

/* Sound has no nominal rate, so only this shows that it is late: a filter never rests, and no sink
 * after it has time to wait. A sound card's sink looks busy while it plays, and so does a mixer of
 * one input that is held up. */
static bool limits_side_branch(const Analysis *analysis, const ThreadFigures *stage)
{
    ElementKind kind = stage->busiest->element->kind;
    if (stage->has_nominal_rate || stage->busy_share < ALWAYS_BUSY_SHARE || kind == ELEMENT_SINK ||
        kind == ELEMENT_SOURCE || kind == ELEMENT_AGGREGATOR)
        return false;
    g_autoptr(GPtrArray) downstream = reach(analysis, stage->busiest, true);
    for (guint i = 0; i < downstream->len; i++) {
        if (element_waits_for_clock(downstream->pdata[i]))
            return false;
    }
    return true;
}

static void judge(const Analysis *analysis, Case *trial, GHashTable *restless)
{
    Verdict *verdict = &trial->verdict;
    bool is_behind = verdict->slowest && verdict->slowest->is_behind;
    bool is_paced = verdict->is_live || verdict->waiting_sink;
    if (trial->lagging && trial->lagging->busy_ns >= NOTABLE_SHARE * trial->busiest->busy_ns)
        trial->busiest = trial->lagging;
    bool is_saturated = trial->busiest && trial->busiest->busy_share >= SATURATED_SHARE;
    bool may_be_behind = !trial->has_nominal_rate && !verdict->waiting_sink;
    if (!trial->busiest && trial->heaviest && (is_behind || trial->uneven)) {
        verdict->bottleneck = trial->heaviest;
        verdict->kind = VERDICT_SLOW_ELEMENT;
    } else if (trial->busiest &&
               (is_saturated ? is_behind || may_be_behind || !is_paced : !is_paced)) {
        blame_stage(verdict, last_busy_stage(analysis, trial->busiest, restless),
                    is_behind || is_paced);
    } else if (is_behind && (verdict->bottleneck = late_source(analysis, trial)) &&
               !trial->uneven) {
        verdict->kind = VERDICT_STARVED;
    } else if (trial->uneven) {
        verdict->bottleneck = trial->uneven;
        verdict->kind = VERDICT_UNEVEN;
    } else if (is_behind) {
        verdict->kind = VERDICT_UNEXPLAINED;
    } else if (trial->busiest && limits_side_branch(analysis, trial->busiest)) {
        blame_stage(verdict, trial->busiest, true);
        verdict->is_in_side_branch = true;
    }
    if (verdict->bottleneck && verdict->bottleneck->element->flags & ELEMENT_HIDDEN) {
        verdict->bottleneck = NULL;
        verdict->kind = is_behind ? VERDICT_UNEXPLAINED : VERDICT_KEEPS_UP;
    }
    if (verdict->bottleneck) {
        verdict->full_queue = nearest_queue(analysis, verdict->bottleneck, false);
        verdict->empty_queue = nearest_queue(analysis, verdict->bottleneck, true);
    }
}

static Case *case_of(GHashTable *cases, const ElementFigures *figures)
{
    Case *trial = g_hash_table_lookup(cases, figures->pipeline);
    if (!trial) {
        trial = g_new(Case, 1);
        *trial = (Case){.verdict.pipeline = figures->pipeline};
        g_hash_table_insert(cases, (void *)figures->pipeline, trial);
    }
    return trial;
}

static void hear_element(Case *trial, const ElementFigures *figures)
{
    if (element_waits_for_clock(figures))
        trial->verdict.waiting_sink = figures;
    trial->verdict.is_live |= figures->element->flags & ELEMENT_LIVE;
    if (figures->element->kind != ELEMENT_QUEUE &&
        (!trial->heaviest || figures->own.mean_ns > trial->heaviest->own.mean_ns))
        trial->heaviest = figures;
}

static void hear_crossing(Case *trial, const Crossing *crossing)
{
    if (crossing_is_slower(crossing, trial->verdict.slowest))
        trial->verdict.slowest = crossing;
    if (crossing->is_first && crossing_is_slower(crossing, trial->slowest_start))
        trial->slowest_start = crossing;
    trial->has_nominal_rate |= crossing->nominal_fps > 0;
    /* What a decoder takes in may not be whole frames, so either end of a link counts. */
    const ElementFigures *ends[] = {crossing->link->from, crossing->link->to};
    for (size_t i = 0; i < G_N_ELEMENTS(ends) && crossing->nominal_fps; i++) {
        const ElementFigures *figures = ends[i];
        if (figures && figures->manner == WORKS_IN_CALLS &&
            figures->element->kind != ELEMENT_QUEUE &&
            (double)MAX(figures->own.p95_ns, figures->own.mean_ns) >
                OVERRUN_RATIO * 1e9 / crossing->nominal_fps &&
            (!trial->uneven || figures->own.p95_ns > trial->uneven->own.p95_ns))
            trial->uneven = figures;
    }
}

static void hear_stage(Case *trial, const ThreadFigures *stage)
{
    if (!trial->busiest || stage->busy_ns > trial->busiest->busy_ns)
        trial->busiest = stage;
    if (stage->is_behind && stage->busy_share >= SATURATED_SHARE &&
        (!trial->lagging || stage->busy_ns > trial->lagging->busy_ns))
        trial->lagging = stage;
}

static int compare_verdicts(const void *a, const void *b)
{
    const Verdict *left = a, *right = b;
    if (left->kind != right->kind)
        return (int)right->kind - (int)left->kind;
    if (left->slowest && crossing_is_slower(left->slowest, right->slowest))
        return -1;
    if (right->slowest && crossing_is_slower(right->slowest, left->slowest))
        return 1;
    return (left->pipeline > right->pipeline) - (left->pipeline < right->pipeline);
}

void reach_verdicts(Analysis *analysis)
{
    Pipelines *pipelines = analysis->pipelines;
    g_autoptr(GHashTable) cases = g_hash_table_new_full(NULL, NULL, NULL, g_free);
    g_autoptr(GHashTable) restless = g_hash_table_new(NULL, NULL); /* stages, by their drivers */
    measure_stages(analysis);
    for (guint i = 0; i < analysis->recording->elements->len; i++) {
        const ElementFigures *figures = &pipelines->all_elements[i];
        if (figures->own.count)
            hear_element(case_of(cases, figures), figures);
    }
    for (guint i = 0; i < pipelines->crossings->len; i++) {
        const Crossing *crossing = &g_array_index(pipelines->crossings, Crossing, i);
        hear_crossing(case_of(cases, crossing->link->from), crossing);
    }
    for (guint i = 0; i < analysis->recording->threads->len; i++) {
        const ThreadFigures *stage = &pipelines->all_threads[i];
        if (!stage->driver || !stage->busiest)
            continue;
        hear_stage(case_of(cases, stage->driver), stage);
        if (stage->busy_share >= ALWAYS_BUSY_SHARE)
            g_hash_table_insert(restless, (void *)stage->driver, (void *)stage);
    }
    GHashTableIter iterator;
    g_hash_table_iter_init(&iterator, cases);
    for (void *trial; g_hash_table_iter_next(&iterator, NULL, &trial);) {
        judge(analysis, trial, restless);
        g_array_append_val(pipelines->verdicts, ((Case *)trial)->verdict);
    }
    g_array_sort(pipelines->verdicts, compare_verdicts);
}
