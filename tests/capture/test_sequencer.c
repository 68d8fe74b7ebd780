#include "capture/sequencer.h"
#include "unit.h"

static void note_time(void *times, const Event *event)
{
    g_array_append_val(times, event->time_ns);
}

static void post(Sequencer *sequencer, GArray *times, int64_t time_ns, size_t size_bytes)
{
    Event *event = g_new(Event, 1);
    *event = (Event){time_ns, size_bytes, note_time, times};
    sequencer_post(sequencer, event);
}

/* As with rings drained one after another, each round also brings events from after its release. */
TEST(sequencer, handles_events_in_time_order_across_releases)
{
    g_autoptr(GArray) times = g_array_new(FALSE, FALSE, sizeof(int64_t));
    Sequencer *sequencer = sequencer_new();
    sequencer_start(sequencer);
    for (int round = 0; round < 100; round++) {
        for (int i = 0; i < 20; i++)
            post(sequencer, times, round * 100 + g_test_rand_int_range(1, 250), sizeof(Event));
        sequencer_release(sequencer, (round + 1) * 100);
    }
    sequencer_free(sequencer);

    g_assert_cmpuint(times->len, ==, 2000);
    for (guint i = 1; i < times->len; i++)
        g_assert_cmpint(g_array_index(times, int64_t, i - 1), <=, g_array_index(times, int64_t, i));
}

TEST(sequencer, is_full_until_a_large_backlog_is_handled)
{
    g_autoptr(GArray) times = g_array_new(FALSE, FALSE, sizeof(int64_t));
    Sequencer *sequencer = sequencer_new();
    post(sequencer, times, 1, 1 << 30);
    g_assert_true(sequencer_is_full(sequencer));
    sequencer_start(sequencer);
    sequencer_finish(sequencer);
    g_assert_false(sequencer_is_full(sequencer));
    sequencer_free(sequencer);
}
