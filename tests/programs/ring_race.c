/* Writers and a reader of one channel, at the same addresses so that ThreadSanitizer sees both.
 * Threads come and go, so rings and blocks are reused. Each numbers its records, and the reader
 * checks that they come whole and in order. It prints how many it read. */
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>

#include "capture/channel/ring_reader.h"
#include "transport/ring.h"

#define ROUNDS 10
#define WRITERS 3
#define RECORDS 10000
#define RINGS (ROUNDS * WRITERS)

const ChannelKind channel_kind = {
    .name = "race", .variable = "NONE", .size_bytes = sizeof(Channel)};

static void *write_records(void *unused)
{
    for (uint64_t number = 0; number < RECORDS; number++) {
        uint64_t words[RECORD_MAX_EXTRA];
        for (int i = 0; i < RECORD_MAX_EXTRA; i++)
            words[i] = number + i;
        RingWriter *writer = ring_enter();
        if (!ring_open(writer) || !ring_write(writer, RECORD_FIRST_OWN_TYPE, number, ring_now(),
                                              words, number % (RECORD_MAX_EXTRA + 1)))
            abort();
        ring_leave(writer);
    }
    return unused;
}

static void *start_writers(void *unused)
{
    for (int round = 0; round < ROUNDS; round++) {
        pthread_t threads[WRITERS];
        for (int i = 0; i < WRITERS; i++)
            pthread_create(&threads[i], NULL, write_records, NULL);
        for (int i = 0; i < WRITERS; i++)
            pthread_join(threads[i], NULL);
    }
    return unused;
}

static void read_records(RingReader *reader, uint64_t *expected)
{
    RingPass pass = {TICKS_MONOTONIC, 0, UINT64_MAX, CHANNEL_BLOCKS};
    for (RingRecord record; ring_reader_next(reader, &pass, &record); ++*expected) {
        if (record.subject != *expected || record.extra_count != *expected % (RECORD_MAX_EXTRA + 1))
            abort();
        for (unsigned i = 0; i < record.extra_count; i++) {
            if (ring_record_extra(&record, i) != *expected + i)
                abort();
        }
    }
}

int main(void)
{
    channel_open();
    channel_header->invitation.owner = 1;
    Channel *channel = channel_map();
    RingReader readers[RINGS];
    uint64_t counts[RINGS] = {0}, total = 0;
    for (int i = 0; i < RINGS; i++)
        readers[i] = ring_reader_over(channel, i);

    pthread_t starter;
    pthread_create(&starter, NULL, start_writers, NULL);
    for (int closed = 0, i = 0; closed < RINGS; i = (i + 1) % RINGS) {
        uint32_t state = shared_acquire(channel->rings[i].state);
        if (state != RING_UNUSED)
            read_records(&readers[i], &counts[i]);
        if (state == RING_CLOSED) {
            ring_reader_release(&readers[i]);
            readers[i] = ring_reader_over(channel, i);
            total += counts[i];
            counts[i] = 0;
            closed++;
        }
    }
    pthread_join(starter, NULL);
    printf("%llu\n", (unsigned long long)total);
    return 0;
}
