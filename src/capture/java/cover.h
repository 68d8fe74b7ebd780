/* Shares a JVM's CPU time between its agent and the kernel's sampler, so that none counts twice.
 * Once the agent runs, it has the moments when a thread is in generated code. The kernel has those
 * in a library or a system call, of which the agent would see only the Java frames. */
#pragma once

#include "capture/source.h"

/* Passes a sample of the kernel's to the sink, unless its moment is the agent's. */
void java_cover_pass_sample(Capture *capture, TaskProcess *process, const Sample *sample);

/* Gives a stack the form of the agent's, so that the two merge: beneath its innermost Java frame
 * there are only Java frames, up to `max_depth`. The result borrows `storage`, an array of Frame.
 */
Stack java_cover_reduce(const Stack *stack, uint32_t max_depth, GArray *storage);
