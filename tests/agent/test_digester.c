#include "../unit.h"
#include "agent/digester.h"
#include "model/script.h"

#define THREAD 7

typedef struct {
    Digester *digester;
    Sink *sink;
    Binary *binary;
    Frame frame;
    int64_t end_ns; /* of the first window */
} Rig;

static void name_process(const Rig *rig, const char *name, int64_t end_ns)
{
    rig->sink->process(rig->sink, &(Process){.id = 1, .pid = 40, .end_ns = end_ns, .name = name});
}

static Rig rig_up(void)
{
    g_autoptr(AgentSettings) settings = g_atomic_rc_box_new0(AgentSettings);
    settings->host = g_strdup("rover");
    settings->flush_interval_ns = 60 * NS_PER_S;
    settings->spans.is_on = true;
    settings->memory = (MemoryOptions){.records_gpu = true, .report_interval_ns = 60 * NS_PER_S};
    Rig rig = {digester_new(settings), .binary = script_binary_new(LANGUAGE_PYTHON)};
    digester_begin(rig.digester);
    rig.sink = digester_destination(rig.digester)->sink;
    rig.frame = script_frame(rig.binary, &(FrameName){"load", "app.py", .line = 3});
    rig.end_ns = digester_due_ns(rig.digester) - NS_PER_S;
    name_process(&rig, "app", 0);
    rig.sink->thread(rig.sink, &(Thread){THREAD, 1, 41, "worker"});
    return rig;
}

static void rig_down(Rig *rig)
{
    digester_free(rig->digester);
    binary_unref(rig->binary);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Rig, rig_down)

/* The sum of the values of that type and process; -1 if there is no row. */
static int64_t total_of(const Digest *digest, ProfileType type, const char *process)
{
    int64_t total = -1;
    for (guint i = 0; i < digest->samples->len; i++) {
        const DigestSample *sample = digest->samples->pdata[i];
        if (sample->type == type && g_str_equal(sample->task->process, process))
            total = MAX(total, 0) + sample->value;
    }
    return total;
}

static int64_t take_total(const Rig *rig, ProfileType type)
{
    g_autoptr(Digest) digest = digester_take(rig->digester, 99);
    return total_of(digest, type, "app");
}

static void change_memory(const Rig *rig, MemoryAction action, int64_t bytes)
{
    rig->sink->memory(rig->sink, &(MemoryChange){0,
                                                 action,
                                                 MEMORY_HEAP,
                                                 MEMORY_NO_DEVICE,
                                                 THREAD,
                                                 .amount = {1, bytes},
                                                 {&rig->frame, 1, 0}});
}

TEST(digester, samples_on_different_lines_of_a_function_merge)
{
    g_auto(Rig) rig = rig_up();
    Frame other = script_frame(rig.binary, &(FrameName){"load", "app.py", .line = 9});
    for (int i = 0; i < 10; i++) {
        rig.sink->sample(rig.sink, &(Sample){.thread_id = THREAD,
                                             .cpu = i,
                                             .count = 1,
                                             .value = 5,
                                             .stack = {i % 2 ? &other : &rig.frame, 1, 0}});
    }
    g_autoptr(Digest) digest = digester_take(rig.digester, 99);
    g_assert_cmpuint(digest->samples->len, ==, 1);
    const DigestSample *sample = digest->samples->pdata[0];
    g_assert_cmpint(sample->count, ==, 10);
    g_assert_cmpint(sample->value, ==, 50);
    g_assert_cmpstr(sample->stack->frames[0]->function, ==, "load");
    g_assert_cmpstr(sample->task->host, ==, "rover");
    g_assert_cmpint(digest->end_ns % (60 * NS_PER_S), ==, 0);
}

TEST(digester, a_wait_is_split_where_its_window_ends)
{
    g_auto(Rig) rig = rig_up();
    rig.sink->sample(rig.sink, &(Sample){PROFILE_OFF_CPU,
                                         rig.end_ns - 30,
                                         100,
                                         THREAD,
                                         .count = 1,
                                         .value = 100,
                                         {&rig.frame, 1, 0}});
    g_assert_cmpint(take_total(&rig, PROFILE_OFF_CPU), ==, 30);
    g_assert_cmpint(take_total(&rig, PROFILE_OFF_CPU), ==, 70);
}

TEST(digester, held_memory_is_restated_until_it_is_freed_even_after_its_thread_ended)
{
    g_auto(Rig) rig = rig_up();
    change_memory(&rig, MEMORY_ALLOCATED, 1000);
    change_memory(&rig, MEMORY_FREED, 300);
    g_autoptr(Digest) first = digester_take(rig.digester, 99);
    g_assert_cmpint(total_of(first, PROFILE_MEM_ALLOC, "app"), ==, 1000);
    g_assert_cmpint(total_of(first, PROFILE_MEM_INUSE, "app"), ==, 700);
    rig.sink->thread_ended(rig.sink, THREAD, 1);
    for (int i = 0; i < 3; i++)
        g_assert_cmpint(take_total(&rig, PROFILE_MEM_INUSE), ==, 700);
    change_memory(&rig, MEMORY_EXITED, 700);
    g_assert_cmpint(take_total(&rig, PROFILE_MEM_INUSE), ==, 0);
    g_assert_cmpint(take_total(&rig, PROFILE_MEM_INUSE), ==, -1);
}

TEST(digester, memory_that_is_reported_long_after_its_thread_ended_is_still_held)
{
    g_auto(Rig) rig = rig_up();
    rig.sink->thread_ended(rig.sink, THREAD, clock_now_ns() - 30 * NS_PER_S);
    g_assert_cmpint(take_total(&rig, PROFILE_MEM_INUSE), ==, -1);
    change_memory(&rig, MEMORY_ALLOCATED, 1000);
    g_assert_cmpint(take_total(&rig, PROFILE_MEM_INUSE), ==, 1000);
}

TEST(digester, a_renamed_process_holds_nothing_under_its_old_name)
{
    g_auto(Rig) rig = rig_up();
    change_memory(&rig, MEMORY_ALLOCATED, 1000);
    g_assert_cmpint(take_total(&rig, PROFILE_MEM_INUSE), ==, 1000);
    name_process(&rig, "renamed", 0);
    g_autoptr(Digest) digest = digester_take(rig.digester, 99);
    g_assert_cmpint(total_of(digest, PROFILE_MEM_INUSE, "app"), ==, 0);
    g_assert_cmpint(total_of(digest, PROFILE_MEM_INUSE, "renamed"), ==, 1000);
}

TEST(digester, missed_deadlines_are_all_counted_and_the_first_keep_their_times)
{
    g_auto(Rig) rig = rig_up();
    rig.sink->probe(rig.sink, &(Probe){.id = 3, .name = "control", .deadline_ns = 1000000});
    for (int i = 1; i <= 1000; i++) {
        Span span = {i, 1000000 + i % 2, .probe_id = 3, .weight = 1};
        rig.sink->spans(rig.sink, &(SpanBatch){THREAD, &span, 1});
    }
    g_autoptr(Digest) digest = digester_take(rig.digester, 99);
    int64_t count = 0, late_count = 0, lone_count = 0;
    for (guint i = 0; i < digest->spans->len; i++) {
        const DigestSpans *row = digest->spans->pdata[i];
        count += row->count;
        late_count += digest_spans_are_late(row) ? row->count : 0;
        lone_count += !row->interval_ns;
    }
    g_assert_cmpint(count, ==, 1000);
    g_assert_cmpint(late_count, ==, 500);
    g_assert_cmpint(lone_count, ==, 100);
}
