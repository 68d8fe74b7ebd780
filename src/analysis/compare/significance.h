/* Whether two sets of measurements differ by more than their noise. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

/* A side's measurements. */
typedef struct {
    double centre;   /* their mean */
    double variance; /* of that; NAN where unknown */
    double freedom;  /* its degrees; infinite if it is not estimated from the spread of runs */
} Estimate;

/* Sorts the values, and if it `trims` leaves out the fifth at each end, since one run in five may
 * be upset by anything. `error` is the standard error of one, from within its run; or NAN. It
 * serves a lone run, and as a floor for several. */
Estimate estimate_of(double *values, size_t count, double error, bool trims);

/* The chance of so large a difference by noise alone, by Welch's or Yuen's test; NAN where the
 * noise is unknown. */
double estimates_p_value(Estimate a, Estimate b);
