/* The weighted mean and spread of pairs of numbers, and the straight line through them. They are
 * updated around the running mean, so large values that differ little lose no precision. */
#pragma once

#include <math.h>

/* A zeroed one is empty. */
typedef struct {
    double weight;
    double mean;
    double squares; /* the sum of weight * (value - mean)^2 */
} Moments;

static inline void moments_add(Moments *moments, double value, double weight)
{
    double step = value - moments->mean;
    moments->weight += weight;
    moments->mean += step * (weight / moments->weight);
    moments->squares += weight * step * (value - moments->mean);
}

/* The standard deviation of the values themselves, not of a population that they came from. */
static inline double moments_deviation(const Moments *moments)
{
    return moments->squares > 0 ? sqrt(moments->squares / moments->weight) : 0;
}

typedef struct {
    Moments x;
    Moments y;
    double products; /* the sum of weight * (x - its mean) * (y - its mean) */
} Regression;

static inline void regression_add(Regression *regression, double x, double y, double weight)
{
    double step = x - regression->x.mean;
    moments_add(&regression->x, x, weight);
    moments_add(&regression->y, y, weight);
    regression->products += weight * step * (y - regression->y.mean);
}

/* y = intercept + slope * x, by least squares. */
typedef struct {
    double intercept;
    double slope;
    double explained; /* the share of y's variance that the line accounts for: r squared */
} Line;

/* x must have varied. */
static inline Line regression_line(const Regression *regression)
{
    double slope = regression->products / regression->x.squares;
    double spread = regression->y.squares;
    return (Line){regression->y.mean - slope * regression->x.mean, slope,
                  spread > 0 ? fmin(1, slope * regression->products / spread) : 0};
}
