#include <unistd.h>

#include "capture/memory/sorter.h"
#include "capture/memory/table.h"
#include "unit.h"

#define OWNERS 5

/* What a sink has heard, by thread id. */
typedef struct {
    Sink sink;
    MemoryAmount sums[OWNERS + 1][MEMORY_ACTION_COUNT];
    int rows;
    int warnings;
    Capture capture;
    MemoryOptions options;
    MemoryTable *table;
} Listening;

static void on_memory(Sink *sink, const MemoryChange *change)
{
    Listening *self = (Listening *)sink;
    memory_amount_add(&self->sums[change->thread_id][change->action], change->amount, 1);
    self->rows++;
}

static void on_warning(Sink *sink, G_GNUC_UNUSED const char *message)
{
    ((Listening *)sink)->warnings++;
}

static void listen_to_table(Listening *self, MemoryOptions options)
{
    *self = (Listening){.sink = {.memory = on_memory, .warning = on_warning},
                        .capture = {.sink = &self->sink},
                        .options = options};
    self->table = memory_table_new(&self->capture, &self->options, "--heap");
}

static void allocate(Listening *self, BlockEvent event, uint32_t owner, int64_t size_bytes)
{
    memory_table_add(self->table, &event,
                     &(MemoryChange){.thread_id = owner, .amount = {1, size_bytes}}, 0);
}

static int64_t held_bytes(const Listening *self, uint32_t owner)
{
    int64_t bytes = 0;
    for (MemoryAction action = 0; action < MEMORY_ACTION_COUNT; action++)
        bytes += memory_action_sign(action) * self->sums[owner][action].bytes;
    return bytes;
}

TEST(memory_table, random_ranges_agree_with_a_table_of_pages)
{
    Listening self;
    listen_to_table(&self, memory_options_default());
    uint32_t owners[64] = {0};
    int64_t page_bytes = getpagesize();
    for (int64_t time_ns = 1; time_ns <= 3000; time_ns++) {
        int first = g_test_rand_int_range(0, 64),
            count = g_test_rand_int_range(1, MIN(65 - first, 20));
        uint32_t owner = g_test_rand_bit() ? g_test_rand_int_range(1, OWNERS + 1) : 0;
        BlockEvent event = {1, SPACE_MAPPED, (first + 1) * page_bytes, time_ns};
        if (owner)
            allocate(&self, event, owner, count * page_bytes);
        else
            memory_table_unmap(self.table, &event, count * page_bytes - 1);
        int64_t expected[OWNERS + 1] = {0};
        for (int page = 0; page < 64; page++) {
            owners[page] = page >= first && page < first + count ? owner : owners[page];
            expected[owners[page]] += page_bytes;
        }
        for (owner = 1; owner <= OWNERS; owner++)
            g_assert_cmpint(held_bytes(&self, owner), ==, expected[owner]);
    }
    memory_table_end_process(self.table, 1, 4000, true);
    for (uint32_t owner = 1; owner <= OWNERS; owner++) {
        const MemoryAmount *sums = self.sums[owner];
        g_assert_cmpint(held_bytes(&self, owner), ==, 0);
        g_assert_cmpint(sums[MEMORY_ALLOCATED].count, ==,
                        sums[MEMORY_FREED].count + sums[MEMORY_EXITED].count);
    }
    memory_table_free(self.table, 4000);
}

TEST(memory_table, a_late_free_does_not_take_the_next_block_at_its_address)
{
    Listening self;
    listen_to_table(&self, memory_options_default());
    allocate(&self, (BlockEvent){1, SPACE_HEAP, 4096, 10}, 1, 100);
    allocate(&self, (BlockEvent){1, SPACE_HEAP, 4096, 30}, 2, 200);
    allocate(&self, (BlockEvent){2, SPACE_HEAP, 4096, 15}, 3, 300);
    memory_table_release(self.table, &(BlockEvent){1, SPACE_HEAP, 4096, 20});
    memory_table_release(self.table, &(BlockEvent){1, SPACE_PINNED, 4096, 40});
    g_assert_cmpint(held_bytes(&self, 1), ==, 0);
    g_assert_cmpint(held_bytes(&self, 2), ==, 200);
    g_assert_cmpint(held_bytes(&self, 3), ==, 300);
    memory_table_free(self.table, 50);
}

TEST(memory_table, the_oldest_blocks_are_evicted_and_counted)
{
    Listening self;
    listen_to_table(&self, (MemoryOptions){.allocated_addresses_lru_len = 1024});
    for (int i = 0; i < 1100; i++)
        allocate(&self, (BlockEvent){1, SPACE_HEAP, 16 * (uint64_t)i, i}, i < 100 ? 1 : 2, 8);
    memory_table_release(self.table, &(BlockEvent){1, SPACE_HEAP, 0, 2000});
    g_assert_cmpint(self.sums[1][MEMORY_EVICTED].count, ==, 76);
    g_assert_cmpint(held_bytes(&self, 1), ==, 24 * 8L);
    g_assert_cmpint(held_bytes(&self, 2), ==, 1000 * 8L);
    g_assert_cmpint(self.warnings, ==, 1);
    memory_table_free(self.table, 2000);
}

TEST(memory_table, a_report_interval_gives_one_row_for_each_action_of_an_owner)
{
    Listening self;
    MemoryOptions options = memory_options_default();
    options.report_interval_ns = options.restate_interval_ns = 10 * NS_PER_S;
    listen_to_table(&self, options);
    int64_t now_ns = clock_now_ns();
    for (int i = 0; i < 1000; i++)
        allocate(&self, (BlockEvent){1, SPACE_HEAP, i % 10, now_ns}, 1, 8);
    g_assert_cmpint(self.rows, ==, 0);
    memory_table_tick(self.table, now_ns + 10 * NS_PER_S);
    memory_table_tick(self.table, now_ns + 19 * NS_PER_S);
    g_assert_cmpint(self.rows, ==, 3);
    g_assert_cmpint(self.sums[1][MEMORY_ALLOCATED].bytes, ==, 8000);
    g_assert_cmpint(self.sums[1][MEMORY_HELD].bytes, ==, 80);
    memory_table_free(self.table, now_ns + 20 * NS_PER_S);
}

static void note_time(void *times, int64_t time_ns, G_GNUC_UNUSED void *item)
{
    g_array_append_val((GArray *)times, time_ns);
}

TEST(memory_sorter, it_mends_disorder_within_its_length_and_counts_the_rest)
{
    g_autoptr(GArray) times = g_array_new(FALSE, FALSE, sizeof(int64_t));
    Sorter *sorter = sorter_new(50, 1000, note_time, times);
    for (int i = 0; i < 500; i++)
        sorter_add(sorter, 100 + i - g_test_rand_int_range(0, 50), NULL);
    for (guint i = 1; i < times->len; i++)
        g_assert_cmpint(g_array_index(times, int64_t, i - 1), <=, g_array_index(times, int64_t, i));
    sorter_add(sorter, 0, NULL);
    sorter_add(sorter, 5000, NULL);
    sorter_advance(sorter, 5999);
    SorterCounts counts = sorter_counts(sorter);
    g_assert_cmpint(counts.dequeued_by_length, ==, 452);
    g_assert_cmpint(counts.dequeued_by_interval, ==, 49);
    g_assert_cmpint(counts.time_backtracked, ==, 1);
    g_assert_cmpint(counts.pending, ==, 1);
    sorter_free(sorter);
    g_assert_cmpint(times->len, ==, 502);
}
