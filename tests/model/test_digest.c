#include "../unit.h"
#include "model/digest.h"

static const DigestStack *stack_of(Digest *digest, const char *inner, const char *outer)
{
    const DigestFrame *frames[] = {digest_frame(digest, &(DigestFrame){.function = inner}),
                                   digest_frame(digest, &(DigestFrame){.function = outer})};
    return digest_stack(digest, frames, 2, STACK_COMPLETE);
}

TEST(digest, a_stacks_hash_follows_its_content_alone)
{
    g_autoptr(Digest) first = digest_new(0, 0);
    g_autoptr(Digest) second = digest_new(0, 0);
    uint64_t reversed = stack_of(second, "main", "work")->hash;
    g_assert_true(stack_of(first, "work", "main") == stack_of(first, "work", "main"));
    g_assert_cmpuint(stack_of(first, "work", "main")->hash, ==,
                     stack_of(second, "work", "main")->hash);
    g_assert_cmpuint(stack_of(first, "work", "main")->hash, !=, reversed);
}

TEST(digest, spans_keep_exact_totals_and_merge_only_within_one_64th)
{
    const int64_t deadline_ns = 1000000;
    g_autoptr(Digest) digest = digest_new(0, 0);
    const DigestTask *task = digest_task(digest, &(DigestTask){.process = "robot"});
    int64_t total_ns = 0, late_count = 0;
    for (int i = 0; i < 20000; i++) {
        int64_t duration_ns = g_test_rand_int_range(1, 1 << g_test_rand_int_range(1, 24));
        total_ns += duration_ns;
        late_count += duration_ns > deadline_ns;
        digest_add_spans(digest, &(DigestSpans){0, 10, task, "turn", ORIGIN_MANUAL, deadline_ns, 1,
                                                duration_ns, duration_ns, duration_ns});
    }
    g_assert_cmpuint(digest->spans->len, <=, 64 * 24);
    for (guint i = 0; i < digest->spans->len; i++) {
        const DigestSpans *row = digest->spans->pdata[i];
        int64_t mean_ns = row->total_ns / row->count;
        g_assert_cmpint(row->max_ns - mean_ns, <=, mean_ns / 64);
        total_ns -= row->total_ns;
        late_count -= digest_spans_are_late(row) ? row->count : 0;
    }
    g_assert_cmpint(total_ns, ==, 0);
    g_assert_cmpint(late_count, ==, 0);
}
