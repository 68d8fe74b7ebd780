#include "analysis/quality.h"

#include "store/labels.h"

Quality quality_measure(const Profile *profile)
{
    const Recording *recording = profile->recording;
    const RecordedBinary *binaries = (const RecordedBinary *)recording->binaries->data;
    g_autofree int64_t *unnamed_by_binary = g_new0(int64_t, recording->binaries->len);
    int64_t most = 0;
    Quality quality = {.samples = profile->count};
    for (guint i = 0; i < profile->entries->len; i++) {
        const ProfileEntry *entry = &g_array_index(profile->entries, ProfileEntry, i);
        const RecordedStack *stack = recording_stack(recording, entry->stack_id);
        if (stack_wait_label(recording, stack))
            stack = recording_stack(recording, stack->caller_id);
        const RecordedFrame *frame = recording_frame(recording, stack->frame_id);
        quality.by_end[MIN(stack->end, STACK_END_COUNT)] += entry->count;
        if (stack_end_is_truncated(stack->end))
            quality.truncated += entry->count;
        if (frame && frame->binary->kind == BINARY_KERNEL)
            quality.in_kernel += entry->count;
        if (!frame || frame->naming.level >= NAMING_SYMBOL)
            continue;
        quality.unnamed += entry->count;
        int64_t *unnamed = &unnamed_by_binary[frame->binary - binaries];
        *unnamed += entry->count;
        if (*unnamed > most) {
            most = *unnamed;
            quality.most_unnamed = frame->binary;
        }
    }
    return quality;
}
