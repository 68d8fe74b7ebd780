#include "capture/memory/shim_records.h"

#include <sys/mman.h>

#include "capture/memory/estimate.h"
#include "unwind/state.h"

#define MIRROR_BYTES (HEAP_MIRROR_WORDS * sizeof(uint64_t))

/* Only the pages that the thread's stack reaches are ever touched. */
static void update_mirror(ShimThread *thread, const ShimRecord *record)
{
    if (!thread->mirror) {
        void *pages =
            mmap(NULL, MIRROR_BYTES, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        thread->mirror = pages == MAP_FAILED ? NULL : pages;
    }
    for (unsigned i = 0; thread->mirror && i < record->word_count; i++)
        thread->mirror[(record->subject + i) % HEAP_MIRROR_WORDS] = record->words[i];
}

static Stack unwind_mirror(StackBuilder *builder, const TaskProcess *process,
                           const ShimRecord *record)
{
    const uint64_t *words = record->words, *mirror = record->thread->mirror;
    UnwindState state = {.pc = words[HEAP_WORD_PC],
                         .known = UNWIND_BIT(ARCH_STACK_POINTER) | UNWIND_BIT(ARCH_FRAME_POINTER) |
                                  UNWIND_BIT(ARCH_EXTRA_REGISTER)};
    uint64_t start = state.registers[ARCH_STACK_POINTER] = words[HEAP_WORD_STACK_POINTER];
    state.registers[ARCH_FRAME_POINTER] = words[HEAP_WORD_FRAME_POINTER];
    state.registers[ARCH_EXTRA_REGISTER] = words[HEAP_WORD_EXTRA_REGISTER];

    size_t size = mirror ? MIN(record->subject, HEAP_MIRROR_WORDS) * sizeof *mirror : 0;
    size_t offset = start / sizeof *mirror * sizeof *mirror % MIRROR_BYTES;
    size_t unwrapped = MIN(size, MIRROR_BYTES - offset);
    StackCopy wrapped = {start + unwrapped, (const uint8_t *)mirror, size - unwrapped, 0, NULL};
    StackCopy copy = {start, mirror ? (const uint8_t *)mirror + offset : NULL, unwrapped, 0,
                      &wrapped};
    stack_builder_begin(builder, process, record->time_ns, NULL, 0);
    return stack_builder_end(builder, stack_builder_unwind(builder, state, &copy, NULL, NULL));
}

/* A stack ends in the function that asked for the memory. A mark is made through the C library. */
static Stack without_shim(Stack stack, const Binary *shim)
{
    size_t count = stack.frame_count > 1 && stack.frames[1].binary == shim;
    while (count < stack.frame_count && stack.frames[count].binary == shim)
        count++;
    return (Stack){stack.frames + count, stack.frame_count - count, stack.end};
}

static MemoryAmount estimate(const ShimContext *context, const ShimRecord *record)
{
    uint64_t size_bytes = record->words[HEAP_WORD_SIZE];
    bool is_sampled = record->type == HEAP_RECORD_ALLOCATED && context->interval_bytes > 1;
    return memory_estimate(size_bytes,
                           is_sampled ? -expm1(-(double)size_bytes / context->interval_bytes) : 1);
}

static void add_block(const ShimContext *context, ShimProcess *process, const ShimRecord *record)
{
    Capture *capture = context->capture;
    uint64_t pc = record->words[HEAP_WORD_PC];
    TaskKey key = {process->key.pid, record->thread->tid, record->time_ns, process->name,
                   record->thread->name};
    TaskThread *thread = tasks_find_running(capture->tasks, &key, pc);
    uint32_t thread_id = tasks_thread_id(capture->tasks, thread);
    process->id = process->id ?: thread->process->id;
    process->key.time_ns = record->time_ns;

    g_autoptr(Stack) marked = context->marked ? waiting_stacks_take(context->marked, key.pid,
                                                                    record->words[HEAP_WORD_MARK])
                                              : NULL;
    Stack stack = marked && marked->end != STACK_COPY_ENDED
                      ? *marked
                      : unwind_mirror(capture->stacks, thread->process, record);
    const Mapping *shim = address_space_find(thread->process->space, pc, record->time_ns);
    bool is_heap = record->type == HEAP_RECORD_ALLOCATED;
    memory_table_add(context->table,
                     &(BlockEvent){process->id, is_heap ? SPACE_HEAP : SPACE_MAPPED,
                                   record->words[HEAP_WORD_ADDRESS], record->time_ns},
                     &(MemoryChange){.kind = is_heap ? MEMORY_HEAP : MEMORY_MAPPED,
                                     .device = MEMORY_NO_DEVICE,
                                     .thread_id = thread_id,
                                     .amount = estimate(context, record),
                                     .stack = without_shim(stack, shim ? shim->binary : NULL)},
                     0);
}

/* The kernel's record of the end may have yet to come. An exec leaves the threads as they were. */
static void end_process(const ShimContext *context, const ShimProcess *process, int64_t time_ns)
{
    const TaskProcess *task = tasks_find(context->capture->tasks, &process->key)->process;
    bool is_known = task->id == process->id && task->end_ns;
    memory_table_end_process(context->table, process->id, is_known ? task->end_ns : time_ns,
                             !is_known || !task->live_threads);
}

static void free_thread(ShimThread *thread)
{
    if (thread->mirror)
        munmap(thread->mirror, MIRROR_BYTES);
    g_free(thread);
}

void shim_record_apply(const ShimContext *context, ShimProcess *process, const ShimRecord *record)
{
    BlockEvent event = {process->id, SPACE_HEAP, record->words[HEAP_WORD_ADDRESS], record->time_ns};
    switch (record->type) {
    case HEAP_RECORD_STACK:
        update_mirror(record->thread, record);
        break;
    case HEAP_RECORD_ALLOCATED:
    case HEAP_RECORD_MAPPED:
    case HEAP_RECORD_REMAPPED:
        if (record->type != HEAP_RECORD_REMAPPED || record->thread->has_unmapped)
            add_block(context, process, record);
        break;
    case HEAP_RECORD_FREED:
        memory_table_release(context->table, &event);
        break;
    case HEAP_RECORD_UNMAPPED:
        record->thread->has_unmapped =
            memory_table_unmap(context->table, &event, record->words[HEAP_WORD_SIZE]);
        break;
    case SHIM_THREAD_CLOSED:
        free_thread(record->thread);
        break;
    case SHIM_PROCESS_ENDED:
    case SHIM_PROCESS_LEFT:
        if (record->type == SHIM_PROCESS_ENDED && process->id)
            end_process(context, process, record->time_ns);
        g_free(process);
        break;
    default:
        break;
    }
}
