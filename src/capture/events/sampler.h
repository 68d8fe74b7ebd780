/* Samples events other than the CPU's timer, with their stacks and a tracepoint's fields. On both
 * back ends it uses perf events and copies of the stack. */
#pragma once

#include "capture/events/options.h"
#include "capture/source.h"

/* Borrows the options. */
Source *event_sampler_new(Capture *capture, const EventOptions *options, GError **error);
