/* The time that a thread spends inside calls of a GPU's driver. That spins or sleeps as it likes,
 * so the scheduler's slices say nothing of it. */
#pragma once

#include "analysis/why/split.h"

/* Shortens `slice` so that it lies wholly inside or outside such a call. If the call is to blame
 * for it, sets *blame and the slice's stack, and returns true. */
bool gpu_takes_slice(Inquiry *inquiry, const Turn *turn, Slice *slice, Blame *blame);
