/* Host and GPU memory, and kernel launches. */
#include <inttypes.h>

#include "analysis/memory/findings.h"
#include "analysis/memory/places.h"
#include "base/units.h"
#include "cli/report_section.h"
#include "store/labels.h"
#include "store/sorted_rows.h"

#define NAME_COLUMNS 50
#define GPU_NOTE                                                                                   \
    "A caching allocator, such as PyTorch's, shows its segments here and not its tensors: each "   \
    "belongs to the stack that made the cache grow, and stays in use after its tensors are freed."

/* Ends a row that has reached `indent`. */
static void print_functions(const Page *page, const GPtrArray *functions, size_t indent)
{
    g_autoptr(GPtrArray) names = g_ptr_array_new_with_free_func(g_free);
    for (guint i = 0; i < functions->len; i++)
        g_ptr_array_add(names, page_shorten(functions->pdata[i], NAME_COLUMNS));
    g_autofree char *text = memory_place_text(names);
    fputc(' ', page->stream);
    page_wrap(page, indent + 1, text);
}

static void print_timeline(const Page *page, const MemoryPool *pool)
{
    static const char *const bars[] = {"·", "▁", "▂", "▃", "▄", "▅", "▆", "▇", "█"};
    g_autoptr(GString) line = g_string_new(NULL);
    for (guint i = 0; i < pool->timeline->len; i++) {
        double share =
            report_share(g_array_index(pool->timeline, int64_t, i), pool->totals.at_peak_bytes);
        g_string_append(line, bars[(int)CLAMP(ceil(share * 8), 0, 8)]);
    }
    page_item(page, STYLE_FAINT, "Timeline", "%s", line->str);
}

static void print_totals(const Report *report, const Page *page, const MemoryPool *pool)
{
    const MemoryTotals *totals = &pool->totals;
    g_autoptr(GString) more = g_string_new(NULL);
    if (pool->special_bytes) {
        g_string_printf(more, ", %s of it %s", units_size(pool->special_bytes).text,
                        pool->kind == POOL_HOST ? "by mmap" : "managed");
    }
    if (totals->failed.count)
        g_string_append_printf(more, "; %s failed", units_count(totals->failed.count).text);
    page_item(page, STYLE_FAINT, "Allocated", "%s in %s call%s%s",
              units_size(totals->allocated.bytes).text, units_count(totals->allocated.count).text,
              totals->allocated.count == 1 ? "" : "s", more->str);
    g_string_truncate(more, 0);
    if (totals->evicted.count)
        g_string_printf(more, ", and up to %s that was evicted",
                        units_size(totals->evicted.bytes).text);
    page_item(page, STYLE_FAINT, "In use", "%s in %s block%s at %s%s",
              units_size(totals->in_use.bytes).text, units_count(totals->in_use.count).text,
              totals->in_use.count == 1 ? "" : "s",
              report->profile->filter->to_ns == INT64_MAX ? "exit or at the end"
                                                          : "the window's end",
              more->str);
    int64_t peak_ns = pool->peak_ns - report->memory->recording->start_ns;
    g_string_truncate(more, 0);
    g_autofree char *when = recording_moment(report->memory->recording, pool->peak_ns);
    g_autofree char *just_after = g_strdup_printf("%" PRId64 "ns", peak_ns + 1);
    if (pool->kind != POOL_PINNED) {
        g_string_printf(more, "; its stacks: --type %s-inuse --to %s",
                        pool->kind == POOL_HOST ? "mem" : "hbm",
                        recording_is_summed(report->memory->recording) ? when : just_after);
    }
    page_item(page, STYLE_FAINT, "Peak", "%s at %s%s", units_size(totals->at_peak_bytes).text, when,
              more->str);
    print_timeline(page, pool);
}

static int64_t figure_of(const MemoryPlace *place, int column)
{
    const MemoryTotals *totals = &place->totals;
    return (int64_t[]){totals->at_peak_bytes, totals->in_use.bytes,
                       totals->allocated.bytes}[column];
}

static int compare_figures(const void *a, const void *b, void *column)
{
    return rows_compare_times(
        &(int64_t){figure_of(*(MemoryPlace *const *)b, GPOINTER_TO_INT(column))},
        &(int64_t){figure_of(*(MemoryPlace *const *)a, GPOINTER_TO_INT(column))});
}

/* The three columns take turns to give their largest, so none hides behind another. */
static GHashTable *choose_places(const MemoryPool *pool, guint row_limit)
{
    GHashTable *chosen = g_hash_table_new(NULL, NULL);
    GPtrArray *orders[] = {g_ptr_array_new(), g_ptr_array_new(), g_ptr_array_new()};
    for (int column = 0; column < 3; column++) {
        g_ptr_array_extend(orders[column], pool->places, NULL, NULL);
        g_ptr_array_sort_with_data(orders[column], compare_figures, GINT_TO_POINTER(column));
    }
    for (guint turn = 0; turn < 3 * pool->places->len && g_hash_table_size(chosen) < row_limit;
         turn++) {
        MemoryPlace *place = orders[turn % 3]->pdata[turn / 3];
        if (figure_of(place, (int)(turn % 3)))
            g_hash_table_add(chosen, place);
    }
    for (int column = 0; column < 3; column++)
        g_ptr_array_unref(orders[column]);
    return chosen;
}

static void print_places(const Page *page, const MemoryPool *pool, guint row_limit)
{
    g_autoptr(GHashTable) chosen = choose_places(pool, row_limit);
    if (g_hash_table_size(chosen)) {
        page_put(page, STYLE_FAINT, "   at peak    in use allocated         calls  where");
        fputc('\n', page->stream);
    }
    for (guint i = 0; i < pool->places->len; i++) {
        const MemoryPlace *place = pool->places->pdata[i];
        if (!g_hash_table_contains(chosen, place))
            continue;
        for (int column = 0; column < 3; column++) {
            int64_t bytes = figure_of(place, column);
            fprintf(page->stream, " %9s", bytes ? units_size(bytes).text : "-");
        }
        fprintf(page->stream, " %13s", units_count(place->totals.allocated.count).text);
        print_functions(page, place->functions, 44);
    }
}

static void print_pool(const Report *report, const Page *page, const MemoryPool *pool,
                       guint row_limit)
{
    int64_t interval_bytes = pool->kind == POOL_HOST ? report->memory->heap_interval_bytes : 1;
    g_autofree char *title = memory_pool_describe(pool);
    g_autofree char *remark =
        interval_bytes > 1
            ? g_strdup_printf("estimated from one sample in %s", units_size(interval_bytes).text)
            : NULL;
    page_heading(page, title, remark);
    print_totals(report, page, pool);
    print_places(page, pool, row_limit);
}

static void print_launches(const Launches *launches, const Page *page, guint row_limit)
{
    g_autofree char *remark = g_strdup_printf("%s; --type gpu-launch has whole stacks",
                                              units_count(launches->count).text);
    page_heading(page, "Kernel launches", remark);
    for (guint i = 0; i < MIN(launches->places->len, row_limit); i++) {
        const LaunchPlace *place = launches->places->pdata[i];
        fprintf(page->stream, " %13s", units_count(place->count).text);
        print_functions(page, place->functions, 14);
    }
}

static void print_memory(const Report *report, const Page *page, guint row_limit)
{
    const GPtrArray *pools = report->memory ? report->memory->pools : NULL;
    for (guint i = 0; pools && i < pools->len; i++) {
        const MemoryPool *pool = pools->pdata[i];
        print_pool(report, page, pool, row_limit);
        if (pool->kind == POOL_GPU &&
            (i + 1 == pools->len || ((MemoryPool *)pools->pdata[i + 1])->kind != POOL_GPU))
            page_item(page, STYLE_FAINT, "Note", GPU_NOTE);
    }
    if (report->launches)
        print_launches(report->launches, page, row_limit);
}

static json_t *functions_json(const GPtrArray *functions)
{
    json_t *list = json_array();
    for (guint i = 0; i < functions->len; i++)
        json_array_append_new(list, json_text(functions->pdata[i]));
    return list;
}

static json_t *stack_json(const Recording *recording, uint32_t stack_id)
{
    g_autoptr(GPtrArray) functions = g_ptr_array_new_with_free_func(g_free);
    for (const RecordedStack *stack = recording_stack(recording, stack_id); stack->frame_id;
         stack = recording_stack(recording, stack->caller_id)) {
        const RecordedFrame *frame = recording_frame(recording, stack->frame_id);
        for (size_t i = 0; i < frame_function_count(frame); i++)
            g_ptr_array_add(functions, frame_label(frame, i));
    }
    return functions_json(functions);
}

static json_t *totals_json(const MemoryTotals *totals, const char *peak_key)
{
    const struct {
        const char *key;
        int64_t value;
    } fields[] = {
        {"allocated_bytes", totals->allocated.bytes},
        {"allocations", totals->allocated.count},
        {"in_use_bytes", totals->in_use.bytes},
        {"in_use_blocks", totals->in_use.count},
        {peak_key, totals->at_peak_bytes},
        {"failed_bytes", totals->failed.bytes},
        {"failures", totals->failed.count},
        {"evicted_bytes", totals->evicted.bytes},
        {"evictions", totals->evicted.count},
    };
    json_t *object = json_object();
    for (size_t i = 0; i < G_N_ELEMENTS(fields); i++)
        json_object_set_new(object, fields[i].key, json_integer(fields[i].value));
    return object;
}

static json_t *pool_json(const MemorySummary *summary, const MemoryPool *pool)
{
    json_t *object = totals_json(&pool->totals, "peak_bytes");
    json_t *timeline = json_array(), *places = json_array();
    for (guint i = 0; i < pool->timeline->len; i++)
        json_array_append_new(timeline, json_integer(g_array_index(pool->timeline, int64_t, i)));
    for (guint i = 0; i < pool->places->len; i++) {
        const MemoryPlace *place = pool->places->pdata[i];
        json_t *row = totals_json(&place->totals, "at_peak_bytes");
        json_object_set_new(row, "growth_bytes", json_integer(place->growth_bytes));
        json_object_set_new(row, "functions", functions_json(place->functions));
        json_object_set_new(row, "stack", stack_json(summary->recording, place->stack_id));
        json_array_append_new(places, row);
    }
    json_object_set_new(object, "kind", json_string(memory_pool_kind_name(pool->kind)));
    json_object_set_new(object, "device",
                        pool->device == MEMORY_NO_DEVICE ? json_null()
                                                         : json_integer(pool->device));
    json_object_set_new(object, "sample_interval_bytes",
                        json_integer(pool->kind == POOL_HOST ? summary->heap_interval_bytes : 1));
    json_object_set_new(object, "peak_ns",
                        json_integer(pool->peak_ns - summary->recording->start_ns));
    json_object_set_new(object, "timeline_bytes", timeline);
    json_object_set_new(object, "places", places);
    return object;
}

static void add_memory(const Report *report, json_t *root)
{
    if (report->memory) {
        json_t *pools = json_array();
        for (guint i = 0; i < report->memory->pools->len; i++)
            json_array_append_new(pools,
                                  pool_json(report->memory, report->memory->pools->pdata[i]));
        json_object_set_new(root, "memory", pools);
    }
    if (!report->launches)
        return;
    json_t *places = json_array();
    for (guint i = 0; i < report->launches->places->len; i++) {
        const LaunchPlace *place = report->launches->places->pdata[i];
        json_array_append_new(places, json_pack("{sI so}", "count", (json_int_t)place->count,
                                                "functions", functions_json(place->functions)));
    }
    json_object_set_new(
        root, "gpu_launches",
        json_pack("{sI so}", "count", (json_int_t)report->launches->count, "places", places));
}

const ReportSection section_memory = {print_memory, add_memory};
