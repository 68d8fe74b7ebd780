/* Pairs each thread's probe hits into spans, and governs what they cost it. It belongs to the
 * sequencer's thread.
 *
 * A call is known by its stack pointer and return address, which are the same at its entry and at
 * its return. So a pair is always a true one, whatever was skipped by an exception, a longjmp or a
 * switch of stacks. */
#pragma once

#include "capture/source.h"
#include "capture/trace/catalog.h"
#include "wire/bpf.h"

typedef struct Calls Calls;

/* Carries out the governor's verdict: a period for a wait, and GOVERNOR_OFF for the rest. */
typedef void (*VerdictHandler)(void *data, Function *function, uint32_t period);

Calls *calls_new(Capture *capture, double budget, VerdictHandler handle, void *data);

/* Gives the sink the calls that are still open at `end_ns`. */
void calls_free(Calls *calls, int64_t end_ns);

/* Does the same for threads that have ended. Call it about once a second or more often. */
void calls_sweep(Calls *calls);

void calls_hit_site(Calls *calls, TaskThread *task, const SharedSite *site, const BpfHit *hit);

/* For a kernel function, or a wait: that has no stack pointer, and its address is its futex's. */
void calls_enter_kernel(Calls *calls, TaskThread *task, Function *function, const BpfHit *hit,
                        uint32_t weight);
void calls_leave_kernel(Calls *calls, TaskThread *task, const BpfHit *hit);
