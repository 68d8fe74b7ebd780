#include "capture/bpf/stack_finisher.h"

typedef struct {
    StackBuilder *builder;
    KernelTables *tables;
    Interpreters *interpreters;
    const TaskProcess *process;
    uint64_t identity;
} Loader;

static void load_tables(void *data, const Mapping *mapping, const Frame *frame)
{
    const Loader *loader = data;
    kernel_tables_add_chunk(loader->tables, stack_builder_tables(loader->builder), frame);
    if (loader->process->end_ns)
        return;
    interpreters_notice(loader->interpreters, loader->process->pid, mapping);
    /* A JIT may have thousands of regions; their runs take one entry each. */
    Mapping wide = address_space_widen(loader->process->space, mapping);
    kernel_tables_add_mapping(loader->tables, loader->process->pid, loader->identity, &wide);
}

static StackEnd add_user_frames(Loader *loader, const BpfStackEvent *event)
{
    const BpfStackRecord *record = &event->record;
    /* A frame's address was found by the rule of the frame before, so the first one for which the
     * kernel took the wrong table is still true itself. */
    for (const BpfFrame *frame = event->frames; frame < event->frames + record->user_count;
         frame++) {
        const Mapping *mapping =
            stack_builder_add_at(loader->builder, frame->address, frame->stack_pointer);
        if (record->end == STACK_32_BIT_TASK)
            break;
        if (!mapping)
            return STACK_UNKNOWN_CODE;
        if (kernel_tables_binary_id(mapping->binary) != frame->binary_id ||
            (uint32_t)(frame->address - mapping->bias) != frame->offset)
            return STACK_STALE_MAPPING;
    }
    if (record->end != BPF_STACK_UNFINISHED)
        return record->end;
    if (!event->has_state)
        return STACK_COPY_ENDED;
    return stack_builder_unwind(loader->builder, event->state, &event->copy, load_tables, loader);
}

/* A wait that began before its runtime was recognised may last for the whole recording. */
static ScriptTrace find_script(Interpreters *interpreters, const TaskThread *thread,
                               const BpfStackEvent *event)
{
    const BpfStackRecord *record = &event->record;
    ScriptTrace trace = event->script;
    if (record->header.slot == BPF_SLOT_SWITCH && event->has_state &&
        interpreters_came_late(interpreters, thread->process->pid, &trace))
        interpreters_walk(interpreters, thread,
                          &(BlockedThread){&event->state, record->payload[0], record->payload[1]},
                          &trace);
    return trace;
}

Stack bpf_stack_finish(const Capture *capture, KernelTables *tables, const TaskThread *thread,
                       const BpfStackEvent *event)
{
    StackBuilder *builder = capture->stacks;
    stack_builder_begin(builder, thread->process, event->event.time_ns, event->kernel_addresses,
                        event->record.kernel_count);
    Loader loader = {builder, tables, capture->interpreters, thread->process,
                     event->record.identity};
    Stack stack = stack_builder_end(builder, add_user_frames(&loader, event));
    ScriptTrace script = find_script(capture->interpreters, thread, event);
    return interpreters_merge(capture->interpreters, thread, builder, stack, &script);
}
