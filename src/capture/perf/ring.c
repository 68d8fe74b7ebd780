#include "capture/perf/ring.h"

void perf_ring_drain(struct perf_event_mmap_page *page, PerfRecordHandler handle, void *data)
{
    const uint8_t *ring = (const uint8_t *)page + page->data_offset;
    uint64_t head = __atomic_load_n(&page->data_head, __ATOMIC_ACQUIRE);

    /* Records are multiples of 8 bytes, so a header is never split by the ring's end. */
    for (uint64_t tail = page->data_tail; tail < head;) {
        size_t position = tail % page->data_size;
        struct perf_event_header header;
        memcpy(&header, ring + position, sizeof header);
        if (header.size < sizeof header)
            break;

        const uint8_t *record = ring + position;
        uint8_t joined[UINT16_MAX];
        size_t before_end = page->data_size - position;
        if (header.size > before_end) {
            memcpy(joined, record, before_end);
            memcpy(joined + before_end, ring, header.size - before_end);
            record = joined;
        }
        handle(data, &header, cursor_over(record + sizeof header, header.size - sizeof header));
        tail += header.size;
    }
    __atomic_store_n(&page->data_tail, head, __ATOMIC_RELEASE);
}
