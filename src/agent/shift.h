/* A shift is one unbroken run of the recorder for the agent, with the selector that feeds its
 * roster and the digester that it writes to. New rules apply within a shift; other changes to what
 * is recorded need a new one. One thread calls it. */
#pragma once

#include "agent/digester.h"
#include "agent/status.h"

typedef struct Shift Shift;

Shift *shift_start(AgentSettings *settings, GError **error);

/* Stops recording, frees the shift, and gives its last digest. */
Digest *shift_end(Shift *shift);

/* Takes over the settings' rules and budget, if that is all in which it would differ. */
bool shift_adopt(Shift *shift, AgentSettings *settings);

/* See digester_due_ns() and digester_take(). */
int64_t shift_due_ns(const Shift *shift);
Digest *shift_take(Shift *shift);

/* For the budget. */
void shift_set_frequency(Shift *shift, int frequency_hz);
void shift_economise(Shift *shift);

/* Sets the status's back end, rates, count of processes, time in the kernel and backlog. */
void shift_describe(const Shift *shift, AgentStatus *status);
