#include "../store/planted.h"
#include "analysis/report.h"
#include "unit.h"

typedef struct {
    Recording *recording;
    Filter *filter;
    Profile *profile;
    Report *report;
} Analysed;

static Analysed analyse(Planted *planted)
{
    Analysed result = {.recording = planted_finish(planted)};
    result.filter = filter_new(result.recording, &(FilterText){0}, NULL);
    result.profile = profile_query(result.filter, PROFILE_CPU, NULL);
    result.report = report_new(result.profile, 10, NULL);
    return result;
}

static void analysed_clear(Analysed *analysed)
{
    report_free(analysed->report);
    profile_free(analysed->profile);
    filter_free(analysed->filter);
    recording_free(analysed->recording);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Analysed, analysed_clear)

static void add_process(Planted *planted, uint32_t id, const char *name)
{
    int32_t pid = 100 + (int32_t)id;
    planted->sink->process(planted->sink, &(Process){.id = id, .pid = pid, .name = name});
    planted->sink->thread(planted->sink, &(Thread){id, id, pid, name});
}

TEST(report, self_and_total_equal_a_direct_count_on_random_stacks)
{
    g_autoptr(Planted) planted = planted_new();
    add_process(planted, 2, "a"); /* also the name of a function */
    add_process(planted, 3, "app");
    int64_t self[5] = {0}, total[5] = {0};
    for (int round = 0; round < 500; round++) {
        char stack[16] = {0};
        int depth = g_test_rand_int_range(1, 8), count = g_test_rand_int_range(1, 4);
        for (int i = 0; i < depth; i++) {
            stack[2 * i] = (char)('a' + g_test_rand_int_range(0, 5));
            stack[2 * i + 1] = g_test_rand_int_range(0, 4) ? ' ' : '>';
        }
        stack[2 * depth - 1] = '\0';
        planted_add(planted, g_test_rand_int_range(1, 4), stack,
                    g_test_rand_bit() ? STACK_COMPLETE : STACK_TOO_DEEP, count);
        self[stack[2 * depth - 2] - 'a'] += count;
        for (int i = 0; i < 5; i++)
            total[i] += strchr(stack, 'a' + i) ? count : 0;
    }
    g_auto(Analysed) analysed = analyse(planted);
    g_assert_cmpuint(analysed.report->functions->len, ==, 5);
    for (guint i = 0; i < 5; i++) {
        const HotFunction *hot = &g_array_index(analysed.report->functions, HotFunction, i);
        g_assert_cmpint(hot->self, ==, self[hot->function.name[0] - 'a']);
        g_assert_cmpint(hot->total, ==, total[hot->function.name[0] - 'a']);
    }
}

TEST(report, a_crowd_of_processes_with_one_name_is_one_row)
{
    g_autoptr(Planted) planted = planted_new();
    planted_add(planted, 1, "main", STACK_COMPLETE, 100);
    for (uint32_t id = 2; id < 302; id++) {
        add_process(planted, id, "sh");
        planted_add(planted, id, "main", STACK_COMPLETE, 1);
    }
    g_auto(Analysed) analysed = analyse(planted);
    g_assert_cmpuint(analysed.report->processes->len, ==, 2);
    g_assert_cmpuint(analysed.report->threads->len, ==, 2);
    const TaskShare *crowd = &g_array_index(analysed.report->processes, TaskShare, 0);
    g_assert_cmpuint(crowd->members, ==, 300);
    g_assert_cmpint(crowd->weight, ==, 300);
    g_assert_cmpuint(analysed.report->findings->len, ==, 0);
}

TEST(report, an_idle_recording_says_that_it_has_no_samples)
{
    g_autoptr(Planted) planted = planted_new();
    g_auto(Analysed) analysed = analyse(planted);
    g_assert_cmpuint(analysed.report->functions->len, ==, 0);
    g_assert_cmpstr(g_array_index(analysed.report->findings, Finding, 0).kind, ==, "no-samples");
}

TEST(report, unnamed_code_is_a_finding_that_names_the_binary)
{
    g_autoptr(Planted) planted = planted_new();
    planted_add(planted, 1, "main ?", STACK_COMPLETE, 25);
    planted_add(planted, 1, "? main", STACK_COMPLETE, 75);
    g_auto(Analysed) analysed = analyse(planted);
    const char *message = g_array_index(analysed.report->findings, Finding, 0).message;
    g_assert_true(g_pattern_match_simple("25.0% * in app. *sonde symbolize*", message));
}

TEST(report, lost_calls_of_traced_functions_are_lost_spans)
{
    g_autoptr(Planted) planted = planted_new();
    planted_add(planted, 1, "main", STACK_COMPLETE, 1);
    int64_t now_ns = planted->now_ns;
    planted->sink->loss(planted->sink, &(Loss){"trace", now_ns, now_ns, 5});
    planted->sink->loss(planted->sink, &(Loss){"probes", now_ns, now_ns, 30});
    planted->sink->loss(planted->sink, &(Loss){"cpu", now_ns, now_ns, 700});
    g_auto(Analysed) analysed = analyse(planted);
    g_assert_cmpint(analysed.profile->lost, ==, 735);
    g_assert_cmpint(analysed.profile->lost_by_probes, ==, 35);
}
