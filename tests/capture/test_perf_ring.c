#include "capture/perf/ring.h"
#include "unit.h"

#define RING_WORDS 32

typedef struct {
    struct perf_event_mmap_page page;
    uint64_t words[RING_WORDS];
} Ring;

static void push(Ring *ring, const void *word)
{
    memcpy(&ring->words[ring->page.data_head / 8 % RING_WORDS], word, 8);
    ring->page.data_head += 8;
}

static void check_count_goes_on(void *expected, const struct perf_event_header *header, Cursor body)
{
    g_assert_cmpuint(body.size, ==, header->size - sizeof *header);
    while (cursor_remaining(&body))
        g_assert_cmpuint(cursor_u64(&body), ==, (*(uint64_t *)expected)++);
}

TEST(perf_ring, joins_records_that_wrap_around)
{
    Ring ring = {.page = {.data_offset = offsetof(Ring, words), .data_size = sizeof ring.words}};
    uint64_t written = 0, read = 0;
    for (int round = 0; round < 300; round++) {
        for (int record = 0; record < 3; record++) {
            int count = g_test_rand_int_range(0, 10);
            push(&ring, &(struct perf_event_header){.size = 8 + 8 * count});
            for (; count > 0; count--, written++)
                push(&ring, &written);
        }
        perf_ring_drain(&ring.page, check_count_goes_on, &read);
        g_assert_cmpuint(read, ==, written);
        g_assert_cmpuint(ring.page.data_tail, ==, ring.page.data_head);
    }
}
