/* Splits a turn's time by cause and culprit. */
#pragma once

#include "analysis/why/blame.h"
#include "analysis/why/ledger.h"
#include "analysis/why/turns.h"

/* What the steps of an explanation share. */
typedef struct {
    const Evidence *evidence; /* borrowed */
    GStringChunk *strings;    /* borrowed */
    OwnCode *code;
    Blamer *blamer;
    GArray *slices;             /* Slice, of the last turn that was split */
    GHashTable *element_labels; /* the interned names in Split.spans that are no span's */
} Inquiry;

void inquiry_init(Inquiry *inquiry, const Evidence *evidence, GStringChunk *strings);
void inquiry_clear(Inquiry *inquiry);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Inquiry, inquiry_clear)

typedef struct {
    Ledger causes[CAUSE_COUNT]; /* by culprit; together they are the turn's duration */
    /* Time on the CPU, or that may have been, by the name of the innermost span. */
    Ledger spans;
    int64_t doubt_ns[CAUSE_COUNT]; /* how far off a cause may be that was estimated from samples */
    bool is_opaque;                /* nothing in it can be trusted, so all of it is unknown */
    bool is_trip;                  /* of a frame through a pipeline */
} Split;

/* `split` starts as all zeros. */
void split_turn(Inquiry *inquiry, const Turn *turn, Split *split);
void split_clear(Split *split);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Split, split_clear)

/* Adds time, and faults, to a culprit. `slice` is the longest part of that time. */
void split_charge(Split *split, Blame blame, const Slice *slice, int64_t ns, int64_t fault_count);

/* Appends the turn's Steps. */
void split_timeline(Inquiry *inquiry, const Turn *turn, GArray *steps);
