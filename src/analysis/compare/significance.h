/* Whether two sets of measurements differ by more than their noise. */
#pragma once

#include <stddef.h>

/* A side's measurements, without the fifth at each end: one run in five may be upset by anything. */
typedef struct {
    double centre;   /* the mean of the rest */
    double variance; /* of that; NAN where unknown */
    double freedom;  /* its degrees; infinite if it is not estimated from the spread of runs */
} Estimate;

/* Sorts the values. `error` is the standard error of one, from within its run; or NAN. It serves a
 * lone run, and as a floor for several. */
Estimate estimate_of(double *values, size_t count, double error);

/* The chance of so large a difference by noise alone, by Yuen's test; NAN where the noise is
 * unknown. */
double estimates_p_value(Estimate a, Estimate b);
