/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */

/* All of Sonde's BPF programs: one object for every kernel from 5.10 on. */
#include "capture/bpf/hold.bpf.h"
#include "capture/bpf/memory.bpf.h"
#include "capture/bpf/sched_sleepers.bpf.h"
#include "capture/bpf/sched_stalls.bpf.h"
#include "capture/bpf/sched_switches.bpf.h"
#include "capture/bpf/syscalls.bpf.h"
#include "capture/bpf/trace.bpf.h"
#include "capture/bpf/unwind.bpf.h"

char program_license[] SEC("license") = "Dual BSD/GPL";

SEC("perf_event")
int sample_cpu(void *context)
{
    struct task_struct *task = (void *)bpf_get_current_task();
    uint32_t pid = target_pid_for(task, FEATURE_ON_CPU);
    Scratch *scratch = pid ? scratch_in(BPF_SLOT_SAMPLE) : NULL;
    if (!scratch)
        return 0;

    stack_begin(scratch, BPF_SLOT_SAMPLE, task, pid);
    uint32_t end = stack_add_frames(scratch, BPF_SLOT_SAMPLE, task, context);
    scratch->record.payload[0] = bpf_ktime_get_ns() - scratch->record.header.time_ns;
    stack_submit(scratch, BPF_SLOT_SAMPLE, end);
    return 0; /* perf itself records nothing */
}
