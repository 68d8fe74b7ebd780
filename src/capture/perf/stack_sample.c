#include "capture/perf/stack_sample.h"

#include "capture/perf/registers.h"
#include "unwind/arch.h"

#define USUAL_PARTS                                                                                \
    (PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_ID | PERF_SAMPLE_CPU |                       \
     PERF_SAMPLE_CALLCHAIN | PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER)

struct perf_event_attr stack_sample_attributes(uint64_t event, uint64_t period,
                                               uint32_t stack_bytes)
{
    return (struct perf_event_attr){
        .type = PERF_TYPE_SOFTWARE,
        .config = event,
        .sample_period = period,
        .sample_type = USUAL_PARTS,
        .sample_regs_user = perf_registers_mask,
        .sample_stack_user = stack_bytes,
        .exclude_callchain_user = 1,
        .exclude_idle = 1,
    };
}

/* The fields come in the order given under PERF_RECORD_SAMPLE in <linux/perf_event.h>. */
StackSample *stack_sample_parse_as(const PerfEvents *events, Cursor *record, uint64_t sample_type,
                                   size_t max_stack_bytes, Event event)
{
    StackSample head = {.event = event};
    head.task.pid = (int32_t)cursor_u32(record);
    head.task.tid = (int32_t)cursor_u32(record);
    head.task.time_ns = head.event.time_ns = (int64_t)cursor_u64(record);
    head.attachment = perf_events_attachment(events, cursor_u64(record));
    head.stream_id = sample_type & PERF_SAMPLE_STREAM_ID ? cursor_u64(record) : 0;
    head.cpu = (int32_t)(uint32_t)cursor_u64(record);
    head.period = sample_type & PERF_SAMPLE_PERIOD ? cursor_u64(record) : 0;
    Cursor chain = cursor_slice(record, (uint16_t)cursor_u64(record) * sizeof(uint64_t));
    Cursor raw = cursor_slice(record, sample_type & PERF_SAMPLE_RAW ? cursor_u32(record) : 0);
    head.abi = sample_type & PERF_SAMPLE_REGS_USER ? cursor_u64(record) : PERF_SAMPLE_REGS_ABI_NONE;
    if (head.abi != PERF_SAMPLE_REGS_ABI_NONE)
        head.state = perf_registers_read(record);
    Cursor stack =
        cursor_slice(record, sample_type & PERF_SAMPLE_STACK_USER ? cursor_u64(record) : 0);
    uint64_t copied_bytes = stack.size ? cursor_u64(record) : 0;
    if (record->failed || head.task.pid < 0)
        return NULL;

    head.stack_bytes = MIN(copied_bytes, MIN(stack.size, max_stack_bytes));
    head.raw_bytes = raw.size;
    head.event.size_bytes = sizeof head + chain.size + head.stack_bytes + raw.size;
    StackSample *sample = g_malloc(head.event.size_bytes);
    *sample = head;
    while (cursor_remaining(&chain)) {
        uint64_t address = cursor_u64(&chain);
        if (address < PERF_CONTEXT_MAX) /* those above are markers */
            sample->words[sample->kernel_count++] = address;
    }
    cursor_copy(&stack, sample->words + sample->kernel_count, sample->stack_bytes);
    cursor_copy(&raw, (uint8_t *)(sample->words + sample->kernel_count) + sample->stack_bytes,
                raw.size);
    return sample;
}

StackSample *stack_sample_parse(const PerfEvents *events, Cursor *record,
                                void (*handle)(void *owner, const Event *event), void *owner)
{
    g_autofree StackSample *sample = stack_sample_parse_as(
        events, record, USUAL_PARTS, SIZE_MAX, (Event){.handle = handle, .owner = owner});
    return sample && sample->task.pid ? g_steal_pointer(&sample) : NULL;
}

/* Inside execve, the registers are the old program's while the memory is already the new one's. */
static bool is_between_programs(const StackSample *sample, TaskProcess *process)
{
    if (sample->kernel_count == 0 ||
        (sample->stack_bytes && address_space_find(process->space, sample->state.pc, INT64_MAX)))
        process->is_loading = false;
    return sample->kernel_count &&
           (process->is_loading ||
            (sample->stack_bytes == 0 && perf_registers_suggest_exec(&sample->state)));
}

static StackEnd unwind(StackBuilder *builder, const StackSample *sample, TaskProcess *process)
{
    /* io_uring's workers have user registers, all zero. */
    if (sample->abi == PERF_SAMPLE_REGS_ABI_NONE || sample->state.pc == 0 ||
        is_between_programs(sample, process))
        return STACK_KERNEL_ONLY;
    if (sample->abi == PERF_SAMPLE_REGS_ABI_32) {
        stack_builder_add(builder, sample->state.pc);
        return STACK_32_BIT_TASK;
    }
    StackCopy copy = {sample->state.registers[ARCH_STACK_POINTER],
                      (const uint8_t *)(sample->words + sample->kernel_count), sample->stack_bytes,
                      0, NULL};
    return stack_builder_unwind(builder, sample->state, &copy, NULL, NULL);
}

Stack stack_sample_unwind(const StackSample *sample, StackBuilder *builder, TaskProcess *process)
{
    stack_builder_begin(builder, process, sample->event.time_ns, sample->words,
                        sample->kernel_count);
    return stack_builder_end(builder, unwind(builder, sample, process));
}
