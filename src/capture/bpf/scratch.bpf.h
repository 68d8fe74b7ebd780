/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */

/* The memory in which a stack is put together, and the ring by which it leaves.
 *
 * Loops call global functions, which the verifier checks once however often they run. That gives
 * 1,024 frames on 5.10 with neither bpf_loop nor tail calls. Such functions take only numbers
 * there, so each finds the scratch again from its slot. */
#pragma once

#include "capture/bpf/registers.bpf.h"

#define WINDOW_BYTES 2048
#define WAKE_UP_INTERVAL_NS 10000000
/* A wake-up is an interrupt, which --sched records; without a pause that would cause the next. */
#define LEAST_WAKE_UP_INTERVAL_NS 1000000

typedef struct {
    Registers registers;
    BpfStateRecord current;
    UnwindState walk_start; /* where a runtime's walker starts */
    bool seeks_walk_start;  /* it is to be the first frame without CFI */
    BpfMapping mapping;     /* the last one used */
    uint64_t window_address;
    uint64_t window_bytes;
    uint64_t window[WINDOW_BYTES / 8];
    uint64_t word_count;
    BpfStackRecord record;
    /* The rest of the record. */
    uint64_t words[BPF_MAX_KERNEL_FRAMES + BPF_FRAME_WORDS * BPF_MAX_USER_FRAMES];
} Scratch;

struct {
    __uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
    __uint(max_entries, BPF_SLOT_COUNT);
    __type(key, uint32_t);
    __type(value, Scratch);
} scratches SEC(".maps");

struct {
    __uint(type, BPF_MAP_TYPE_RINGBUF); /* sized by the host */
} ring SEC(".maps");

static __always_inline Scratch *scratch_in(uint32_t slot)
{
    return bpf_map_lookup_elem(&scratches, &slot);
}

static __always_inline uint64_t ring_used_bytes(void)
{
    return bpf_ringbuf_query(&ring, BPF_RB_AVAIL_DATA);
}

uint64_t last_wake_up_ns;
uint64_t lost_records[BPF_SLOT_COUNT];

/* A wake-up costs more than a whole sample, so the host drains on a timer. It is woken only when
 * the ring fills or, now and then, when it has a table to load. */
static __always_inline void ring_submit(BpfSlot slot, BpfRecordHeader *record, uint64_t size,
                                        bool needs_table)
{
    needs_table = needs_table && !settings.has_roster; /* a JVM would ask for ever */
    int64_t quiet_ns = record->time_ns - last_wake_up_ns;
    bool is_urgent =
        quiet_ns > LEAST_WAKE_UP_INTERVAL_NS && (ring_used_bytes() > settings.ring_bytes / 8 ||
                                                 (needs_table && quiet_ns > WAKE_UP_INTERVAL_NS));
    if (is_urgent)
        last_wake_up_ns = record->time_ns;
    if (bpf_ringbuf_output(&ring, record, size,
                           is_urgent ? BPF_RB_FORCE_WAKEUP : BPF_RB_NO_WAKEUP) < 0)
        __sync_fetch_and_add(&lost_records[slot], 1);
}
