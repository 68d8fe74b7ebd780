/* Names frames for digests, and remembers the names of those in files, within bounds. Unlike a
 * recording's naming it waits for its worker, since a stack is stored by its names and cannot be
 * improved later. One thread uses it.
 *
 * The cycle is: want each stack, look up, convert each stack, end the round. */
#pragma once

#include "model/digest.h"
#include "model/sink.h"

typedef struct Namer Namer;

/* `warnings` gets what could not be named, and why. */
Namer *namer_new(Sink *warnings);
void namer_free(Namer *namer);

void namer_want(Namer *namer, const Stack *stack);
void namer_look_up(Namer *namer);

/* All of a round's stacks go into one digest. */
const DigestStack *namer_convert(Namer *namer, Digest *digest, const Stack *stack);

/* Lets go of files that have not been seen for a while. */
void namer_end_round(Namer *namer);

/* Between rounds: gives back all the memory that it can, and reads no DWARF from then on. */
void namer_economise(Namer *namer);
