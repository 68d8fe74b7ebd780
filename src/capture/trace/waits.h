/* Says what a thread that sleeps on a futex is waiting for, from the C library's function that it
 * called. It belongs to the sequencer's thread. */
#pragma once

#include "capture/trace/plan.h"
#include "model/sink.h"

typedef struct Waits Waits;

Waits *waits_new(Sink *sink);
void waits_free(Waits *waits);

/* The kind of wait, such as "mutex wait", as a probe that the sink has heard of. */
Function *waits_classify(Waits *waits, const Stack *stack);

/* Takes in what one wait's recording cost. */
void waits_add_cost(Waits *waits, int64_t cost_ns);

/* Notes that from now on one wait in `period` is recorded. */
void waits_set_period(Waits *waits, uint32_t period);
