/* A recording's results as a flat list of named numbers, which `check` limits and `diff` compares.
 */
#pragma once

#include "analysis/report.h"

typedef enum {
    FIGURE_ADDS_UP = 1 << 0, /* it grows with the work done, so diff divides it by that */
    FIGURE_HIGHER_IS_BETTER = 1 << 1,
    FIGURE_NEUTRAL = 1 << 2, /* neither way is better */
    FIGURE_GATES = 1 << 3,   /* --fail-above looks at it */
    FIGURE_MINOR = 1 << 4,   /* text shows it only on request */
    FIGURE_ZERO_IF_ABSENT = 1 << 5,
} FigureTraits;

typedef struct {
    const char *kind;      /* "span" */
    const char *name;      /* printable; "" where the kind has only one */
    const char *statistic; /* "p99"; may be "" */
    const char *unit;      /* "ns", "B", "%", "samples", a counter's, or "" */
    unsigned traits;       /* FigureTraits */
    double value;
    double error;      /* the standard error that is known from within the run; or NAN */
    double share;      /* a function's, in percent; otherwise NAN */
    const char *doubt; /* why the value may be wrong, as a phrase; or NULL */
    const char *key;   /* "span:control.p99" */
} Figure;

typedef struct {
    GArray *all; /* Figure, with each key once */
    GHashTable *positions;
    GStringChunk *texts;
} Figures;

/* `tree` is of the report's profile, with functions by name. */
Figures *figures_new(const Report *report, const CallTree *tree, GError **error);
void figures_free(Figures *figures);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Figures, figures_free)

const Figure *figures_find(const Figures *figures, const char *key);

/* "15.6 ms", "1.20 MB", "24.9"; "-" for NAN. */
UnitsText figure_format(const char *unit, double value);
