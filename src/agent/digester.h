/* The agent's destination: a sink that sums what a recorder gives it, and turns each window of time
 * into a digest. Windows end on multiples of the flush interval by the wall clock, so that those of
 * all hosts line up. Any thread may feed the sink; one thread calls the rest. */
#pragma once

#include "agent/settings.h"
#include "model/digest.h"
#include "recorder/destination.h"

typedef struct Digester Digester;

/* Keeps a reference to the settings. */
Digester *digester_new(AgentSettings *settings);
void digester_free(Digester *digester);

Destination *digester_destination(Digester *digester);

/* Starts the first window, once the recorder runs. */
void digester_begin(Digester *digester);

/* When the window will have ended, and its events will have come in. */
int64_t digester_due_ns(const Digester *digester);

/* Gives the window's digest and starts the next; once the recorder has stopped, gives all that is
 * left. It may wait for names. `frequency_hz` is the rate at which the window was sampled. */
Digest *digester_take(Digester *digester, int frequency_hz);

/* See namer_economise(). */
void digester_economise(Digester *digester);
