#include "analysis/pipeline/pipeline.h"
#include "store/planted.h"
#include "unit.h"

enum {
    CONVERTER = 1,
    QUEUE,
    ENCODER,
    OUTPUT,
};

static void add_element(Sink *sink, uint32_t id, const char *name, ElementKind kind)
{
    sink->pipeline_part(
        sink,
        &(PipelinePart){PART_ELEMENT, .element = {id, .kind = kind, .name = name, .path = name}});
}

/* As a log of another tracer has: no threads, streams or pushes, and a link with one end. */
static void plant_figures(Planted *planted)
{
    Sink *sink = planted->sink;
    add_element(sink, CONVERTER, "converter", ELEMENT_FILTER);
    add_element(sink, QUEUE, "queue", ELEMENT_QUEUE);
    add_element(sink, ENCODER, "encoder", ELEMENT_FILTER);
    sink->pipeline_part(sink,
                        &(PipelinePart){PART_LINK, .link = {OUTPUT, ENCODER, .from_pad = "src"}});
    for (int second = 0; second < 4; second++, planted->now_ns += NS_PER_S) {
        int64_t now_ns = planted->now_ns;
        const PipelineReading readings[] = {
            {now_ns, 0, MEASURE_OWN_TIME, CONVERTER, 2 * NS_PER_MS},
            {now_ns, 0, MEASURE_OWN_TIME, ENCODER, (52 + 2 * second) * NS_PER_MS},
            {now_ns, 0, MEASURE_TRANSIT, QUEUE, 110 * NS_PER_MS},
            {now_ns, NS_PER_S, MEASURE_BUFFERS, OUTPUT, 18},
            {now_ns, NS_PER_S, MEASURE_BYTES, OUTPUT, 1000},
        };
        sink->pipeline_rows(sink, ROWS_READINGS, readings, G_N_ELEMENTS(readings));
        QueueLevel level = {now_ns, NS_PER_S, QUEUE, second ? 2 : 0, .is_full = second > 0};
        sink->pipeline_rows(sink, ROWS_QUEUE_LEVELS, &level, 1);
    }
}

TEST(pipelines, figures_alone_give_tables_and_a_verdict)
{
    g_autoptr(Planted) planted = planted_new();
    plant_figures(planted);
    g_autoptr(Recording) recording = planted_finish(planted);
    g_autoptr(Filter) filter = filter_new(recording, &(FilterText){.fps = "25"}, NULL);
    g_autoptr(Pipelines) pipelines = pipelines_new(filter, NULL);
    const ElementFigures *bottleneck = pipelines_bottleneck(pipelines),
                         *queue = pipelines->queues->pdata[0];
    const LinkFigures *link = pipelines->links->pdata[0];
    g_assert_cmpstr(bottleneck->element->name, ==, "encoder");
    g_assert_cmpint(bottleneck->own.mean_ns, ==, 55 * NS_PER_MS);
    g_assert_cmpfloat(element_cpu_share(bottleneck), ==, UNKNOWN);
    g_assert_cmpint(queue->transit.mean_ns, ==, 110 * NS_PER_MS);
    g_assert_cmpfloat(queue_full_share(queue), ==, 0.75);
    g_assert_cmpfloat(rate_fps(&link->rate), ==, 18);
    g_assert_cmpfloat(rate_bits_per_s(&link->rate), ==, 8000);
}
