/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */

/* The programs of --heap and --gpu. An entry's program saves the arguments, and the one at the
 * return sends the whole call. The host knows what each function means. */
#pragma once

#include "capture/bpf/unwind.bpf.h"
#include "wire/memory.h"

#ifdef ARCH_X86_64
#define GETTID_SYSTEM_CALL 186
#define RETURN_ADDRESS_BYTES 8 /* that a return takes off the stack */
#define ARGUMENTS(r)                                                                               \
    {                                                                                              \
        (r)->di, (r)->si, (r)->dx, (r)->cx, (r)->r8                                                \
    }
#define PROGRAM_COUNTER(r) (r)->ip
#define STACK_POINTER(r) (r)->sp
#define RESULT(r) (r)->ax
#define RETURN_ADDRESS(r) read_word((r)->sp)
#else
#define GETTID_SYSTEM_CALL 178
#define RETURN_ADDRESS_BYTES 0
#define ARGUMENTS(r)                                                                               \
    {                                                                                              \
        (r)->x[0], (r)->x[1], (r)->x[2], (r)->x[3], (r)->x[4]                                      \
    }
#define PROGRAM_COUNTER(r) (r)->pc
#define STACK_POINTER(r) (r)->x[ARCH_STACK_POINTER]
#define RESULT(r) (r)->x[0]
#define RETURN_ADDRESS(r) ((r)->x[ARCH_LINK_REGISTER] & settings.address_mask)
#endif

/* Flags of the kernel's own, beside CallFlags. */
#define CALL_GIVES_BLOCK_BY_POINTER (1 << 16)
#define CALL_MAY_THROW (1 << 17)

uint32_t heap_interval_bytes;
uint32_t has_memory_ended;

/* A thread has one heap call, its outermost. GPU calls nest, and go by their stack pointers. */
typedef struct {
    uint64_t thread;
    uint64_t stack_pointer;
} CallKey;

typedef struct {
    BpfCall call;
    uint64_t stack_pointer; /* 0 once it has returned */
} MemoryCall;

struct {
    __uint(type, BPF_MAP_TYPE_LRU_HASH);
    __uint(max_entries, MAX_MEMORY_CALLS);
    __type(key, CallKey);
    __type(value, MemoryCall);
} memory_calls SEC(".maps");

/* How many programs on this CPU want each of the two slots. */
struct {
    __uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
    __uint(max_entries, 2);
    __type(key, uint32_t);
    __type(value, uint32_t);
} slot_claims SEC(".maps");

/* Gives the counter to lower afterwards, or NULL if a program that we preempted has the slot. */
static __always_inline uint32_t *claim_slot(uint32_t index)
{
    uint32_t *claims = bpf_map_lookup_elem(&slot_claims, &index);
    if (!claims)
        return NULL;
    __sync_fetch_and_add(claims, 1);
    if (*(volatile uint32_t *)claims == 1)
        return claims;
    __sync_fetch_and_add(claims, -1);
    return NULL;
}

/* The registers are a probe's context, or else are `saved` in the kernel's memory. */
static __always_inline void send_numbered_stack(const void *registers, bool are_saved, uint32_t pid,
                                                uint64_t number)
{
    uint32_t slot = BPF_SLOT_MEMORY, *claims = claim_slot(0);
    if (!claims) {
        slot = BPF_SLOT_MEMORY_SPARE;
        claims = claim_slot(1);
    }
    if (!claims)
        return;
    Scratch *scratch = scratch_in(slot);
    if (scratch) {
        if (are_saved)
            bpf_probe_read_kernel(&scratch->registers, sizeof scratch->registers, registers);
        else
            registers_from_context(&scratch->registers, registers);
        stack_begin(scratch, slot, (void *)bpf_get_current_task(), pid);
        scratch->record.payload[0] = number;
        stack_submit(scratch, slot, stack_add_user_frames(slot));
    }
    __sync_fetch_and_add(claims, -1);
}

/* The recorder unwinds the shim's stacks itself, unless there are script frames to be had. */
SEC("raw_tracepoint/sys_enter")
int take_marked_stack(struct bpf_raw_tracepoint_args *context)
{
    uint32_t pid =
        context->args[1] == GETTID_SYSTEM_CALL ? target_pid((void *)bpf_get_current_task()) : 0;
    if (!pid)
        return 0;
    const Registers *saved = (const Registers *)context->args[0];
    uint64_t mark = 0, number = 0;
#ifdef ARCH_X86_64
    bpf_probe_read_kernel(&mark, sizeof mark, &saved->di);
    bpf_probe_read_kernel(&number, sizeof number, &saved->si);
#else
    bpf_probe_read_kernel(&mark, sizeof mark, &saved->x[0]);
    bpf_probe_read_kernel(&number, sizeof number, &saved->x[1]);
#endif
    bool has_scripts =
        mark == HEAP_MARK && wanted_runtimes && bpf_map_lookup_elem(&script_processes, &pid);
    if (!has_scripts && mark != HEAP_MARK_ALWAYS)
        return 0;
    if (ring_used_bytes() <= settings.ring_bytes / 2)
        send_numbered_stack(saved, true, pid, number);
    else if (has_scripts)
        __sync_fetch_and_add(&lost_records[BPF_SLOT_MEMORY], 1);
    return 0;
}

static __always_inline uint64_t read_word(uint64_t address)
{
    uint64_t word = 0;
    if (address >= BPF_PIECE_BYTES)
        bpf_probe_read_user(&word, sizeof word, (const void *)address);
    return word;
}

/* 0 if the hit is not to be recorded. */
static __always_inline uint32_t note_hit(const Registers *registers)
{
    uint32_t pid = target_pid_for((void *)bpf_get_current_task(), FEATURE_MEMORY);
    if (!pid || has_memory_ended)
        return 0;
    if (RETURN_ADDRESS_BYTES)
        *breakpoint_slot(PROGRAM_COUNTER(registers)) = PROGRAM_COUNTER(registers);
    return pid;
}

static __always_inline bool begin_memory_call(MemoryCall *open, const Registers *registers,
                                              uint32_t flags)
{
    uint32_t pid = note_hit(registers);
    if (!pid)
        return false;
    *open = (MemoryCall){.call = {.header = {BPF_RECORD_OWN, BPF_SLOT_MEMORY, 0, 0},
                                  .pid = pid,
                                  .tid = visible_id((void *)bpf_get_current_task()),
                                  .entered_ns = bpf_ktime_get_ns(),
                                  .entry_address = PROGRAM_COUNTER(registers),
                                  .return_address = RETURN_ADDRESS(registers),
                                  .arguments = ARGUMENTS(registers),
                                  .flags = flags,
                                  .hits = 1},
                         .stack_pointer = STACK_POINTER(registers)};
    return true;
}

static __always_inline void send_memory_call(BpfCall *call)
{
    call->header.time_ns = bpf_ktime_get_ns();
    ring_submit(BPF_SLOT_MEMORY, &call->header, sizeof *call, false);
}

/* An exception may have left the outer call, whose return address is then soon overwritten. */
static __always_inline bool is_inside(const MemoryCall *outer, uint64_t stack_pointer)
{
    return stack_pointer < outer->stack_pointer &&
           (!RETURN_ADDRESS_BYTES || read_word(outer->stack_pointer) == outer->call.return_address);
}

/* A tail call to another probed function hands the call on to that. */
static __always_inline bool has_left_unseen(const MemoryCall *last, const MemoryCall *next)
{
    return last->stack_pointer && last->call.flags && !(last->call.flags & CALL_MAY_THROW) &&
           (last->stack_pointer != next->stack_pointer ||
            last->call.entry_address == next->call.entry_address);
}

/* A block is sampled with the probability of its size over the interval. What the allocator calls
 * meanwhile, such as mmap, is a part of this call. */
static __always_inline int enter_heap(const Registers *registers, uint64_t size_bytes,
                                      uint32_t flags, bool frees)
{
    MemoryCall open;
    if (!begin_memory_call(&open, registers, flags | CALL_HAS_STACK))
        return 0;
    CallKey key = {bpf_get_current_pid_tgid(), 0};
    MemoryCall *last = bpf_map_lookup_elem(&memory_calls, &key);
    if (last && is_inside(last, open.stack_pointer)) {
        last->call.hits += 2;
        return 0;
    }
    uint64_t interval_bytes = heap_interval_bytes;
    if (interval_bytes > 1 && bpf_get_prandom_u32() * interval_bytes >> 32 >= size_bytes)
        open.call.flags = frees ? CALL_IS_PASSED_OVER : 0;
    if (last && has_left_unseen(last, &open))
        __sync_fetch_and_add(&lost_records[BPF_SLOT_MEMORY], 1);
    open.call.hits += last ? last->call.hits : 0;
    if (last)
        *last = open;
    else if (bpf_map_update_elem(&memory_calls, &key, &open, BPF_ANY) < 0)
        __sync_fetch_and_add(&lost_records[BPF_SLOT_MEMORY], 1);
    return 0;
}

#define HEAP_ENTRY(name, size_bytes, flags, frees)                                                 \
    SEC("kprobe")                                                                                  \
    int name(const Registers *registers)                                                           \
    {                                                                                              \
        const uint64_t arguments[CALL_ARGUMENTS] __attribute__((unused)) = ARGUMENTS(registers);   \
        return enter_heap(registers, size_bytes, flags, frees);                                    \
    }

HEAP_ENTRY(enter_malloc, arguments[0], 0, false)
HEAP_ENTRY(enter_new, arguments[0], CALL_MAY_THROW, false)
HEAP_ENTRY(enter_calloc, arguments[0] * arguments[1], 0, false)
HEAP_ENTRY(enter_memalign, arguments[1], 0, false)
HEAP_ENTRY(enter_posix_memalign, arguments[2], CALL_GIVES_BLOCK_BY_POINTER, false)
HEAP_ENTRY(enter_realloc, arguments[1], 0, true)
HEAP_ENTRY(enter_mmap, UINT64_MAX, 0, false)

SEC("kprobe")
int enter_free(const Registers *registers)
{
    MemoryCall open;
    if (begin_memory_call(&open, registers, 0))
        send_memory_call(&open.call);
    return 0;
}

static __always_inline int end_heap_call(const Registers *registers, uint64_t result)
{
    CallKey key = {bpf_get_current_pid_tgid(), 0};
    MemoryCall *open = note_hit(registers) ? bpf_map_lookup_elem(&memory_calls, &key) : NULL;
    if (!open || open->stack_pointer != STACK_POINTER(registers))
        return 0;
    BpfCall *call = &open->call;
    open->stack_pointer = 0;
    call->hits++;
    if (!call->flags)
        return 0;
    call->result = result;
    if (call->flags & CALL_GIVES_BLOCK_BY_POINTER)
        call->outputs[0] = read_word(call->arguments[0]);
    if (call->flags & CALL_HAS_STACK)
        send_numbered_stack(registers, false, call->pid, call_stack_number(call));
    send_memory_call(call);
    call->hits = 0;
    return 0;
}

SEC("kprobe")
int leave_heap(const Registers *registers)
{
    return end_heap_call(registers, RESULT(registers));
}

/* glibc's calloc may end in a jump to memset(block, 0, size), which returns the block. */
SEC("kprobe")
int leave_calloc_by_jump(const Registers *registers)
{
    const uint64_t arguments[CALL_ARGUMENTS] = ARGUMENTS(registers);
    return (uint32_t)arguments[1] == 0 ? end_heap_call(registers, arguments[0]) : 0;
}

static __always_inline int enter_gpu(const Registers *registers, uint32_t flags)
{
    MemoryCall open;
    if (!begin_memory_call(&open, registers, CALL_IS_GPU | flags))
        return 0;
    CallKey key = {bpf_get_current_pid_tgid(), open.stack_pointer};
    if (bpf_map_update_elem(&memory_calls, &key, &open, BPF_ANY) < 0)
        __sync_fetch_and_add(&lost_records[BPF_SLOT_MEMORY], 1);
    return 0;
}

SEC("kprobe")
int enter_gpu_call(const Registers *registers)
{
    return enter_gpu(registers, 0);
}

SEC("kprobe")
int enter_gpu_allocation(const Registers *registers)
{
    return enter_gpu(registers, CALL_HAS_STACK);
}

/* It also runs as the kernel's return probe, just after the return. */
SEC("kprobe")
int leave_gpu(const Registers *registers)
{
    if (!note_hit(registers))
        return 0;
    bool has_popped = RETURN_ADDRESS_BYTES && STACK_POINTER(registers) % 16 == 0;
    CallKey key = {bpf_get_current_pid_tgid(),
                   STACK_POINTER(registers) - (has_popped ? RETURN_ADDRESS_BYTES : 0)};
    MemoryCall *open = bpf_map_lookup_elem(&memory_calls, &key);
    if (!open)
        return 0;
    BpfCall *call = &open->call;
    call->hits++;
    call->result = RESULT(registers);
    if (has_popped || PROGRAM_COUNTER(registers) == call->return_address)
        call->flags |= CALL_HAS_LEFT;
    call->outputs[0] = read_word(call->arguments[0]);
    if (call->flags & CALL_HAS_STACK) {
        call->outputs[1] = read_word(call->arguments[1]);
        call->locations[0] = read_word(call->arguments[1] + 8);
        call->locations[1] = read_word(call->arguments[2] + 8);
        send_numbered_stack(registers, false, call->pid, call_stack_number(call));
    }
    send_memory_call(call);
    bpf_map_delete_elem(&memory_calls, &key);
    return 0;
}

/* Not inlined: a call and the script walkers do not fit in 512 bytes of stack together. */
static __noinline int send_launch(const Registers *registers, uint64_t entered_ns)
{
    MemoryCall open;
    if (!begin_memory_call(&open, registers, CALL_IS_GPU | CALL_HAS_STACK))
        return 0;
    open.call.entered_ns = entered_ns;
    send_memory_call(&open.call);
    return 0;
}

SEC("kprobe")
int enter_gpu_launch(const Registers *registers)
{
    uint32_t pid = note_hit(registers);
    if (!pid)
        return 0;
    uint64_t entered_ns = bpf_ktime_get_ns();
    uint32_t tid = visible_id((void *)bpf_get_current_task());
    send_numbered_stack(registers, false, pid,
                        call_stack_number(&(BpfCall){.tid = tid, .entered_ns = entered_ns}));
    return send_launch(registers, entered_ns);
}
