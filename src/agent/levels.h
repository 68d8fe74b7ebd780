/* The memory that each thread's stacks hold, followed from digest to digest. One thread uses it. */
#pragma once

#include "agent/namer.h"
#include "agent/sums.h"

typedef struct Levels Levels;

Levels *levels_new(void);
void levels_free(Levels *levels);

/* `changes` is a sum of type mem-inuse or hbm-inuse, whose amounts may be negative. */
void levels_apply(Levels *levels, const StackSum *changes);

bool levels_hold_any(const Levels *levels);

void levels_want_names(const Levels *levels, Namer *namer);

/* Adds all that is held to the digest, with a row of 0 wherever the last digest's would otherwise
 * stand. `find_task` may give NULL for a thread that has ended, whose blocks outlive it. */
typedef const DigestTask *(*TaskFinder)(void *data, Digest *digest, uint32_t thread_id);
void levels_report(Levels *levels, Digest *digest, Namer *namer, TaskFinder find_task, void *data);
