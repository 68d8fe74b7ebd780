#include "../store/planted.h"
#include "analysis/suggestion.h"
#include "capture/trace_pattern.h"
#include "unit.h"

/* The result's names are gone with the recording; its patterns and figures stay. */
static Suggestion *suggest(Planted *planted, int percent, guint limit)
{
    g_autoptr(Recording) recording = planted_finish(planted);
    g_autoptr(Filter) filter = filter_new(recording, &(FilterText){0}, NULL);
    g_autoptr(Profile) profile = profile_query(filter, PROFILE_CPU, NULL);
    return suggestion_new(profile, percent, limit);
}

static const Candidate *chosen(const Suggestion *suggestion, guint position)
{
    return &g_array_index(suggestion->chosen, Candidate, position);
}

TEST(suggestion, charges_what_cannot_be_traced_to_the_nearest_caller_that_can)
{
    g_autoptr(Planted) planted = planted_new();
    planted_add(planted, 1, "_start main decode>unpack", STACK_COMPLETE, 30);
    planted_add(planted, 1, "_start main decode ? ?", STACK_COMPLETE, 15);
    planted_add(planted, 1, "_start main decode read@plt", STACK_COMPLETE, 5);
    planted_add(planted, 1, "_start main read k:vfs_read", STACK_COMPLETE, 31);
    planted_add(planted, 1, "_start main cold", STACK_COMPLETE, 9);
    planted_add(planted, 1, "_start __libc_start_main ?", STACK_COMPLETE, 6);
    planted_add(planted, 1, "k:do_exit", STACK_KERNEL_ONLY, 4);
    g_autoptr(Suggestion) suggestion = suggest(planted, 80, 10);
    g_assert_cmpuint(suggestion->chosen->len, ==, 2);
    g_assert_cmpstr(chosen(suggestion, 0)->pattern, ==, "app:decode");
    g_assert_cmpint(chosen(suggestion, 0)->samples, ==, 50);
    g_assert_cmpstr(chosen(suggestion, 1)->pattern, ==, "app:read");
    g_assert_cmpint(suggestion->other_samples, ==, 9);
    g_assert_cmpint(suggestion->charged_to_caller[UNTRACEABLE_INLINED], ==, 30);
    g_assert_cmpint(suggestion->charged_to_caller[UNTRACEABLE_GENERATED], ==, 5);
    g_assert_cmpint(suggestion->charged_to_caller[UNTRACEABLE_KERNEL], ==, 31);
    g_assert_cmpint(suggestion->left_out[UNTRACEABLE_UNNAMED], ==, 6);
    g_assert_cmpint(suggestion->left_out[UNTRACEABLE_KERNEL], ==, 4);
}

TEST(suggestion, each_pattern_matches_its_own_function_and_no_other)
{
    static const char *const names[] = {
        "a::operator*", "a::operator*=", "a::operator[]", "f?", "fx", "[ab]", "a",
        "back\\slash",  "backslash"};
    g_autoptr(Planted) planted = planted_new();
    for (size_t i = 0; i < G_N_ELEMENTS(names); i++)
        planted_add(planted, 1, names[i], STACK_COMPLETE, 20 - (int)i);
    g_autoptr(Suggestion) suggestion = suggest(planted, 100, 10);
    for (size_t i = 0; i < G_N_ELEMENTS(names); i++) {
        const char *pattern = chosen(suggestion, i)->pattern;
        g_assert_false(trace_pattern_matches(pattern, "/usr/bin/other", names[i]));
        for (size_t j = 0; j < G_N_ELEMENTS(names); j++)
            g_assert_cmpint(trace_pattern_matches(pattern, "/usr/bin/app", names[j]), ==, i == j);
    }
}

TEST(suggestion, leaves_out_go)
{
    g_autoptr(Planted) planted = planted_new();
    planted_add(planted, 1, "runtime.goexit main.work", STACK_COMPLETE, 10);
    g_autoptr(Suggestion) suggestion = suggest(planted, 80, 10);
    g_assert_cmpuint(suggestion->chosen->len, ==, 0);
    g_assert_cmpint(suggestion->left_out[UNTRACEABLE_GO], ==, 10);
}
