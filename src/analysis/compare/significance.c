#include "analysis/compare/significance.h"

#include <math.h>
#include <stdlib.h>

#define TRIMMED_ONE_IN 5
#define NEARLY_NORMAL_FREEDOM 200
#define INTEGRATION_STEPS 256

static int compare_values(const void *left, const void *right)
{
    double a = *(const double *)left, b = *(const double *)right;
    return (a > b) - (a < b);
}

Estimate estimate_of(double *values, size_t count, double error, bool trims)
{
    qsort(values, count, sizeof *values, compare_values);
    size_t trimmed = trims ? count / TRIMMED_ONE_IN : 0, kept = count - 2 * trimmed;
    double low = values[trimmed], high = values[count - 1 - trimmed], sum = 0, squares = 0;
    for (size_t i = 0; i < kept; i++)
        sum += values[trimmed + i];
    Estimate estimate = {sum / (double)kept, error * error / (double)count, INFINITY};
    if (count == 1)
        return estimate;
    /* The spread is that of the values with the trimmed ones moved in to the nearest kept. */
    double mean = (sum + (double)trimmed * (low + high)) / (double)count;
    for (size_t i = 0; i < count; i++)
        squares += pow(fmin(fmax(values[i], low), high) - mean, 2);
    estimate.variance = fmax(squares / (double)(kept * (kept - 1)), estimate.variance);
    estimate.freedom = (double)kept - 1;
    return estimate;
}

/* Both tails of Student's distribution. With t = sqrt(v) / tan(x), its density is sin(x)^(v - 1).
 */
static double student_tails(double t, double freedom)
{
    if (freedom > NEARLY_NORMAL_FREEDOM)
        return erfc(t / M_SQRT2);
    double step = atan2(sqrt(freedom), t) / INTEGRATION_STEPS, area = 0;
    for (int i = 0; i < INTEGRATION_STEPS; i++)
        area += pow(sin((i + 0.5) * step), freedom - 1) * step;
    return fmin(area * M_2_SQRTPI * exp(lgamma((freedom + 1) / 2) - lgamma(freedom / 2)), 1);
}

double estimates_p_value(Estimate a, Estimate b)
{
    if (a.centre == b.centre)
        return 1;
    /* A lone run is taken to be as noisy as one of the other side's. */
    if (isinf(a.freedom) && !isinf(b.freedom))
        a = (Estimate){a.centre, fmax(a.variance, b.variance * (b.freedom + 1)), b.freedom};
    else if (isinf(b.freedom) && !isinf(a.freedom))
        b = (Estimate){b.centre, fmax(b.variance, a.variance * (a.freedom + 1)), a.freedom};
    double variance = a.variance + b.variance;
    if (isnan(variance) || variance == 0)
        return variance;
    double freedom =
        1 / (pow(a.variance / variance, 2) / a.freedom + pow(b.variance / variance, 2) / b.freedom);
    return student_tails(fabs(a.centre - b.centre) / sqrt(variance), freedom);
}
