/* Says which of a target's processes to search now for what may turn up in them at any time. What a
 * process has, it mostly gets as it starts, so a roster's member is due each time that its age has
 * doubled, and only if it has run. Without a roster all are always due. One thread uses it. */
#pragma once

#include "capture/target.h"

typedef struct Lookout Lookout;

/* It borrows the target, and minds the members with any of these features. */
Lookout *lookout_new(const Target *target, uint32_t features);
void lookout_free(Lookout *lookout);

/* A new array of int32_t. */
GArray *lookout_take_due(Lookout *lookout);

/* Makes all members young again. */
void lookout_restart(Lookout *lookout);

/* That member is not due again. */
void lookout_settle(Lookout *lookout, int32_t pid);
