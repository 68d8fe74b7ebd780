/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */

/* Runs the walker of the process's runtime, and sends what it finds ahead of the stack's record. So
 * script frames need no room in that, and are there whoever finishes the native ones. */
#pragma once

#include "capture/bpf/hand_over.bpf.h"
#include "runtimes/walkers.h"

#define WALK_STEPS_PER_ROUND 64
#define SENT_FUNCTION_BITS 16
#define THREAD_HINTS 8192
#define WALK_NOTES 16384

const volatile uint32_t wanted_runtimes = 0; /* a bit for each RuntimeId; the rest are dead code */

/* These maps are not even made unless a runtime is wanted, so only dead code may then name them. */
struct {
    __uint(type, BPF_MAP_TYPE_HASH);
    __uint(max_entries, SCRIPT_MAX_PROCESSES);
    __type(key, uint32_t);
    __type(value, ScriptProcess);
} script_processes SEC(".maps");

struct {
    __uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
    __uint(max_entries, BPF_SLOT_COUNT);
    __type(key, uint32_t);
    __type(value, ScriptWalk);
} script_walks SEC(".maps");

/* Three caches of single words, which all CPUs share without a lock: the functions that the host
 * has been sent, then each thread's hint, then the walkers' notes. */
struct {
    __uint(type, BPF_MAP_TYPE_ARRAY);
    __uint(max_entries, (1 << SENT_FUNCTION_BITS) + THREAD_HINTS + WALK_NOTES);
    __type(key, uint32_t);
    __type(value, uint64_t);
} script_caches SEC(".maps");

static __always_inline ScriptWalk *walk_in(uint32_t slot)
{
    return wanted_runtimes ? bpf_map_lookup_elem(&script_walks, &slot) : NULL;
}

/* Excerpts only spare the host a read, so they give way to all else. */
__noinline int script_is_new(uint64_t key)
{
    uint32_t index = key >> (64 - SENT_FUNCTION_BITS);
    uint64_t *sent = wanted_runtimes ? bpf_map_lookup_elem(&script_caches, &index) : NULL;
    if (!sent || *sent == key || ring_used_bytes() > settings.ring_bytes / 2)
        return false;
    *sent = key;
    return true;
}

static __always_inline uint64_t *script_note(uint64_t key)
{
    uint32_t index = (1 << SENT_FUNCTION_BITS) + THREAD_HINTS + (key >> 32) % WALK_NOTES;
    return bpf_map_lookup_elem(&script_caches, &index);
}

__noinline int send_excerpt(uint32_t slot, uint64_t address)
{
    const Scratch *scratch = scratch_in(slot);
    BpfExcerptRecord *record = scratch ? bpf_ringbuf_reserve(&ring, sizeof *record, 0) : NULL;
    if (!record)
        return false;
    record->header = scratch->record.header;
    record->header.type = BPF_RECORD_EXCERPT;
    record->excerpt.address = address;
    if (bpf_probe_read_user(record->excerpt.bytes, SCRIPT_EXCERPT_BYTES, (const void *)address)) {
        bpf_ringbuf_discard(record, BPF_RB_NO_WAKEUP);
        return false;
    }
    bpf_ringbuf_submit(record, BPF_RB_NO_WAKEUP);
    return true;
}

__noinline int send_excerpts(uint32_t slot, uint64_t address, uint64_t size_bytes)
{
    uint64_t end = address + size_bytes;
    address -= address % SCRIPT_EXCERPT_BYTES;
#pragma nounroll
    for (int i = 0; i < WALK_MAX_KEPT_BYTES / SCRIPT_EXCERPT_BYTES; i++) {
        if (address >= end || !send_excerpt(slot, address))
            break;
        address += SCRIPT_EXCERPT_BYTES;
    }
    return 0;
}

/* The record counts all frames, so the host can tell if a batch was lost. */
__noinline int send_script_frames(uint32_t slot)
{
    Scratch *scratch = scratch_in(slot);
    ScriptWalk *walk = walk_in(slot);
    if (!scratch || !walk)
        return 0;
    uint64_t count = walk->frame_count;
    uint64_t size = sizeof walk->record_header + count * sizeof(ScriptFrame);
    opaque(size);
    if (count == 0 || size > sizeof walk->record_header + sizeof walk->frames)
        return 0;
    BpfRecordHeader *header = (BpfRecordHeader *)walk->record_header;
    *header = scratch->record.header;
    header->type = BPF_RECORD_SCRIPT;
    bpf_ringbuf_output(&ring, header, size, BPF_RB_NO_WAKEUP);
    walk->frame_count = 0;
    scratch->record.script.frame_count += count;
    return scratch->record.script.frame_count;
}

#define WALKER_ROW(ID, name)                                                                       \
    __noinline int walk_##name(uint32_t slot)                                                      \
    {                                                                                              \
        ScriptWalk *walk = wanted_runtimes >> RUNTIME_##ID & 1 ? walk_in(slot) : NULL;             \
        return walk ? name##_walk_step(walk) : SCRIPT_UNREADABLE;                                  \
    }
FOR_EACH_RUNTIME(WALKER_ROW)

#define DISPATCH_ROW(ID, name)                                                                     \
    if (walk->process.runtime == RUNTIME_##ID)                                                     \
        return walk_##name(slot);

static __always_inline int run_walker(const ScriptWalk *walk, uint32_t slot)
{
    FOR_EACH_RUNTIME(DISPATCH_ROW)
    return SCRIPT_UNREADABLE;
}

__noinline int walk_step(uint32_t slot)
{
    ScriptWalk *walk = walk_in(slot);
    if (!walk)
        return SCRIPT_UNREADABLE;
    int end = run_walker(walk, slot);
    for (uint32_t i = 0; i < WALK_KEEPS_PER_STEP && i < walk->keep_count; i++)
        send_excerpts(slot, walk->keeps[i].address, walk->keeps[i].size_bytes);
    walk->keep_count = 0;
    if (end == SCRIPT_CONTINUE && walk->frame_count > WALK_BATCH_FRAMES - WALK_FRAMES_PER_STEP &&
        send_script_frames(slot) >= SCRIPT_MAX_FRAMES)
        return SCRIPT_TOO_DEEP;
    return end;
}

__noinline int walk_round(uint32_t slot)
{
    int end = SCRIPT_CONTINUE;
#pragma nounroll
    for (int i = 0; i < WALK_STEPS_PER_ROUND && end == SCRIPT_CONTINUE; i++)
        end = walk_step(slot);
    return end;
}

/* Walks the current thread from the registers in scratch->current. Returns true if it must instead
 * be called again after native unwinding. */
__noinline int stack_add_script_frames(uint32_t slot, int is_after_natives)
{
    Scratch *scratch = wanted_runtimes ? scratch_in(slot) : NULL;
    const ScriptProcess *process =
        scratch ? bpf_map_lookup_elem(&script_processes, &scratch->record.pid) : NULL;
    ScriptWalk *walk = process ? walk_in(slot) : NULL;
    if (!walk)
        return 0;
    if (!is_after_natives && RUNTIMES_WALKED_LAST >> process->runtime % 32 & 1)
        return true;
    uint32_t index = (1 << SENT_FUNCTION_BITS) + scratch->record.tid % THREAD_HINTS;
    uint64_t *hint = bpf_map_lookup_elem(&script_caches, &index);
    if (!hint)
        return 0;

    struct task_struct *task = (void *)bpf_get_current_task();
    walk->process = *process;
    walk->registers = is_after_natives && !scratch->seeks_walk_start ? scratch->walk_start
                                                                     : scratch->current.state;
    walk->thread_pointer = thread_pointer(task);
    walk->stack_top = find_stack_top(task, walk->registers.registers[ARCH_STACK_POINTER]);
    walk->hint = *hint;
    __builtin_memset(walk->state, 0,
                     __builtin_offsetof(ScriptWalk, views) - __builtin_offsetof(ScriptWalk, state));
    walk->views[0].range = walk->views[1].range = (WalkRange){0};

    int end = SCRIPT_CONTINUE;
#pragma nounroll
    for (int i = 0; i < WALK_MAX_STEPS / WALK_STEPS_PER_ROUND && end == SCRIPT_CONTINUE; i++)
        end = walk_round(slot);
    send_script_frames(slot);
    *hint = walk->hint;
    scratch->current.state.bridge = walk->registers.bridge;
    scratch->record.script.generation = walk->process.generation;
    scratch->record.script.end = end == SCRIPT_CONTINUE ? SCRIPT_TOO_DEEP : end;
    return 0;
}
