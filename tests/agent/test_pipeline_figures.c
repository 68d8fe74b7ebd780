#include "agent/pipeline_figures.h"
#include "base/clock.h"
#include "unit.h"

enum {
    CAMERA = 1,
    QUEUE,
    ENCODER,
    SCREEN
}; /* link N leaves element N */

static void describe(PipelineFigures *figures, uint32_t id, int64_t end_ns)
{
    static const ElementKind kinds[] = {0, ELEMENT_SOURCE, ELEMENT_QUEUE, ELEMENT_FILTER,
                                        ELEMENT_SINK};
    static const char *const paths[] = {"", "/camera", "/queue", "/encoder", "/screen"};
    Element element = {
        id, .pid = 7, .kind = kinds[id], .end_ns = end_ns, .path = paths[id], .factory = "planted"};
    pipeline_figures_part(figures, &(PipelinePart){PART_ELEMENT, .element = element});
}

static void add_frame(PipelineFigures *figures, int64_t start_ns, int64_t origin_ns)
{
    const Push pushes[] = {
        {start_ns, .work_ns = 3 * NS_PER_MS, .link_id = CAMERA, .count = 1,
         .flags = PUSH_OUTERMOST},
        {start_ns + 50 * NS_PER_MS, .own_ns = NS_PER_MS, .wait_ns = 9 * NS_PER_MS,
         .origin_ns = origin_ns, .link_id = ENCODER, .count = 1},
        {start_ns + 30 * NS_PER_MS, .own_ns = 20 * NS_PER_MS, .link_id = QUEUE, .count = 1,
         .flags = PUSH_OUTERMOST},
    };
    pipeline_figures_rows(figures, ROWS_PUSHES, pushes, G_N_ELEMENTS(pushes));
}

static const DigestTask *task_of(G_GNUC_UNUSED void *data, Digest *digest, int32_t pid)
{
    return digest_task(digest, &(DigestTask){.pid = pid});
}

static Digest *flush(PipelineFigures *figures)
{
    Digest *digest = digest_new(0, 2 * NS_PER_S);
    pipeline_figures_flush(figures, digest, task_of, NULL);
    return digest;
}

/* -1 if there is no such reading. */
static double value_of(const Digest *digest, const char *name, const char *path)
{
    for (guint i = 0; i < digest->readings->len; i++) {
        const DigestReading *row = &g_array_index(digest->readings, DigestReading, i);
        if (g_str_equal(row->series->metric.name + strlen("pipeline."), name) &&
            g_str_equal(row->series->subject.instance, path))
            return reading_value(&(Reading){row->series, .duration_ns = row->duration_ns,
                                            .amount = row->amount, .base = row->base});
    }
    return -1;
}

TEST(pipeline_figures, sums_each_flush_apart_and_forgets_what_has_ended)
{
    g_autoptr(PipelineFigures) figures = pipeline_figures_new();
    for (uint32_t id = CAMERA; id <= SCREEN; id++)
        describe(figures, id, 0);
    for (uint32_t id = CAMERA; id < SCREEN; id++)
        pipeline_figures_part(
            figures,
            &(PipelinePart){PART_LINK, .link = {.id = id, .from_id = id, .to_id = id + 1}});
    pipeline_figures_end_window_at(figures, 3 * NS_PER_S);
    add_frame(figures, 3 * NS_PER_S, 0);
    for (int64_t i = 1; i <= 60; i++) /* where the first began was not seen */
        add_frame(figures, i * NS_PER_S / 30, i > 1 ? i * NS_PER_S / 30 : 0);
    const QueueLevel levels[] = {
        {.duration_ns = 300, .element_id = QUEUE},
        {.duration_ns = 100, .element_id = QUEUE, .is_full = 1, .dropped = 6}};
    pipeline_figures_rows(figures, ROWS_QUEUE_LEVELS, levels, G_N_ELEMENTS(levels));

    g_autoptr(Digest) busy = flush(figures);
    g_assert_cmpfloat(value_of(busy, "own_time", "/camera"), ==, 3);
    g_assert_cmpfloat(value_of(busy, "own_time", "/encoder"), ==, 20);
    g_assert_cmpfloat(value_of(busy, "own_time", "/screen"), ==, 1);
    g_assert_cmpfloat(value_of(busy, "buffers", "/camera"), ==, 30);
    g_assert_cmpfloat(value_of(busy, "queue_full", "/queue"), ==, 25);
    g_assert_cmpfloat(value_of(busy, "queue_drops", "/queue"), ==, 3);
    g_assert_cmpfloat(value_of(busy, "frames", "/screen"), ==, 30);
    g_assert_cmpfloat(value_of(busy, "latency", "/screen"), ==, 50);

    g_autoptr(Digest) next = flush(figures);
    g_assert_cmpfloat(value_of(next, "frames", "/screen"), ==, 0.5);

    for (uint32_t id = CAMERA; id <= SCREEN; id++)
        describe(figures, id, 1);
    g_autoptr(Digest) stalled = flush(figures);
    g_assert_cmpfloat(value_of(stalled, "frames", "/screen"), ==, 0);
    g_assert_cmpfloat(value_of(stalled, "latency", "/screen"), ==, -1);

    add_frame(figures, NS_PER_S, NS_PER_S);
    g_autoptr(Digest) ended = flush(figures);
    g_assert_cmpuint(ended->readings->len, ==, 0);
}
