/* Says what a slice of a thread's time is due to, and whom to blame. */
#pragma once

#include "analysis/why/own_code.h"
#include "analysis/why/situation.h"
#include "analysis/why/turns.h"
#include "store/slices.h"

/* Culprits are interned, so equal ones are the same pointer. */
typedef struct {
    Situation situation;
    const char *culprit;
    const char *family; /* as in a Part; NULL if it is the culprit */
} Blame;

typedef struct Blamer Blamer;

/* Borrows all three. */
Blamer *blamer_new(const Schedule *schedule, OwnCode *code, GStringChunk *strings);
void blamer_free(Blamer *blamer);

/* A running slice has no culprit: only samples and spans can tell. */
Blame blamer_judge(Blamer *blamer, const Turn *turn, const Slice *slice);

/* Formats and interns a string. */
const char *intern_printf(GStringChunk *strings, const char *format, ...) G_GNUC_PRINTF(2, 3);
