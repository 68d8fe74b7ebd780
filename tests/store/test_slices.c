#include "store/slices.h"
#include "store/writer.h"

#include <glib/gstdio.h>

#include "unit.h"

#define START_NS 1000
#define END_NS 2000
#define THREAD 1

static Recording *plant(void (*fill)(Sink *sink))
{
    g_autofree char *folder = g_dir_make_tmp(NULL, NULL);
    g_autofree char *path = g_build_filename(folder, "planted.sonde", NULL);
    StoreWriter *writer = store_writer_create(path, START_NS, NULL);
    Sink *sink = store_writer_sink(writer);
    sink->process(sink, &(Process){.id = 1, .pid = 7, .name = "robot"});
    sink->thread(sink, &(Thread){THREAD, 1, 7, "control"});
    sink->actor(sink, &(Actor){1, ACTOR_THREAD, 812, 0, 1, 10, "camera-hog"});
    sink->actor(sink, &(Actor){2, ACTOR_HARD_IRQ, 24, 0, POLICY_UNKNOWN, 0, "eth0"});
    fill(sink);
    g_array_unref(store_writer_seal(writer, END_NS));
    g_assert_true(store_writer_finish(writer, NULL));
    store_writer_free(writer);
    Recording *recording = recording_open(path, NULL);
    g_unlink(path);
    g_rmdir(folder);
    return recording;
}

static void add_stretch(Sink *sink, int64_t start_ns, int64_t end_ns, ThreadState state,
                        uint32_t actor_id, bool is_continued)
{
    sink->stretch(sink, &(Stretch){start_ns, end_ns - start_ns, THREAD, 0, state, actor_id,
                                   is_continued, NULL});
}

static void interrupt(Sink *sink, int64_t start_ns, int64_t end_ns, InterruptionKind kind,
                      uint32_t count)
{
    sink->interruption(sink, &(Interruption){start_ns, end_ns - start_ns, THREAD, 0, kind,
                                             interruption_is_fault(kind) ? 0 : 2, count, NULL});
}

static void fill_story(Sink *sink)
{
    add_stretch(sink, 1100, 1300, STATE_RUNNING, 0, false);
    add_stretch(sink, 1300, 1400, STATE_PREEMPTED, 1, false);
    add_stretch(sink, 1400, 1500, STATE_RUNNING, 0, false);
    add_stretch(sink, 1500, 1600, STATE_SLEEPING, 0, true);
    add_stretch(sink, 1600, 1700, STATE_SLEEPING, 2, false);
    add_stretch(sink, 1700, 1750, STATE_RUNNING, 0, false);
    add_stretch(sink, 1750, 1760, STATE_UNKNOWN, 0, false);
    add_stretch(sink, 1760, 1800, STATE_RUNNING, 0, false);
    interrupt(sink, 1220, 1240, INTERRUPTION_HARD_IRQ, 1);
    interrupt(sink, 1200, 1450, INTERRUPTION_MINOR_FAULT, 10);
}

TEST(slices, give_each_moment_to_its_innermost_cause)
{
    g_autoptr(Recording) recording = plant(fill_story);
    g_autoptr(Schedule) schedule = schedule_load(recording, START_NS, END_NS, NULL);
    g_autoptr(GArray) slices = g_array_new(FALSE, FALSE, sizeof(Slice));
    slices_cut(schedule, THREAD, START_NS, END_NS, slices);
    static const struct {
        int64_t end_ns;
        SliceCause cause;
        uint32_t actor_id;
    } expected[] = {
        {1100, SLICE_UNKNOWN, 0},    {1200, SLICE_RUNNING, 0},    {1220, SLICE_PAGE_FAULT, 0},
        {1240, SLICE_IRQ, 2},        {1300, SLICE_PAGE_FAULT, 0}, {1400, SLICE_PREEMPTED, 1},
        {1450, SLICE_PAGE_FAULT, 0}, {1500, SLICE_RUNNING, 0},    {1700, SLICE_BLOCKED, 2},
        {1750, SLICE_RUNNING, 0},    {1760, SLICE_UNKNOWN, 0},    {1800, SLICE_RUNNING, 0},
        {2000, SLICE_UNKNOWN, 0},
    };
    g_assert_cmpuint(slices->len, ==, G_N_ELEMENTS(expected));
    uint32_t fault_count = 0;
    for (guint i = 0; i < slices->len; i++) {
        const Slice *slice = &g_array_index(slices, Slice, i);
        g_assert_cmpint(slice->end_ns, ==, expected[i].end_ns);
        g_assert_cmpint(slice->cause, ==, expected[i].cause);
        g_assert_cmpuint(slice->actor ? slice->actor->id : 0, ==, expected[i].actor_id);
        fault_count += slice->fault_count;
    }
    g_assert_cmpuint(fault_count, ==, 10);
    g_autofree char *hog = actor_describe(schedule_actor(schedule, 1));
    g_assert_cmpstr(hog, ==, "camera-hog (tid 812, SCHED_FIFO 10)");
}

static void fill_at_random(Sink *sink)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(5);
    for (int i = 0; i < 200; i++) {
        int64_t start_ns = g_rand_int_range(random, START_NS, END_NS);
        int64_t end_ns = start_ns + g_rand_int_range(random, 0, 60);
        if (i % 2)
            add_stretch(sink, start_ns, end_ns, g_rand_int_range(random, 0, STATE_COUNT + 1), i % 3,
                        i % 5 == 0);
        else
            interrupt(sink, start_ns, end_ns, g_rand_int_range(random, 0, INTERRUPTION_KIND_COUNT),
                      i);
    }
}

TEST(slices, cover_any_interval_exactly_whatever_the_rows)
{
    g_autoptr(Recording) recording = plant(fill_at_random);
    g_autoptr(Schedule) schedule = schedule_load(recording, INT64_MIN, INT64_MAX, NULL);
    g_autoptr(GArray) slices = g_array_new(FALSE, FALSE, sizeof(Slice));
    for (int64_t from_ns = START_NS - 50; from_ns < END_NS + 100; from_ns += 7) {
        int64_t reached_ns = from_ns, to_ns = from_ns + from_ns % 300;
        slices_cut(schedule, THREAD, from_ns, to_ns, slices);
        for (guint i = 0; i < slices->len; i++) {
            const Slice *slice = &g_array_index(slices, Slice, i);
            g_assert_cmpint(slice->start_ns, ==, reached_ns);
            g_assert_cmpint(slice->end_ns, >, reached_ns);
            reached_ns = slice->end_ns;
        }
        g_assert_cmpint(reached_ns, ==, to_ns);
    }
}

static void fill_with_unknown_actor(Sink *sink)
{
    add_stretch(sink, 1100, 1200, STATE_PREEMPTED, 3, false);
}

TEST(schedule, refuses_a_row_that_names_no_actor)
{
    g_autoptr(Recording) recording = plant(fill_with_unknown_actor);
    g_autoptr(GError) error = NULL;
    g_assert_null(schedule_load(recording, START_NS, END_NS, &error));
    g_assert_nonnull(strstr(error->message, "scheduler event"));
}
