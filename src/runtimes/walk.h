/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */

/* What a walker is written against. The same text is compiled into the BPF programs and the host.
 *
 * A walker is one function, which is called until it gives a ScriptEnd other than SCRIPT_CONTINUE:
 *     WALK_INLINE ScriptEnd NAME_walk_step(ScriptWalk *walk);
 * It finds frames from the innermost outward. The verifier checks it once however often it runs, so
 * it should have no loop: it keeps its place in walk->state, and does a little each time. */
#pragma once

#include "unwind/state.h"
#include "wire/script.h"

#define WALK_INLINE static inline __attribute__((always_inline))

#define WALK_MAX_STEPS 4096
#define WALK_FRAMES_PER_STEP 4 /* at most */
#define WALK_KEEPS_PER_STEP 8  /* likewise; 5.10 bounds only a remainder by a power of two */
#define WALK_MAX_KEPT_BYTES 16384
#define WALK_BATCH_FRAMES 64
#define WALK_VIEW_BYTES 1024
#define WALK_PAGE_BYTES 4096

typedef struct ScriptMemory ScriptMemory;

typedef struct {
    uint64_t address;
    uint64_t size_bytes;
} WalkRange;

typedef struct {
    WalkRange range;
    uint8_t bytes[WALK_VIEW_BYTES + 8];
} WalkView;

typedef struct {
    /* Given. */
    ScriptProcess process;
    UnwindState registers;   /* the thread's, in user space; a walker may set its bridge */
    uint64_t thread_pointer; /* fs or tpidr_el0 */
    uint64_t stack_top;      /* of the stack that it is on, or 0 if that is not known */
    uint64_t hint; /* what the thread's last walk left here; or 0, or anything: check it */

    uint64_t state[16]; /* the walker's own; zero at first */

    /* For the functions below. */
    ScriptMemory *memory; /* in the host */
    uint64_t cycle_mark;
    uint32_t cycle_steps;
    uint32_t keep_count;
    WalkRange keeps[WALK_KEEPS_PER_STEP];
    uint64_t frame_count;
    WalkView views[2];
    uint64_t record_header[2]; /* under which the frames leave the kernel */
    ScriptFrame frames[WALK_BATCH_FRAMES];
} ScriptWalk;

#ifdef __bpf__

#define WALK_OPAQUE(variable) __asm__ volatile("" : "+r"(variable))

WALK_INLINE bool walk_read(__attribute__((unused)) ScriptWalk *walk, uint64_t address, void *bytes,
                           uint64_t size)
{
    return bpf_probe_read_user(bytes, size, (const void *)address) == 0;
}

/* In capture/bpf/scripts.bpf.h. */
__noinline int script_is_new(uint64_t key);
static __always_inline uint64_t *script_note(uint64_t key);

#else

#include "runtimes/memory.h"

#define WALK_OPAQUE(variable) (void)(variable)

WALK_INLINE bool walk_read(ScriptWalk *walk, uint64_t address, void *bytes, uint64_t size)
{
    return script_memory_read(walk->memory, address, bytes, size);
}

WALK_INLINE int script_is_new(__attribute__((unused)) uint64_t key)
{
    return false;
}

WALK_INLINE uint64_t *script_note(__attribute__((unused)) uint64_t key)
{
    return NULL;
}

#endif

/* 0 if it cannot be read. */
WALK_INLINE uint64_t walk_word(ScriptWalk *walk, uint64_t address)
{
    uint64_t word;
    return walk_read(walk, address, &word, sizeof word) ? word : 0;
}

/* A read costs about the same for a struct as for one field. This makes the bytes of a struct
 * available to walk_field(), in one of walk->views. If they must be read, up to `behind_bytes`
 * before them come too, for the structs that the walk will meet there. */
WALK_INLINE bool walk_view(ScriptWalk *walk, WalkView *view, uint64_t address, uint64_t size_bytes,
                           uint64_t behind_bytes)
{
    uint64_t skipped = address - view->range.address;
    if (skipped < view->range.size_bytes && skipped + size_bytes <= view->range.size_bytes)
        return true;
    if (behind_bytes > address % WALK_PAGE_BYTES)
        behind_bytes = address % WALK_PAGE_BYTES;
    uint64_t size = behind_bytes + size_bytes;
    WALK_OPAQUE(size);
    view->range = (WalkRange){address - behind_bytes, 0};
    if (size > WALK_VIEW_BYTES || !walk_read(walk, address - behind_bytes, view->bytes, size))
        return false;
    view->range.size_bytes = size;
    return true;
}

/* The eight bytes at an address in the view; a cast gives a narrower field. */
WALK_INLINE uint64_t walk_field(const WalkView *view, uint64_t address)
{
    const uint8_t *bytes = &view->bytes[(address - view->range.address) % WALK_VIEW_BYTES];
#ifdef __bpf__
    return *(const uint64_t *)bytes;
#else
    uint64_t word;
    __builtin_memcpy(&word, bytes, sizeof word);
    return word;
#endif
}

WALK_INLINE void walk_emit(ScriptWalk *walk, ScriptFrame frame)
{
    walk->frames[walk->frame_count++ % WALK_BATCH_FRAMES] = frame;
}

/* Call it with each link of a chain. By Brent's method, it is true within three laps of a cycle.
 * Frames may have come twice by then, so end the walk as SCRIPT_CYCLIC. */
WALK_INLINE bool walk_is_cycle(ScriptWalk *walk, uint64_t link)
{
    if (link == walk->cycle_mark)
        return true;
    uint32_t steps = ++walk->cycle_steps;
    if ((steps & (steps - 1)) == 0)
        walk->cycle_mark = link;
    return false;
}

/* For fingerprints. */
WALK_INLINE uint64_t walk_mix(uint64_t hash, uint64_t word)
{
    return (hash ^ hash >> 32 ^ word) * 0x9e3779b97f4a7c15;
}

/* True when the host is unlikely to have met this function. It names frames up to 100 ms later, by
 * when the function or its process may be gone, so walk_keep() all that its name is read from. */
WALK_INLINE bool walk_is_new(const ScriptWalk *walk, uint64_t object, uint64_t fingerprint)
{
    return script_is_new(walk_mix(walk_mix(fingerprint, object), walk->process.generation));
}

/* A word that outlasts the walk, for the result of a search; or NULL. Other keys share it, so check
 * what it holds. */
WALK_INLINE uint64_t *walk_note(const ScriptWalk *walk, uint64_t key)
{
    return script_note(walk_mix(key, walk->process.generation));
}

/* Sends the host a copy of this memory, as far as it can be read. */
WALK_INLINE void walk_keep(ScriptWalk *walk, uint64_t address, uint64_t size_bytes)
{
    walk->keeps[walk->keep_count++ % WALK_KEEPS_PER_STEP] = (WalkRange){address, size_bytes};
}
