#include <math.h>

#include "analysis/compare/significance.h"
#include "unit.h"

#define TRIALS 2000

/* Two-sided 5% points from the printed tables of Student's t. */
TEST(significance, the_tables_critical_values_give_five_percent)
{
    static const double points[][2] = {
        {1, 12.706}, {2, 4.303}, {4, 2.776}, {10, 2.228}, {30, 2.042}};
    for (size_t i = 0; i < G_N_ELEMENTS(points); i++) {
        double p =
            estimates_p_value((Estimate){0, 0, 1}, (Estimate){points[i][1], 1, points[i][0]});
        g_assert_cmpfloat_with_epsilon(p, 0.05, 0.0005);
    }
    g_assert_cmpfloat_with_epsilon(
        estimates_p_value((Estimate){0, 0.5, INFINITY}, (Estimate){1.96, 0.5, INFINITY}), 0.05,
        0.0005);
}

TEST(significance, a_lone_run_without_an_error_has_unknown_noise)
{
    g_assert_true(isnan(estimates_p_value(estimate_of((double[]){1}, 1, NAN, true),
                                          estimate_of((double[]){2}, 1, NAN, true))));
}

static double normal(void)
{
    return sqrt(-2 * log(1 - g_test_rand_double())) * cos(2 * M_PI * g_test_rand_double());
}

/* The share of trials that are significant at 5%, for runs with a deviation of 1. */
static double share_found(size_t count, double shift)
{
    int found = 0;
    for (int trial = 0; trial < TRIALS; trial++) {
        double a[16], b[16];
        for (size_t i = 0; i < count; i++) {
            a[i] = normal();
            b[i] = normal() + shift;
        }
        found += estimates_p_value(estimate_of(a, count, NAN, true),
                                   estimate_of(b, count, NAN, true)) < 0.05;
    }
    return (double)found / TRIALS;
}

TEST(significance, noise_passes_for_a_change_about_one_time_in_twenty)
{
    for (size_t count = 3; count <= 12; count += 3)
        g_assert_cmpfloat(share_found(count, 0), <, 0.085);
    g_assert_cmpfloat(share_found(5, 0), >, 0.02);
    g_assert_cmpfloat(share_found(5, 5), >, 0.98);
}
