/* Gives each distinct actor an id, and tells the sink of it. It belongs to the sequencer's thread.
 */
#pragma once

#include "capture/source.h"
#include "wire/sched.h"

typedef struct Actors Actors;

Actors *actors_new(Capture *capture);
void actors_free(Actors *actors);

/* 0 for SCHED_ACTOR_NONE. */
uint32_t actors_id(Actors *actors, const SchedActor *actor, int64_t time_ns);
