#include "recorder/flight/slice.h"

#include "base/cursor.h"

static const size_t event_bytes[ENTRY_KIND_COUNT] = {
    [ENTRY_SAMPLE] = sizeof(Sample),
    [ENTRY_MEMORY] = sizeof(MemoryChange),
    [ENTRY_SYSTEM_CALLS] = sizeof(SystemCalls),
    [ENTRY_LOSS] = sizeof(Loss),
    [ENTRY_SPAN] = sizeof(ThreadSpan),
    [ENTRY_COUNTER] = sizeof(CounterReading),
    [ENTRY_TALLY] = sizeof(Tally),
    [ENTRY_PIPELINE_ROW] = sizeof(KeptRow),
    [ENTRY_STRETCH] = sizeof(Stretch),
    [ENTRY_INTERRUPTION] = sizeof(Interruption),
    [ENTRY_BLOCK_REQUEST] = sizeof(BlockRequest),
    [ENTRY_CPU_FREQUENCY] = sizeof(CpuFrequency),
    [ENTRY_READING] = sizeof(Reading),
};

/* An entry is its kind in one byte, a pointer to its stack if this bit of that is set, and then the
 * event. A sample's fields follow it. */
#define HAS_STACK 0x80

typedef struct {
    Stack stack;
    Frame frames[];
} KeptStack;

Slice *slice_new(int64_t opened_ns)
{
    Slice *slice = g_atomic_rc_box_new(Slice);
    *slice = (Slice){
        .opened_ns = opened_ns,
        .bytes = g_byte_array_new(),
        .stacks = g_hash_table_new_full(stack_hash, stacks_equal, g_free, NULL),
        .binaries = g_hash_table_new_full(NULL, NULL, (GDestroyNotify)binary_unref, NULL),
    };
    return slice;
}

Slice *slice_ref(Slice *slice)
{
    return g_atomic_rc_box_acquire(slice);
}

static void clear_slice(void *data)
{
    Slice *slice = data;
    g_byte_array_unref(slice->bytes);
    g_hash_table_unref(slice->stacks);
    g_hash_table_unref(slice->binaries);
}

void slice_unref(Slice *slice)
{
    g_atomic_rc_box_release_full(slice, clear_slice);
}

size_t slice_size_bytes(const Slice *slice)
{
    return slice->bytes->len + slice->stack_bytes;
}

static const Stack *keep_stack(Slice *slice, const Stack *stack)
{
    KeptStack *kept = g_hash_table_lookup(slice->stacks, stack);
    if (kept)
        return &kept->stack;
    size_t size = sizeof *kept + stack->frame_count * sizeof(Frame);
    kept = g_malloc(size);
    kept->stack = (Stack){kept->frames, stack->frame_count, stack->end};
    for (size_t i = 0; i < stack->frame_count; i++) {
        kept->frames[i] = stack->frames[i];
        if (!g_hash_table_contains(slice->binaries, stack->frames[i].binary))
            g_hash_table_add(slice->binaries, binary_ref(stack->frames[i].binary));
    }
    g_hash_table_add(slice->stacks, kept);
    slice->stack_bytes += size;
    return &kept->stack;
}

void slice_add(Slice *slice, EntryKind kind, const void *event, const Stack *stack)
{
    uint8_t tag = kind | (stack ? HAS_STACK : 0);
    g_byte_array_append(slice->bytes, &tag, 1);
    if (stack) {
        const void *kept = keep_stack(slice, stack);
        g_byte_array_append(slice->bytes, (const void *)&kept, sizeof kept);
    }
    g_byte_array_append(slice->bytes, event, event_bytes[kind]);
    if (kind == ENTRY_SAMPLE) {
        const Sample *sample = event;
        g_byte_array_append(slice->bytes, sample->fields, sample->field_bytes);
    }
}

bool slice_next(const Slice *slice, size_t *position, Entry *entry)
{
    Cursor cursor = cursor_over(slice->bytes->data, slice->bytes->len);
    cursor_seek(&cursor, *position);
    if (!cursor_remaining(&cursor))
        return false;
    uint8_t tag = cursor_u8(&cursor);
    const void *stack = NULL;
    if (tag & HAS_STACK)
        cursor_copy(&cursor, &stack, sizeof stack);
    entry->kind = tag & ~HAS_STACK;
    cursor_copy(&cursor, &entry->sample, event_bytes[entry->kind]);
    if (entry->kind == ENTRY_SAMPLE)
        entry->sample.fields = cursor_take(&cursor, entry->sample.field_bytes);
    *position = cursor.position;

    if (entry->kind == ENTRY_SAMPLE && stack)
        entry->sample.stack = *(const Stack *)stack;
    else if (entry->kind == ENTRY_MEMORY && stack)
        entry->memory.stack = *(const Stack *)stack;
    else if (entry->kind == ENTRY_STRETCH)
        entry->stretch.stack = stack;
    else if (entry->kind == ENTRY_INTERRUPTION)
        entry->interruption.stack = stack;
    else if (entry->kind == ENTRY_SYSTEM_CALLS)
        entry->system_calls.stack = stack;
    return true;
}
