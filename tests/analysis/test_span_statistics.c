#include "../store/planted.h"
#include "analysis/span_statistics.h"
#include "unit.h"

static void add_probe(Planted *planted, uint32_t id, const char *name, int64_t deadline_ns)
{
    planted->sink->probe(
        planted->sink, &(Probe){.id = id, .name = name, .deadline_ns = deadline_ns, .cost_ns = 30});
}

static void add_span(Planted *planted, Span span)
{
    span.start_ns += PLANTED_START_NS;
    planted->sink->spans(planted->sink, &(SpanBatch){1, &span, 1});
}

typedef struct {
    Recording *recording;
    Filter *filter;
    SpanStatistics *statistics; /* NULL if refused */
} Analysed;

static Analysed analyse(Planted *planted)
{
    Analysed result = {.recording = planted_finish(planted)};
    result.filter = filter_new(result.recording, &(FilterText){0}, NULL);
    result.statistics = span_statistics_new(result.filter, NULL);
    return result;
}

static void analysed_clear(Analysed *analysed)
{
    g_clear_pointer(&analysed->statistics, span_statistics_free);
    filter_free(analysed->filter);
    recording_free(analysed->recording);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Analysed, analysed_clear)

static const SpanSummary *summary_at(const Analysed *analysed, guint position)
{
    return &g_array_index(analysed->statistics->summaries, SpanSummary, position);
}

TEST(span_statistics, weighted_figures_equal_a_direct_count_even_for_long_and_steady_spans)
{
    g_autoptr(Planted) planted = planted_new();
    const int64_t base_ns = 1000 * NS_PER_S, deadlines_ns[] = {base_ns + 900, base_ns + 500};
    add_probe(planted, 1, "turn", deadlines_ns[0]);
    add_probe(planted, 2, "turn", deadlines_ns[1]);
    int64_t count = 0, sum = 0, squares = 0, late = 0;
    for (int i = 0; i < 2000; i++) {
        int64_t extra_ns = g_test_rand_int_range(0, 1000), weight = g_test_rand_int_range(1, 50);
        add_span(planted, (Span){i, base_ns + extra_ns, 7, 0, 1 + i % 2, weight, 0, 0});
        count += weight;
        sum += weight * extra_ns;
        squares += weight * extra_ns * extra_ns;
        late += base_ns + extra_ns > deadlines_ns[i % 2] ? weight : 0;
    }
    add_span(planted, (Span){0, 9 * base_ns, 1, 0, 1, 1, 0, SPAN_OPEN});

    g_auto(Analysed) analysed = analyse(planted);
    const SpanSummary *turn = summary_at(&analysed, 0);
    g_assert_cmpuint(analysed.statistics->summaries->len, ==, 1);
    g_assert_cmpint(turn->count, ==, count);
    g_assert_cmpint(turn->total_ns, ==, count * base_ns + sum);
    g_assert_cmpint(turn->self_ns, ==, 7 * count);
    g_assert_cmpint(turn->late, ==, late);
    g_assert_cmpint(turn->open, ==, 1);
    g_assert_cmpint(turn->longest.duration_ns, <, base_ns + 1000);
    g_assert_cmpint(turn->overhead_ns, ==, INT64_C(30) * 2001);
    g_assert_true(span_summary_is_estimated(turn) && turn->has_several_deadlines);
    double deviation = sqrt((double)(squares * count - sum * sum)) / (double)count;
    g_assert_cmpfloat_with_epsilon(moments_deviation(&turn->moments), deviation, 0.01);
}

TEST(span_statistics, finds_a_planted_line_between_argument_and_time)
{
    g_autoptr(Planted) planted = planted_new();
    add_probe(planted, 1, "copy", 0);
    for (int i = 0; i < 500; i++) {
        int64_t bytes = INT64_C(4) * g_test_rand_int_range(-100, 100000);
        add_span(planted, (Span){i, 300 + bytes / 4, 0, bytes, 1, 1 + i % 3, 0, SPAN_HAS_ARGUMENT});
    }
    g_auto(Analysed) analysed = analyse(planted);
    Line line = regression_line(&summary_at(&analysed, 0)->by_argument);
    g_assert_cmpfloat_with_epsilon(line.slope, 0.25, 1e-9);
    g_assert_cmpfloat_with_epsilon(line.intercept, 300, 1e-4);
    g_assert_cmpfloat_with_epsilon(line.explained, 1, 1e-9);
}

TEST(span_statistics, the_standard_error_is_the_spread_of_totals_over_many_samplings)
{
    enum {
        ROUNDS = 300,
        RUNS = 100,
        PERIOD = 10
    };
    g_autoptr(Planted) planted = planted_new();
    int durations_ns[RUNS * PERIOD];
    int64_t truth_ns = 0;
    for (int i = 0; i < RUNS * PERIOD; i++)
        truth_ns += durations_ns[i] = g_test_rand_int_range(1000, 2000);
    for (uint32_t id = 1; id <= ROUNDS; id++) {
        g_autofree char *name = g_strdup_printf("%u", id);
        add_probe(planted, id, name, 0);
        for (int run = 0; run < RUNS; run++) {
            int duration_ns = durations_ns[run * PERIOD + g_test_rand_int_range(0, PERIOD)];
            add_span(planted, (Span){run, duration_ns, 0, 0, id, PERIOD, 0, 0});
        }
    }
    g_auto(Analysed) analysed = analyse(planted);
    double squares = 0;
    for (guint i = 0; i < ROUNDS; i++) {
        const SpanSummary *round = summary_at(&analysed, i);
        squares += pow(
            (double)(round->total_ns - truth_ns) / (double)span_summary_total_error_ns(round), 2);
    }
    g_assert_cmpfloat_with_epsilon(sqrt(squares / ROUNDS), 1, 0.25);
}

TEST(span_statistics, marks_recursion_and_self_times_around_sampled_spans)
{
    g_autoptr(Planted) planted = planted_new();
    add_probe(planted, 1, "walk", 0);
    add_probe(planted, 2, "tiny", 0);
    add_probe(planted, 3, "after", 0);
    add_span(planted, (Span){20, 10, 10, 0, 2, 4, 2, 0});
    add_span(planted, (Span){10, 100, 60, 0, 1, 1, 1, 0});
    add_span(planted, (Span){0, 200, 100, 0, 1, 1, 0, 0});
    add_span(planted, (Span){200, 5, 5, 0, 3, 1, 1, 0});
    add_span(planted, (Span){210, 5, 5, 0, 3, 1, 0, 0});
    g_auto(Analysed) analysed = analyse(planted);
    const SpanSummary *walk = summary_at(&analysed, 0), *after = summary_at(&analysed, 2);
    g_assert_true(walk->is_recursive && walk->is_self_estimated);
    g_assert_false(span_summary_is_estimated(walk));
    g_assert_false(after->is_recursive || after->is_self_estimated);
}

TEST(span_statistics, refuses_sums_that_do_not_fit)
{
    g_autoptr(Planted) planted = planted_new();
    add_probe(planted, 1, "aeon", 0);
    add_span(planted, (Span){0, INT64_C(1) << 60, 0, 0, 1, 100, 0, 0});
    g_auto(Analysed) analysed = analyse(planted);
    g_assert_null(analysed.statistics);
}
