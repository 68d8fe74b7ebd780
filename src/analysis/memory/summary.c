#include "analysis/memory/summary.h"

#include "analysis/memory/places.h"
#include "analysis/memory/trend.h"
#include "base/clock.h"
#include "store/sorted_rows.h"

#define LEAST_GROWTH_BYTES (256 << 10)
#define LEAST_GROWTH_SAMPLES 8
#define LEAST_GROWTH_NS (200 * NS_PER_MS)

typedef struct {
    int64_t time_ns;
    int64_t change_bytes;
} Step;

typedef struct {
    MemoryPool *pool;
    GHashTable *by_text;  /* MemoryPlace */
    GHashTable *by_stack; /* likewise */
    int64_t start_bytes;
    GArray *steps;
} PoolWork;

/* One place's memory in one process. */
typedef struct {
    Trend trend;
    MemoryPlace *place;
    const PoolWork *work;
    const Process *process;
} Course;

/* Beside each Holding. */
typedef struct {
    PoolWork *work; /* NULL for one with nothing in the window */
    MemoryPlace *place;
    guint course;
    int64_t at_peak_bytes;
} Link;

typedef struct {
    MemorySummary *summary;
    Holdings *holdings;
    GHashTable *pools; /* PoolWork, by kind and device */
    GArray *courses;
    Link *links;
    guint link_count;
} Work;

const char *memory_pool_kind_name(MemoryPoolKind kind)
{
    return (const char *[]){"host", "gpu", "pinned"}[kind];
}

static void free_place(void *place)
{
    g_ptr_array_unref(((MemoryPlace *)place)->functions);
    g_free(place);
}

static void free_pool(void *data)
{
    g_autofree MemoryPool *pool = data;
    g_array_unref(pool->timeline);
    g_ptr_array_unref(pool->places);
}

static void free_pool_work(void *data)
{
    g_autofree PoolWork *work = data;
    g_hash_table_unref(work->by_text);
    g_hash_table_unref(work->by_stack);
    g_array_unref(work->steps);
}

static PoolWork *find_pool(Work *work, const Holding *holding)
{
    MemoryPoolKind kind = memory_kind_is_host(holding->kind)  ? POOL_HOST
                          : memory_kind_is_gpu(holding->kind) ? POOL_GPU
                                                              : POOL_PINNED;
    void *key = GINT_TO_POINTER(4 * holding->device + kind);
    PoolWork *found = g_hash_table_lookup(work->pools, key);
    if (found)
        return found;
    MemoryPool *pool = g_new(MemoryPool, 1);
    *pool =
        (MemoryPool){kind, holding->device, .timeline = g_array_new(FALSE, FALSE, sizeof(int64_t)),
                     .places = g_ptr_array_new_with_free_func(free_place)};
    g_ptr_array_add(work->summary->pools, pool);
    found = g_new(PoolWork, 1);
    *found = (PoolWork){pool, g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL),
                        g_hash_table_new(NULL, NULL), 0, g_array_new(FALSE, FALSE, sizeof(Step))};
    g_hash_table_insert(work->pools, key, found);
    return found;
}

static MemoryPlace *find_place(PoolWork *work, const Recording *recording, uint32_t stack_id)
{
    MemoryPlace *place = g_hash_table_lookup(work->by_stack, GUINT_TO_POINTER(stack_id));
    if (place)
        return place;
    g_autoptr(GPtrArray) functions = memory_place_functions(recording, stack_id);
    g_autofree char *text = memory_place_text(functions);
    place = g_hash_table_lookup(work->by_text, text);
    if (!place) {
        place = g_new(MemoryPlace, 1);
        *place = (MemoryPlace){.functions = g_steal_pointer(&functions)};
        g_ptr_array_add(work->pool->places, place);
        g_hash_table_insert(work->by_text, g_steal_pointer(&text), place);
    }
    g_hash_table_insert(work->by_stack, GUINT_TO_POINTER(stack_id), place);
    return place;
}

static void add_totals(MemoryTotals *totals, const Holding *holding)
{
    memory_amount_add(&totals->allocated, holding->allocated, 1);
    memory_amount_add(&totals->in_use, holding->in_use, 1);
    memory_amount_add(&totals->failed, holding->failed, 1);
    memory_amount_add(&totals->evicted, holding->evicted, 1);
}

static guint find_course(Work *work, PairTable *positions, const Link *link, const Holding *holding)
{
    const MemorySummary *summary = work->summary;
    const Process *process = recording_process(summary->recording, holding->thread->process_id);
    uint32_t *position = pair_table_claim(positions, process->id, (uintptr_t)link->place);
    if (!*position) {
        Course course = {{MAX(process->start_ns, summary->from_ns),
                          MIN(process->end_ns ?: INT64_MAX, summary->to_ns),
                          {0}},
                         link->place,
                         link->work,
                         process};
        *position = g_array_append_val(work->courses, course)->len;
    }
    return *position - 1;
}

static void link_holdings(Work *work)
{
    g_auto(PairTable) positions = {0};
    for (guint i = 0; i < work->holdings->holdings->len; i++) {
        const Holding *holding = holdings_at(work->holdings, i);
        if (!holding->at_start.bytes && !holding->allocated.count && !holding->failed.count &&
            !holding->grown.bytes)
            continue;
        Link *link = &work->links[i];
        link->work = find_pool(work, holding);
        link->place = find_place(link->work, work->summary->recording, holding->stack_id);
        link->course = find_course(work, &positions, link, holding);
        link->at_peak_bytes = holding->at_start.bytes;
        link->work->start_bytes += holding->at_start.bytes;
        add_totals(&link->place->totals, holding);
        add_totals(&link->work->pool->totals, holding);
        if (holding->kind == MEMORY_MAPPED || holding->kind == MEMORY_MANAGED)
            link->work->pool->special_bytes += holding->allocated.bytes;
    }
}

static Link *link_of(const Work *work, const HoldingStep *step)
{
    return work->links[step->position].work ? &work->links[step->position] : NULL;
}

static void collect_step(void *data, const HoldingStep *step)
{
    Work *work = data;
    const Link *link = link_of(work, step);
    if (!link)
        return;
    g_array_append_vals(link->work->steps, &(Step){step->time_ns, step->change_bytes}, 1);
    if (step->action != MEMORY_EXITED)
        trend_add(&g_array_index(work->courses, Course, link->course).trend, step->time_ns,
                  step->change_bytes);
}

/* Steps of equal time happened together, so only the level after the last of them was ever held. */
static void follow_level(PoolWork *work, const MemorySummary *summary, guint part_count)
{
    MemoryPool *pool = work->pool;
    rows_sort(work->steps, rows_compare_times);
    const Step *step = (const Step *)work->steps->data, *end = step + work->steps->len;
    int64_t level_bytes = pool->totals.at_peak_bytes = work->start_bytes;
    pool->peak_ns = summary->from_ns - 1;
    double part_ns = (double)(summary->to_ns - summary->from_ns) / part_count;
    for (guint part = 1; part <= part_count; part++) {
        int64_t most_bytes = level_bytes;
        int64_t end_ns =
            part < part_count ? summary->from_ns + (int64_t)(part * part_ns) : INT64_MAX;
        for (; step < end && step->time_ns < end_ns; step++) {
            level_bytes += step->change_bytes;
            if (step + 1 < end && step[1].time_ns == step->time_ns)
                continue;
            most_bytes = MAX(most_bytes, level_bytes);
            pool->peak_ns =
                level_bytes > pool->totals.at_peak_bytes ? step->time_ns : pool->peak_ns;
            pool->totals.at_peak_bytes = MAX(pool->totals.at_peak_bytes, level_bytes);
        }
        g_array_append_val(pool->timeline, most_bytes);
    }
    g_array_set_size(work->steps, 0);
}

static void add_step_before_peak(void *work, const HoldingStep *step)
{
    Link *link = link_of(work, step);
    if (link && step->time_ns <= link->work->pool->peak_ns)
        link->at_peak_bytes += step->change_bytes;
}

static void share_out_peaks(const Work *work)
{
    g_autoptr(GHashTable) leaders = g_hash_table_new(NULL, NULL); /* a Link by MemoryPlace */
    for (guint i = 0; i < work->link_count; i++) {
        const Link *link = &work->links[i];
        if (!link->work)
            continue;
        link->place->totals.at_peak_bytes += link->at_peak_bytes;
        const Link *leader = g_hash_table_lookup(leaders, link->place);
        const Holding *holding = holdings_at(work->holdings, i);
        if (!leader || link->at_peak_bytes > leader->at_peak_bytes ||
            (link->at_peak_bytes == leader->at_peak_bytes &&
             holding->allocated.bytes >
                 holdings_at(work->holdings, leader - work->links)->allocated.bytes)) {
            g_hash_table_insert(leaders, link->place, (Link *)link);
            link->place->stack_id = holding->stack_id;
        }
    }
}

/* A short process that frees nothing, such as a compiler, is no leak. An interpreter frees even
 * what has leaked as it shuts down. */
static void judge_growth(const MemorySummary *summary, Course *course)
{
    const Recording *recording = summary->recording;
    int64_t *last_bytes = &course->trend.changes_bytes[TREND_PARTS - 1];
    if (*last_bytes < 0 && course->process->end_ns == course->trend.to_ns &&
        stack_has_script_frames(recording, recording_stack(recording, course->place->stack_id)))
        *last_bytes = 0;
    int64_t growth_bytes = trend_steady_growth_bytes(&course->trend);
    int64_t duration_ns = course->trend.to_ns - course->trend.from_ns;
    int64_t noise_bytes = course->work->pool->kind == POOL_HOST
                              ? LEAST_GROWTH_SAMPLES * summary->heap_interval_bytes
                              : 0;
    if (growth_bytes < MAX(LEAST_GROWTH_BYTES, noise_bytes) ||
        growth_bytes <= course->place->growth_bytes ||
        duration_ns < MAX(LEAST_GROWTH_NS, (summary->to_ns - summary->from_ns) / 4))
        return;
    course->place->growth_bytes = growth_bytes;
    course->place->growth_ns = duration_ns;
    course->place->growing_process = course->process;
}

static int compare_places(const void *a, const void *b)
{
    const MemoryTotals *left = &(*(MemoryPlace *const *)a)->totals;
    const MemoryTotals *right = &(*(MemoryPlace *const *)b)->totals;
    return rows_compare_times(&right->at_peak_bytes, &left->at_peak_bytes)
               ?: rows_compare_times(&right->allocated.bytes, &left->allocated.bytes);
}

static int compare_pools(const void *a, const void *b)
{
    const MemoryPool *left = *(MemoryPool *const *)a, *right = *(MemoryPool *const *)b;
    return (int)left->kind - (int)right->kind ?: left->device - right->device;
}

static bool fill(Work *work, guint part_count, GError **error)
{
    MemorySummary *summary = work->summary;
    link_holdings(work);
    if (!holdings_replay(work->holdings, collect_step, work, error))
        return false;
    GHashTableIter iterator;
    g_hash_table_iter_init(&iterator, work->pools);
    for (void *pool; g_hash_table_iter_next(&iterator, NULL, &pool);)
        follow_level(pool, summary, part_count);
    if (!holdings_replay(work->holdings, add_step_before_peak, work, error))
        return false;
    share_out_peaks(work);
    for (guint i = 0; i < work->courses->len; i++)
        judge_growth(summary, &g_array_index(work->courses, Course, i));
    for (guint i = 0; i < summary->pools->len; i++) {
        MemoryPool *pool = summary->pools->pdata[i];
        pool->peak_ns = MAX(pool->peak_ns, summary->from_ns);
        g_ptr_array_sort(pool->places, compare_places);
    }
    g_ptr_array_sort(summary->pools, compare_pools);
    return true;
}

bool memory_summarise(const Filter *filter, guint part_count, MemorySummary **result,
                      GError **error)
{
    *result = NULL;
    const Recording *recording = filter->recording;
    g_autoptr(Holdings) holdings = holdings_load(filter, error);
    if (!holdings || !holdings->holdings->len)
        return holdings;
    const char *interval = recording_property(recording, "heap_interval_bytes");
    g_autoptr(MemorySummary) summary = g_new(MemorySummary, 1);
    *summary = (MemorySummary){recording, MAX(filter->from_ns, recording->start_ns),
                               MIN(filter->to_ns, recording->end_ns),
                               interval ? (uint32_t)g_ascii_strtoull(interval, NULL, 10) : 0,
                               g_ptr_array_new_with_free_func(free_pool)};
    g_autoptr(GHashTable) pools = g_hash_table_new_full(NULL, NULL, NULL, free_pool_work);
    g_autoptr(GArray) courses = g_array_new(FALSE, FALSE, sizeof(Course));
    g_autofree Link *links = g_new0(Link, holdings->holdings->len);
    if (!fill(&(Work){summary, holdings, pools, courses, links, holdings->holdings->len},
              part_count, error))
        return false;
    *result = summary->pools->len ? g_steal_pointer(&summary) : NULL;
    return true;
}

void memory_summary_free(MemorySummary *summary)
{
    g_ptr_array_unref(summary->pools);
    g_free(summary);
}
