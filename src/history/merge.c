#include "history/merge.h"

#include <fcntl.h>
#include <stdio.h>

#include "history/adder.h"

#define BLOCK_ROWS 24000
#define MAX_NAMES_BYTES (6 << 20)
#define MAX_SINGLE_SPANS 20 /* in a step */

typedef struct {
    const MergeOrder *order;
    Adder *adder;
    Descriptor fd;
    int64_t offset_bytes;
    int64_t step;     /* of the last block that was read */
    int64_t start_ns; /* of those that are not written yet */
    int64_t end_ns;
} Merge;

static bool write_block(Merge *merge)
{
    g_autoptr(Rows) rows = adder_take(merge->adder);
    rows->start_ns = merge->start_ns;
    rows->end_ns = merge->end_ns;
    merge->start_ns = INT64_MAX;
    merge->end_ns = INT64_MIN;
    g_autoptr(GBytes) block = block_encode(adder_names(merge->adder), rows);
    int64_t offset_bytes = merge->offset_bytes;
    merge->offset_bytes += (int64_t)g_bytes_get_size(block);
    return segment_write(merge->fd, block, offset_bytes);
}

static void reach(Merge *merge, int64_t start_ns, int64_t end_ns)
{
    merge->start_ns = MIN(merge->start_ns, start_ns);
    merge->end_ns = MAX(merge->end_ns, end_ns);
}

/* Blocks end between steps, so that a step's rows are summed once. */
static bool add_rows(Merge *merge, const Rows *rows)
{
    int64_t step = step_number(rows->start_ns / 2 + rows->end_ns / 2, merge->order->step_ns);
    if (step != merge->step && adder_row_count(merge->adder) >= BLOCK_ROWS && !write_block(merge))
        return false;
    merge->step = step;
    reach(merge, rows->start_ns, rows->end_ns);
    adder_add(merge->adder, rows);
    return true;
}

static MergeResult add_segment(Merge *merge, Segment *segment)
{
    const MergeOrder *order = merge->order;
    if (!segment_open(segment, order->folder_fd))
        return errno == ENOENT ? MERGE_GIVEN_UP : MERGE_FAILED;
    g_autoptr(Names) names = names_new();
    adder_set_source(merge->adder, names);
    SegmentReader reader = {.segment = segment, .names = names};
    for (Rows *next; (next = segment_next(&reader, INT64_MIN, INT64_MAX));) {
        g_autoptr(Rows) rows = next;
        if (!add_rows(merge, rows))
            return MERGE_FAILED;
        if (!order->pause(order->data))
            return MERGE_GIVEN_UP;
    }
    descriptor_clear(&segment->fd);
    if (reader.has_met_damage) {
        Window window = {segment->start_ns, segment->end_ns - segment->start_ns};
        reach(merge, segment->start_ns, segment->end_ns);
        adder_warn(merge->adder, window, "some of this time is missing, since a file was damaged");
        g_ptr_array_add(order->damaged, g_strdup(segment->name));
    }
    errno = reader.error_number;
    return reader.error_number ? MERGE_FAILED : MERGE_DONE;
}

/* The new name must be on the disk before the old ones leave it. */
static bool replace(Merge *merge, size_t count)
{
    const MergeOrder *order = merge->order;
    const Segment *old = order->segments;
    Segment merged = segment_of(old->first_serial, old[count - 1].last_serial, order->step_ns);
    if (!write_block(merge) || fdatasync(merge->fd) < 0 ||
        renameat(order->folder_fd, MERGE_DRAFT, order->folder_fd, merged.name) < 0)
        return false;
    fsync(order->folder_fd);
    for (size_t i = 0; i < count; i++)
        unlinkat(order->folder_fd, old[i].name, 0);
    return true;
}

MergeResult merge_segments(const MergeOrder *order)
{
    g_auto(Descriptor) fd = segment_create(order->folder_fd, MERGE_DRAFT);
    if (fd < 0)
        return MERGE_FAILED;
    HistoryQuery query = {INT64_MIN, INT64_MAX, order->step_ns, .keeps_ids = true};
    Adder *adder = adder_new(&(AdderOptions){&query, MAX_SINGLE_SPANS, .is_merging = true});
    Merge merge = {order, adder, fd, .start_ns = INT64_MAX, .end_ns = INT64_MIN};
    MergeResult result = MERGE_DONE;
    size_t count = 0;
    while (result == MERGE_DONE && count < order->segment_count &&
           names_memory_bytes(adder_names(adder)) < MAX_NAMES_BYTES)
        result = add_segment(&merge, &order->segments[count++]);
    if (result == MERGE_DONE && !replace(&merge, count))
        result = MERGE_FAILED;
    int saved_errno = errno;
    adder_free(adder);
    unlinkat(order->folder_fd, MERGE_DRAFT, 0);
    errno = saved_errno;
    return result;
}
