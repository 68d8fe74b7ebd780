/* Opens and closes uprobes and kprobes, as BPF links or perf events. Opening gives a descriptor, or
 * -1 with errno set. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

/* BPF_TRACE_UPROBE_MULTI. A program that is loaded for it can still be set on a perf event. */
#define UPROBE_LINK_ATTACH_TYPE 48

/* Whether the kernel has the "uprobe" or the "kprobe" PMU. */
bool probe_events_exist(const char *pmu);

/* The kernel sets the breakpoint only in the memory of thread `tid`, while that lives and also
 * after its exec; and runs the program for every thread that shares the memory. */
int probe_event_open_user(int file_fd, uint64_t offset, bool is_return, int32_t tid,
                          int program_fd);

/* The program runs for every task. */
int probe_event_open_kernel(uint64_t address, bool is_return, int program_fd);

/* Measures on ourselves what one hit costs, adding the probes that it took to `fds`. */
int64_t probe_events_measure_user_ns(int program_fd, GArray *fds);
int64_t probe_events_measure_kernel_ns(uint64_t getppid_address, int program_fd, GArray *fds);

/* Closes them in a process that may outlive ours, and empties the array. The kernel takes
 * up to 0.1 s for each, and for perf events one at a time. */
void probe_events_close(GArray *fds);

/* The same, but it waits for the kernel, and starts no process. */
void probe_events_close_now(GArray *fds);
