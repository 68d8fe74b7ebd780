#include <sched.h>

#include "../store/planted.h"
#include "analysis/why/why.h"
#include "unit.h"

#define PERIOD_NS (10 * NS_PER_MS)
#define DEADLINE_NS (2 * NS_PER_MS)

enum {
    HOG = 1,
    NETWORK_IRQ,
    TIMER
};

/* A loop on thread 1, written down as it goes. */
typedef struct {
    Planted *planted;
    int64_t turn_start_ns;
    Recording *recording;
    Filter *filter;
    Why *why;
} Loop;

static Loop loop_begin(int64_t deadline_ns)
{
    Planted *planted = planted_new();
    Sink *sink = planted->sink;
    sink->property(sink, "sched", "bpf");
    sink->probe(sink, &(Probe){.id = 1, .name = "control", .deadline_ns = deadline_ns});
    sink->actor(sink, &(Actor){HOG, ACTOR_THREAD, 812, 0, SCHED_FIFO, 10, "camera-hog"});
    sink->actor(sink, &(Actor){NETWORK_IRQ, ACTOR_HARD_IRQ, 24, 0, POLICY_UNKNOWN, 0, "eth0"});
    sink->actor(sink, &(Actor){TIMER, ACTOR_TIMER, 0, 0, POLICY_UNKNOWN, 0, "timer"});
    return (Loop){.planted = planted, .turn_start_ns = planted->now_ns};
}

static void loop_clear(Loop *loop)
{
    why_free(loop->why);
    filter_free(loop->filter);
    recording_free(loop->recording);
    planted_free(loop->planted);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Loop, loop_clear)

static void spend(Loop *loop, ThreadState state, uint32_t actor_id, int64_t ns)
{
    Planted *planted = loop->planted;
    planted->sink->stretch(planted->sink,
                           &(Stretch){planted->now_ns, ns, 1, 0, state, actor_id, false, NULL});
    planted->now_ns += ns;
}

static void interrupt(Loop *loop, InterruptionKind kind, uint32_t actor_id, int64_t ns)
{
    Planted *planted = loop->planted;
    planted->sink->interruption(
        planted->sink, &(Interruption){planted->now_ns, ns, 1, 0, kind, actor_id, 1, NULL});
    spend(loop, STATE_RUNNING, 0, ns);
}

/* Then it sleeps until the next period, and waits that long for the CPU. */
static void end_turn(Loop *loop, int64_t delay_ns)
{
    Planted *planted = loop->planted;
    Span span = {.start_ns = loop->turn_start_ns,
                 .duration_ns = planted->now_ns - loop->turn_start_ns,
                 .probe_id = 1,
                 .weight = 1};
    planted->sink->spans(planted->sink, &(SpanBatch){1, &span, 1});
    spend(loop, STATE_SLEEPING, TIMER, PERIOD_NS - planted->now_ns % PERIOD_NS);
    if (delay_ns)
        spend(loop, STATE_WOKEN, HOG, delay_ns);
    loop->turn_start_ns = planted->now_ns;
}

static void run_turns(Loop *loop, int count, int64_t ns)
{
    while (count--) {
        spend(loop, STATE_RUNNING, 0, ns);
        end_turn(loop, 0);
    }
}

static const Series *explain(Loop *loop, WhyOptions options)
{
    loop->recording = planted_finish(loop->planted);
    loop->filter = filter_new(loop->recording, &(FilterText){0}, NULL);
    g_autoptr(GError) error = NULL;
    loop->why = why_new(loop->filter, &options, &error);
    g_assert_no_error(error);
    return &g_array_index(loop->why->series, Series, 0);
}

static const Miss *miss_at(const Series *series, guint position)
{
    g_assert_cmpuint(position, <, series->misses->len);
    return &g_array_index(series->misses, Miss, position);
}

TEST(why, the_cause_is_the_part_that_grew_and_not_the_largest)
{
    g_auto(Loop) loop = loop_begin(DEADLINE_NS);
    run_turns(&loop, 20, 1800 * NS_PER_US);
    spend(&loop, STATE_RUNNING, 0, 1900 * NS_PER_US);
    interrupt(&loop, INTERRUPTION_HARD_IRQ, NETWORK_IRQ, 300 * NS_PER_US);
    end_turn(&loop, 0);
    const Part *parts = miss_at(explain(&loop, (WhyOptions){0}), 0)->parts;
    g_assert_cmpint(parts[0].cause, ==, CAUSE_IRQ);
    g_assert_cmpstr(parts[0].culprit, ==, "IRQ 24 (eth0) on CPU 0");
    g_assert_cmpint(parts[1].usual_ns, ==, 1800 * NS_PER_US);
}

TEST(why, parts_equal_what_random_turns_spent)
{
    static const struct {
        ThreadState state;
        uint32_t actor_id;
        Cause cause;
    } ways[] = {
        {STATE_RUNNING, 0, CAUSE_RUNNING},
        {STATE_PREEMPTED, HOG, CAUSE_PREEMPTED},
        {STATE_WOKEN, HOG, CAUSE_PREEMPTED},
        {STATE_SLEEPING, TIMER, CAUSE_SLEEP},
        {STATE_IO_WAIT, NETWORK_IRQ, CAUSE_IO},
        {STATE_THROTTLED_CGROUP, 0, CAUSE_THROTTLED},
        {STATE_THROTTLED_REALTIME, 0, CAUSE_THROTTLED},
        {STATE_UNINTERRUPTIBLE, 0, CAUSE_UNKNOWN},
        {STATE_RUNNING, NETWORK_IRQ, CAUSE_IRQ},
        {STATE_RUNNING, 0, CAUSE_PAGE_FAULT},
    };
    int64_t spent_ns[100][CAUSE_COUNT] = {0};
    g_auto(Loop) loop = loop_begin(1);
    for (size_t turn = 0; turn < G_N_ELEMENTS(spent_ns); turn++) {
        for (int steps = g_test_rand_int_range(1, 20); steps > 0; steps--) {
            int way = g_test_rand_int_range(0, G_N_ELEMENTS(ways));
            int64_t ns = g_test_rand_int_range(2, NS_PER_MS);
            spent_ns[turn][ways[way].cause] += ns;
            if (ways[way].cause == CAUSE_IRQ)
                interrupt(&loop, INTERRUPTION_HARD_IRQ, NETWORK_IRQ, ns);
            else if (ways[way].cause == CAUSE_PAGE_FAULT)
                interrupt(&loop, INTERRUPTION_MINOR_FAULT, 0, ns);
            else
                spend(&loop, ways[way].state, ways[way].actor_id, ns);
        }
        end_turn(&loop, 0);
    }
    const Series *series = explain(&loop, (WhyOptions){0});
    for (guint turn = 0; turn < G_N_ELEMENTS(spent_ns); turn++) {
        const Miss *miss = miss_at(series, turn);
        int64_t found_ns[CAUSE_COUNT] = {0};
        for (guint i = 0; i < miss->part_count; i++)
            found_ns[miss->parts[i].cause] += miss->parts[i].ns;
        g_assert_cmpmem(found_ns, sizeof found_ns, spent_ns[turn], sizeof found_ns);
    }
}

TEST(why, only_spans_with_lost_events_or_a_large_hole_are_wholly_unknown)
{
    g_auto(Loop) loop = loop_begin(DEADLINE_NS);
    Sink *sink = loop.planted->sink;
    run_turns(&loop, 5, NS_PER_MS);
    for (int turn = 0; turn < 4; turn++) {
        spend(&loop, STATE_PREEMPTED, HOG, 5 * NS_PER_MS);
        int64_t now_ns = loop.planted->now_ns;
        if (turn == 1)
            sink->loss(sink, &(Loss){"scheduler", now_ns, now_ns + 10, 1});
        spend(&loop, turn >= 2 ? STATE_UNKNOWN : STATE_RUNNING, 0, (turn == 2 ? 2 : 1) * NS_PER_MS);
        end_turn(&loop, 0);
    }
    const Series *series = explain(&loop, (WhyOptions){0});
    for (guint turn = 0; turn < 4; turn++) {
        bool is_touched = turn == 1 || turn == 2;
        const Part *part = miss_at(series, turn)->parts;
        g_assert_cmpint(part->cause, ==, is_touched ? CAUSE_UNKNOWN : CAUSE_PREEMPTED);
        g_assert_cmpint(part->ns, ==, (is_touched ? 5 + turn : 5) * NS_PER_MS);
    }
    const Part *hole = &miss_at(series, 3)->parts[1];
    g_assert_cmpint(hole->cause, ==, CAUSE_UNKNOWN);
    g_assert_cmpint(hole->ns, ==, NS_PER_MS);
}

TEST(why, a_recursive_call_is_no_turn_of_its_own)
{
    g_auto(Loop) loop = loop_begin(DEADLINE_NS);
    run_turns(&loop, 3, NS_PER_MS);
    Span inner = {loop.turn_start_ns + 1, 4 * NS_PER_MS, .probe_id = 1, .weight = 1, .depth = 1};
    loop.planted->sink->spans(loop.planted->sink, &(SpanBatch){1, &inner, 1});
    run_turns(&loop, 1, 5 * NS_PER_MS);
    const Series *series = explain(&loop, (WhyOptions){0});
    g_assert_cmpint(series->total, ==, 4);
    g_assert_cmpuint(series->misses->len, ==, 1);
    g_assert_cmpint(miss_at(series, 0)->duration_ns, ==, 5 * NS_PER_MS);
}

TEST(why, a_span_as_long_as_its_deadline_is_on_time)
{
    g_auto(Loop) loop = loop_begin(DEADLINE_NS);
    run_turns(&loop, 3, DEADLINE_NS);
    run_turns(&loop, 1, DEADLINE_NS + 1);
    g_assert_cmpuint(explain(&loop, (WhyOptions){0})->misses->len, ==, 1);
}

TEST(why, without_a_deadline_spikes_stand_out_and_ordinary_spread_does_not)
{
    g_auto(Loop) loop = loop_begin(0);
    for (int turn = 1; turn <= 500; turn++)
        run_turns(&loop, 1, (turn % 100 ? g_test_rand_int_range(600, 1400) : 6000) * NS_PER_US);
    const Series *series = explain(&loop, (WhyOptions){0});
    g_assert_false(series->has_deadline);
    g_assert_cmpuint(series->misses->len, ==, 5);
    g_assert_cmpint(series->recurs_every_ns[CAUSE_RUNNING], ==, 100 * PERIOD_NS);
}

TEST(why, spikes_at_random_times_have_no_period)
{
    g_auto(Loop) loop = loop_begin(DEADLINE_NS);
    for (int turn = 0; turn < 3000; turn++)
        run_turns(&loop, 1, (g_test_rand_int_range(0, 60) ? 1 : 6) * NS_PER_MS);
    g_assert_cmpint(explain(&loop, (WhyOptions){0})->recurs_every_ns[CAUSE_RUNNING], ==, 0);
}

TEST(why, a_late_start_is_one_miss_and_an_overrun_causes_none)
{
    g_auto(Loop) loop = loop_begin(DEADLINE_NS);
    run_turns(&loop, 5, NS_PER_MS);
    spend(&loop, STATE_RUNNING, 0, NS_PER_MS);
    end_turn(&loop, 4 * NS_PER_MS);
    run_turns(&loop, 5, NS_PER_MS);
    run_turns(&loop, 1, 25 * NS_PER_MS);
    run_turns(&loop, 5, NS_PER_MS);
    const Series *series = explain(&loop, (WhyOptions){.period_ns = PERIOD_NS});
    g_assert_cmpuint(series->misses->len, ==, 2);
    const Miss *miss = miss_at(series, 0);
    g_assert_cmpint(miss->kind, ==, MISS_LATE_START);
    g_assert_cmpint(miss->late_by_ns, ==, 4 * NS_PER_MS);
    g_assert_cmpint(miss->duration_ns, ==, 13 * NS_PER_MS);
    g_assert_cmpstr(miss->parts->culprit, ==, "camera-hog (tid 812, SCHED_FIFO 10) on CPU 0");
    g_assert_cmpint(miss_at(series, 1)->kind, ==, MISS_OVERRUN);
}
