/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */

/* All of Sonde's BPF programs: one object for every kernel from 5.10 on. */
#include "capture/bpf/unwind.bpf.h"

char program_license[] SEC("license") = "Dual BSD/GPL";

uint64_t lost_samples;

SEC("perf_event")
int sample_cpu(void *context)
{
    struct task_struct *task = (void *)bpf_get_current_task();
    uint32_t pid = target_pid(task);
    Scratch *scratch = pid ? scratch_in(SLOT_SAMPLE) : NULL;
    if (!scratch)
        return 0;

    stack_begin(scratch, task, pid);
    registers_from_context(&scratch->registers, context);
    uint32_t end = STACK_COMPLETE;
    if (!registers_are_user(&scratch->registers)) {
        stack_add_kernel_frames(scratch, context);
        if (!has_user_stack(task))
            end = STACK_KERNEL_ONLY;
        else if (!registers_from_task(&scratch->registers, task))
            end = STACK_UNREADABLE;
    }
    if (end == STACK_COMPLETE)
        end = stack_add_user_frames(SLOT_SAMPLE);
    if (!stack_submit(scratch, end))
        __sync_fetch_and_add(&lost_samples, 1);
    return 0; /* perf itself records nothing */
}
