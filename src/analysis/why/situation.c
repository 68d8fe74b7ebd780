#include "analysis/why/situation.h"

const char *cause_name(Cause cause)
{
    static const char *const names[CAUSE_COUNT] = {
        "running", "preempted", "lock", "sleep", "io",      "page-fault",
        "irq",     "throttled", "gpu",  "queue", "unknown",
    };
    return names[cause];
}

const SituationFacts situations[SITUATION_COUNT] = {
    [SITUATION_COMPUTING] = {CAUSE_RUNNING, "in ",
                             "Bound that work for each turn, or hand it to another thread."},
    [SITUATION_COMPUTING_UNSAMPLED] =
        {CAUSE_RUNNING, "in ",
         "Too few samples fell here to name a function: record with -F 4999, or add inner spans. "
         "In a virtual machine, time that the host takes also looks like this."},
    [SITUATION_RESUMING] =
        {CAUSE_RUNNING, "in ",
         "Something that the kernel cannot see slowed the CPU. Check its frequency governor, "
         "firmware (hwlatdetect) and, in a virtual machine, the host's load."},
    [SITUATION_BEHIND_THREAD] =
        {CAUSE_PREEMPTED, "by ",
         "Give the late thread a real-time priority (chrt -f -p 50 TID), or keep the two on "
         "different CPUs (taskset)."},
    [SITUATION_BEHIND_REALTIME] =
        {CAUSE_PREEMPTED, "by ",
         "Raise the late thread's priority above that one's (chrt -f -p PRIORITY TID), or keep the "
         "two on different CPUs (taskset)."},
    [SITUATION_BEHIND_KERNEL] =
        {CAUSE_PREEMPTED, "by ",
         "That thread has the lower priority, so the kernel was slow to take the CPU from it. Boot "
         "with preempt=full or a PREEMPT_RT kernel, or keep other work off this CPU (isolcpus)."},
    [SITUATION_BEHIND_RECORDER] = {CAUSE_PREEMPTED, "by ",
                                   "That is the recorder itself. Keep it off the program's CPUs: "
                                   "taskset -c CPU sonde record -p PID."},
    [SITUATION_BEHIND_CROWD] =
        {CAUSE_PREEMPTED, "by ",
         "Only the first holders of a crowded CPU are recorded. Give the late thread a real-time "
         "priority (chrt -f -p 50 TID), or a CPU of its own (taskset)."},
    [SITUATION_BEHIND_UNSEEN] = {CAUSE_PREEMPTED, "by ",
                                 "Record with --sched on the bpf back end to see what held the "
                                 "CPU, or whether a quota ran out."},
    [SITUATION_LEAVING_IDLE] =
        {CAUSE_PREEMPTED, "waiting for ",
         "Nothing else ran: the CPU was slow to wake. Keep it out of deep idle states (cpupower "
         "idle-set -D 10). In a virtual machine, look at the host's load."},
    [SITUATION_LOCK] = {CAUSE_LOCK, "in ",
                        "Hold the lock for less time: prepare the data outside it, and only swap a "
                        "pointer inside."},
    [SITUATION_LOCK_INVERTED] =
        {CAUSE_LOCK, "in ",
         "The thread that it waited for was itself kept off the CPU: a priority inversion. Give "
         "the mutex PTHREAD_PRIO_INHERIT, or raise that thread's priority."},
    [SITUATION_LOCK_HOLDER_BLOCKS] =
        {CAUSE_LOCK, "in ",
         "The lock's holder blocks while it has it. Move that sleep or I/O outside the lock."},
    [SITUATION_AWAITED_PREEMPTED] =
        {CAUSE_LOCK, "in ",
         "The thread that it waited for was itself kept off the CPU. Give that one a real-time "
         "priority too (chrt -f -p 50 TID), or a CPU of its own (taskset)."},
    [SITUATION_CONDITION] = {CAUSE_LOCK, "in ",
                             "Start the other thread's work earlier, or go on with its last result "
                             "instead of waiting."},
    [SITUATION_FUTEX] =
        {CAUSE_LOCK, "in ",
         "If that is a lock, hold it for less time. If it is a future or a channel, "
         "start the other thread's work earlier."},
    [SITUATION_SLEEP] =
        {CAUSE_SLEEP, "in ",
         "Take the sleep or the timeout out of the turn, or shorten it to fit the deadline."},
    [SITUATION_OVERSLEPT] =
        {CAUSE_SLEEP, "in ",
         "Sleep until an absolute time (clock_nanosleep with TIMER_ABSTIME), so that delays do not "
         "add up. If it does so already, the timer came late: 'sonde jitter' measures that."},
    [SITUATION_LATE_TIMER] =
        {CAUSE_SLEEP, "until ",
         "The timer's interrupt came late, which happens below the scheduler. Check for deep idle "
         "states (cpupower idle-info), firmware (hwlatdetect) and, in a virtual machine, the "
         "host's load."},
    [SITUATION_STORAGE] =
        {CAUSE_IO, "in ",
         "Hand writes to another thread through a queue, and read files before the loop starts."},
    [SITUATION_EVENT] =
        {CAUSE_IO, "in ",
         "It waited for a socket, a pipe, a device or a child. Make that call non-blocking, or "
         "give it a timeout within the deadline."},
    [SITUATION_MINOR_FAULT] =
        {CAUSE_PAGE_FAULT, "in ",
         "Allocate and touch that memory before the loop starts, reuse it, and call "
         "mlockall(MCL_CURRENT | MCL_FUTURE)."},
    [SITUATION_MAJOR_FAULT] =
        {CAUSE_PAGE_FAULT, "in ",
         "The pages had to come from storage. Keep them in memory with mlockall(MCL_CURRENT | "
         "MCL_FUTURE)."},
    [SITUATION_HARD_IRQ] =
        {CAUSE_IRQ, "by ",
         "Move the interrupt to another CPU (/proc/irq/N/smp_affinity_list), or the thread to a "
         "CPU that is kept quiet (isolcpus, nohz_full)."},
    [SITUATION_SOFT_IRQ] =
        {CAUSE_IRQ, "by ",
         "A softirq runs on the CPU that raised it. Move the device's interrupts to another CPU "
         "(/proc/irq/N/smp_affinity_list), or boot with threadirqs."},
    [SITUATION_CGROUP_QUOTA] =
        {CAUSE_THROTTLED, "by ",
         "Raise or remove the quota (cpu.max, CPUQuota=, docker --cpus). A cpuset limits a program "
         "without pausing it."},
    [SITUATION_REALTIME_QUOTA] =
        {CAUSE_THROTTLED, "by ",
         "Real-time threads used up their share of this CPU. Find the one that never sleeps, or "
         "raise kernel.sched_rt_runtime_us."},
    [SITUATION_CLOCK] = {CAUSE_SLEEP, "in ",
                         "The frame was early, and waited until it was due. To show it sooner, "
                         "lower the pipeline's latency, or set sync=false."},
    [SITUATION_QUEUED] = {CAUSE_QUEUE, "in ",
                          "That element was busy with the frames ahead. Make it faster, give it "
                          "fewer frames, or drop old ones (leaky=downstream max-size-buffers=1)."},
    [SITUATION_QUEUED_EARLY] = {CAUSE_QUEUE, "in ",
                                "Nothing is slow: frames are made early, and wait for their time. "
                                "A smaller queue shortens their trip."},
    [SITUATION_QUEUE_UNSERVED] = {CAUSE_QUEUE, "in ",
                                  "The queue's thread was in no element: it waited for a CPU, or "
                                  "for the queue to reach its min-threshold."},
    [SITUATION_HELD] = {CAUSE_QUEUE, "inside ",
                        "It holds frames back: to reorder them, to look ahead, to fill a batch, or "
                        "on a device. Look for its low-latency settings."},
    [SITUATION_GPU_WAIT] =
        {CAUSE_GPU, "in ",
         "The GPU had not finished. Give it less work in a turn, wait for a result one turn later, "
         "or look for another process that shares the GPU."},
    [SITUATION_GPU_COPY] =
        {CAUSE_GPU, "in ",
         "This copy blocks, and first waits for the work before it. Copy asynchronously, with "
         "pinned host memory."},
    [SITUATION_GPU_ALLOCATION] = {CAUSE_GPU, "in ",
                                  "Allocating and freeing may wait for the whole GPU. Allocate "
                                  "once before the loop, or from a pool (cudaMallocAsync)."},
    [SITUATION_BLOCKED] =
        {CAUSE_UNKNOWN, "",
         "Nothing recorded says what it waited for. 'sonde report --type off-cpu' has the stacks, "
         "with the kernel's functions if it was recorded as root."},
    [SITUATION_UNSEEN_WAKE_UP] = {CAUSE_UNKNOWN, "",
                                  "The perf back end cannot tell which. The bpf back end can; it "
                                  "needs root and a kernel with BPF."},
    [SITUATION_LOST] =
        {CAUSE_UNKNOWN, "",
         "Record less, so that nothing is lost: fewer processes, a lower -F or a lower --level."},
    [SITUATION_SKIPPED] = {CAUSE_UNKNOWN, "",
                           "The kernel did not report some of the thread's switches. Record for "
                           "longer, to catch other misses whole."},
    [SITUATION_UNRECORDED] =
        {CAUSE_UNKNOWN, "",
         "Record the whole span with --sched, as root, to see what the thread was doing."},
    [SITUATION_CROSS_THREAD] =
        {CAUSE_UNKNOWN, "",
         "No one thread's timeline explains it. Put a span around each thread's part of the work, "
         "and choose that with --span."},
};
