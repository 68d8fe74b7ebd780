/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */

/* Interrupts, timers and power states. Every interrupt is noted for as long as it lasts, so that a
 * wake-up is credited to it and not to the thread it landed on. Only a target's are sent, and
 * long ones that keep a target waiting for their CPU. */
#pragma once

#include "capture/bpf/sched_state.bpf.h"

#define TIMER_SOFTIRQ 1
#define HRTIMER_SOFTIRQ 8
#define LEAST_DELAYING_INTERRUPT_NS 20000
#define LEAVING_IDLE ((uint32_t)-1)

struct irqaction___sched {
    const char *name;
} __attribute__((preserve_access_index));

static __always_inline void describe_interrupt(SchedActor *actor, const CpuState *cpu, bool is_hard)
{
    actor->kind = is_hard ? SCHED_ACTOR_HARD_IRQ : SCHED_ACTOR_SOFT_IRQ;
    actor->number = is_hard ? cpu->hard.number : cpu->soft.number;
    if (is_hard && cpu->hard.name)
        bpf_probe_read_kernel_str(actor->name, sizeof actor->name, cpu->hard.name);
}

/* Who is at work on this CPU. An idle one can only be in an interrupt that we do not see. */
static __always_inline void describe_waker(Access access, SchedActor *actor, const CpuState *cpu)
{
    bool is_soft_timer = !cpu->hard.is_active && cpu->soft.is_active &&
                         (cpu->soft.number == TIMER_SOFTIRQ || cpu->soft.number == HRTIMER_SOFTIRQ);
    if (cpu->is_in_timer || is_soft_timer) {
        actor->kind = SCHED_ACTOR_TIMER;
    } else if (cpu->hard.is_active || cpu->soft.is_active) {
        describe_interrupt(actor, cpu, cpu->hard.is_active);
    } else {
        Task *task = current_task(access);
        describe(access, actor, task, task_target_pid(access, task), cpu);
        if (actor->kind == SCHED_ACTOR_IDLE)
            actor->kind = SCHED_ACTOR_NONE;
    }
}

__noinline int begin_interrupt(uint32_t is_hard, int32_t number, uint64_t name)
{
    bool is_target = task_target_pid(PROBED, current_task(PROBED));
    CpuState *cpu = this_cpu_state();
    if (!cpu)
        return 0;
    bool is_timed = is_target || !is_hard || cpu->waiting_count > 0;
    Interrupt interrupt = {is_timed ? bpf_ktime_get_ns() : 0, (const char *)name, number, true};
    if (is_hard)
        cpu->hard = interrupt;
    else
        cpu->soft = interrupt;
    return 0;
}

__noinline int end_interrupt(uint32_t is_hard)
{
    CpuState *cpu = this_cpu_state();
    if (!cpu)
        return 0;
    Interrupt *interrupt = is_hard ? &cpu->hard : &cpu->soft;
    if (interrupt->is_active && interrupt->start_ns) {
        Task *task = current_task(PROBED);
        SchedRecord record = sched_record(SCHED_INTERRUPT, bpf_ktime_get_ns());
        record.start_ns = interrupt->start_ns;
        uint32_t pid = task_target_pid(PROBED, task);
        if (cpu->waiting_count > 0 && !(is_hard && cpu->soft.is_active) &&
            record.header.time_ns - record.start_ns >= LEAST_DELAYING_INTERRUPT_NS)
            record.wait = SCHED_WAIT_CPU;
        if (pid || record.wait) {
            describe(PROBED, &record.subject, task, pid, cpu);
            describe_interrupt(&record.other, cpu, is_hard);
            sched_submit(&record);
        }
    }
    interrupt->is_active = false;
    return cpu->throttled ? notice_release() : 0;
}

SEC("?raw_tracepoint/irq_handler_entry")
int sched_irq_entry(struct bpf_raw_tracepoint_args *context)
{
    struct irqaction___sched *action = (void *)context->args[1];
    return begin_interrupt(true, context->args[0], (uint64_t)BPF_CORE_READ(action, name));
}

SEC("?raw_tracepoint/irq_handler_exit")
int sched_irq_exit(void)
{
    return end_interrupt(true);
}

SEC("?raw_tracepoint/softirq_entry")
int sched_softirq_entry(struct bpf_raw_tracepoint_args *context)
{
    return begin_interrupt(false, context->args[0], 0);
}

SEC("?raw_tracepoint/softirq_exit")
int sched_softirq_exit(void)
{
    return end_interrupt(false);
}

#ifdef ARCH_X86_64

/* These bypass the IRQ layer, and have tracepoints of their own. */
#define CPU_INTERRUPT(name, number)                                                                \
    SEC("?raw_tracepoint/" #name "_entry")                                                         \
    int sched_##name##_entry(void)                                                                 \
    {                                                                                              \
        return begin_interrupt(true, number, 0);                                                   \
    }                                                                                              \
    SEC("?raw_tracepoint/" #name "_exit")                                                          \
    int sched_##name##_exit(void)                                                                  \
    {                                                                                              \
        return end_interrupt(true);                                                                \
    }

CPU_INTERRUPT(local_timer, SCHED_IRQ_LOCAL_TIMER)
CPU_INTERRUPT(call_function, SCHED_IRQ_FUNCTION_CALL)
CPU_INTERRUPT(call_function_single, SCHED_IRQ_FUNCTION_CALL)
CPU_INTERRUPT(irq_work, SCHED_IRQ_WORK)
CPU_INTERRUPT(x86_platform_ipi, SCHED_IRQ_PLATFORM)
CPU_INTERRUPT(thermal_apic, SCHED_IRQ_THERMAL)

#endif

/* A timer that runs in a soft IRQ is told by that, since a hard one may interrupt it. */
SEC("?raw_tracepoint/hrtimer_expire_entry")
int sched_timer_entry(void)
{
    CpuState *cpu = this_cpu_state();
    if (cpu)
        cpu->is_in_timer = cpu->hard.is_active || !cpu->soft.is_active;
    return 0;
}

SEC("?raw_tracepoint/hrtimer_expire_exit")
int sched_timer_exit(void)
{
    CpuState *cpu = this_cpu_state();
    if (cpu)
        cpu->is_in_timer = false;
    return 0;
}

SEC("?raw_tracepoint/cpu_idle")
int sched_idle_state(struct bpf_raw_tracepoint_args *context)
{
    uint32_t state = context->args[0];
    CpuState *cpu = this_cpu_state();
    if (cpu && state != LEAVING_IDLE)
        cpu->idle_state = state + 1;
    return 0;
}

SEC("?raw_tracepoint/cpu_frequency")
int sched_frequency(struct bpf_raw_tracepoint_args *context)
{
    SchedRecord record = sched_record(SCHED_FREQUENCY, bpf_ktime_get_ns());
    record.amount = context->args[0];
    record.cpu = context->args[1];
    sched_submit(&record);
    return 0;
}
