/* Compares two sides, each of one or more runs, figure by figure. It borrows the runs. */
#pragma once

#include "analysis/compare/settings.h"

/* What the figures that add up are divided by. */
typedef enum {
    PER_RUN,
    PER_SECOND,
    PER_SPAN,
} Basis;

typedef enum {
    DIFF_NOISE,  /* no larger than noise could make it */
    DIFF_UNSURE, /* the noise is unknown */
    DIFF_REAL,
    DIFF_ADDED, /* only one side has the figure */
    DIFF_REMOVED,
} ChangeVerdict;

typedef struct {
    const Figure *figure; /* of any run that has it */
    double before;        /* NAN where absent, as is the next */
    double after;
    double p_value; /* NAN where the noise is unknown */
    ChangeVerdict verdict;
    bool is_worse;
    bool gates;
} Change;

typedef struct {
    const GPtrArray *sides[2]; /* Run */
    Basis basis;
    const char *span;    /* for PER_SPAN; printable */
    GArray *changes;     /* Change; functions last, and only the largest changes of those */
    GArray *environment; /* SettingChange, as is the next */
    GArray *properties;
    GPtrArray *warnings; /* printable */
    bool is_untrusted;   /* a warning says why; it fails any gate */
} Diff;

/* `per` is "run", "second" or a span's name; NULL chooses. */
Diff *diff_new(const GPtrArray *before, const GPtrArray *after, const char *per, GError **error);
void diff_free(Diff *diff);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Diff, diff_free)

/* How many of the basis the run has. */
double diff_work(const Diff *diff, const Run *run);

/* "run", "second" or the span's name. */
const char *diff_basis_name(const Diff *diff);

/* Whether it fails a gate. A limit of NAN is none. */
bool diff_fails(const Diff *diff, double limit_percent);

/* "worse", "better", "changed", "noise", "unsure", "added" or "removed". */
const char *change_verdict_name(const Change *change);

/* Infinite for a rise from zero, and NAN if a side lacks it. */
static inline double change_percent(const Change *change)
{
    return change->after == change->before
               ? 0
               : 100 * (change->after - change->before) / fabs(change->before);
}

static inline bool change_passes_limit(const Change *change, double limit_percent)
{
    return change->gates && change->is_worse && fabs(change_percent(change)) > limit_percent;
}

static inline bool change_fails(const Change *change, double limit_percent)
{
    return change_passes_limit(change, limit_percent) && change->verdict != DIFF_NOISE;
}
