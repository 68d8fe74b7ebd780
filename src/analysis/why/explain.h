/* Explains late turns by comparing them with on-time turns of the same kind. */
#pragma once

#include "analysis/why/split.h"

/* Appends a Miss for each late turn of that kind. The caller frees their parts. */
void explain_turns(Inquiry *inquiry, const Turns *turns, MissKind kind, GArray *misses);
