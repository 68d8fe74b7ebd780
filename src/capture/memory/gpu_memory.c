#include "capture/memory/gpu_memory.h"

#define MAX_CONTEXT_DEPTH 256

uint64_t gpu_call_size_bytes(const GpuCall *call)
{
    const BpfCall *record = &call->call->record;
    if (call->function->shape != CUDA_ALLOCATE_PITCHED)
        return record->arguments[1];
    return (gpu_call_has_succeeded(record) ? record->outputs[1] : record->arguments[2]) *
           record->arguments[3];
}

static BlockEvent block_event(const GpuCall *call, MemorySpace space, uint64_t address)
{
    return (BlockEvent){call->call->process->id, space, address, call->time_ns};
}

/* What comes from a pool or from cuMemCreate outlives the context. */
void gpu_memory_allocate(const GpuCall *call)
{
    const BpfCall *record = &call->call->record;
    CudaShape shape = call->function->shape;
    GpuPlace place = gpu_process_place(call->process, call->thread);
    BlockEvent event = block_event(call, SPACE_DEVICE, record->outputs[0]);
    MemoryKind kind = shape == CUDA_ALLOCATE_MANAGED ? MEMORY_MANAGED : MEMORY_DEVICE;
    if (shape == CUDA_ALLOCATE_HOST || shape == CUDA_REGISTER_HOST) {
        kind = MEMORY_PINNED;
        event.space = SPACE_PINNED;
        event.address = shape == CUDA_REGISTER_HOST ? record->arguments[0] : event.address;
    } else if (shape == CUDA_ALLOCATE_ASYNC) {
        uint64_t pool = call->function->argument ? record->arguments[call->function->argument] : 0;
        place = (GpuPlace){0, gpu_process_device_of(call->process, pool, place.device)};
    } else if (shape == CUDA_CREATE) {
        kind = CUDA_LOCATION_IS_DEVICE(record->locations[1]) ? MEMORY_DEVICE : MEMORY_PINNED;
        place = (GpuPlace){0, CUDA_LOCATION_NUMBER(record->locations[1])};
        event.space = SPACE_HANDLE;
    }
    bool has_succeeded = gpu_call_has_succeeded(record);
    if (has_succeeded && !gpu_call_size_bytes(call))
        return;
    if (has_succeeded && shape == CUDA_CREATE)
        gpu_process_create_handle(call->process, event.address);
    memory_table_add(
        call->prober->table, &event,
        &(MemoryChange){.action = has_succeeded ? MEMORY_ALLOCATED : MEMORY_FAILED,
                        .kind = kind,
                        .device = kind == MEMORY_PINNED
                                      ? MEMORY_NO_DEVICE
                                      : gpu_process_machine_device(call->process, place.device),
                        .thread_id = call->call->thread_id,
                        .amount = {1, (int64_t)gpu_call_size_bytes(call)},
                        .stack = call->stack},
        place.context);
}

static void release(const GpuCall *call, MemorySpace space, uint64_t address)
{
    BlockEvent event = block_event(call, space, address);
    event.time_ns = (int64_t)call->call->record.entered_ns;
    memory_table_release(call->prober->table, &event);
}

static void release_handles(const GpuCall *call)
{
    const uint64_t *arguments = call->call->record.arguments;
    g_autoptr(GArray) freed = g_array_new(FALSE, FALSE, sizeof(uint64_t));
    if (call->function->shape == CUDA_RELEASE)
        gpu_process_release_handle(call->process, arguments[0], freed);
    else
        gpu_process_unmap(call->process, arguments[0], arguments[1], freed);
    for (guint i = 0; i < freed->len; i++)
        release(call, SPACE_HANDLE, g_array_index(freed, uint64_t, i));
}

/* The runtime lets its contexts go from an exit handler. What is in them then was left at exit. */
static bool is_inside_exit(const Stack *stack)
{
    size_t first = 0;
    while (first < stack->frame_count && !strstr(stack->frames[first].binary->path, "/libc.so") &&
           !strstr(stack->frames[first].binary->path, "/libc-2."))
        first++;
    const Binary *libc = first < stack->frame_count ? stack->frames[first].binary : NULL;
    if (!libc || libc->fd < 0)
        return false;
    Planner *planner = planner_new();
    g_autoptr(Plan) plan = planner_plan(planner, libc, (const char *[]){"exit", NULL}, true, NULL);
    planner_free(planner);
    for (size_t i = first; plan && plan->functions->len && i < stack->frame_count; i++) {
        if (stack->frames[i].binary == libc &&
            function_contains(plan->functions->pdata[0], stack->frames[i].offset))
            return true;
    }
    return false;
}

static void empty_context(const GpuCall *call, uint64_t context)
{
    BlockEvent event = block_event(call, SPACE_DEVICE, 0);
    memory_table_release_context(call->prober->table, &event, context);
}

static void pop_context(GpuThread *thread)
{
    g_array_set_size(thread->contexts, MAX(thread->contexts->len, 1) - 1);
}

static void push_context(GpuThread *thread, uint64_t context)
{
    if (context && thread->contexts->len < MAX_CONTEXT_DEPTH)
        g_array_append_val(thread->contexts, context);
}

static void destroy_context(const GpuCall *call, uint64_t context)
{
    if (gpu_process_place(call->process, call->thread).context == context)
        pop_context(call->thread);
    empty_context(call, context);
    gpu_process_forget(call->process, context);
}

/* The runtime makes the device's primary context current, at once or at its next call. */
static void set_device(const GpuCall *call, int32_t device)
{
    if (gpu_process_place(call->process, call->thread).device != device)
        pop_context(call->thread);
    call->thread->runtime_device = device;
}

static void change_context(const GpuCall *call)
{
    const BpfCall *record = &call->call->record;
    GpuProcess *process = call->process;
    int32_t device = (int32_t)record->arguments[0];
    switch (call->function->shape) {
    case CUDA_CONTEXT_CREATE:
        gpu_process_assign(process, record->outputs[0],
                           (int32_t)record->arguments[call->function->argument]);
        push_context(call->thread, record->outputs[0]);
        break;
    case CUDA_CONTEXT_DESTROY:
        destroy_context(call, record->arguments[0]);
        break;
    case CUDA_CONTEXT_SET:
        pop_context(call->thread);
        /* fall through */
    case CUDA_CONTEXT_PUSH:
        push_context(call->thread, record->arguments[0]);
        break;
    case CUDA_CONTEXT_POP:
        pop_context(call->thread);
        break;
    case CUDA_PRIMARY_RETAIN:
        gpu_process_retain_primary(process, (int32_t)record->arguments[1], record->outputs[0]);
        break;
    case CUDA_PRIMARY_RELEASE:
        if (gpu_process_release_primary(process, device) && !is_inside_exit(&call->stack))
            empty_context(call, gpu_process_primary(process, device));
        break;
    case CUDA_SET_DEVICE:
        set_device(call, device);
        break;
    case CUDA_DEVICE_RESET:
        device = gpu_process_place(process, call->thread).device;
        /* fall through */
    default:
        empty_context(call, gpu_process_primary(process, device));
    }
}

void gpu_memory_apply(const GpuCall *call)
{
    const BpfCall *record = &call->call->record;
    switch (call->function->shape) {
    case CUDA_FREE:
    case CUDA_FREE_HOST:
        release(call, call->function->shape == CUDA_FREE ? SPACE_DEVICE : SPACE_PINNED,
                record->arguments[0]);
        break;
    case CUDA_RELEASE:
    case CUDA_UNMAP:
        release_handles(call);
        break;
    case CUDA_MAP:
        gpu_process_map(call->process, record->arguments[0], record->arguments[3]);
        break;
    case CUDA_RETAIN:
        gpu_process_retain_handle(call->process, record->outputs[0]);
        break;
    case CUDA_POOL_OF_DEVICE:
        gpu_process_assign(call->process, record->outputs[0], (int32_t)record->arguments[1]);
        break;
    case CUDA_POOL_CREATE:
        if (CUDA_LOCATION_IS_DEVICE(record->locations[0]))
            gpu_process_assign(call->process, record->outputs[0],
                               CUDA_LOCATION_NUMBER(record->locations[0]));
        break;
    default:
        change_context(call);
    }
}
