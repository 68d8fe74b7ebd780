#include "history/digest_codec.h"

#include <inttypes.h>
#include <zlib.h>

#include "analysis/report.h"
#include "base/clock.h"
#include "history/block.h"
#include "history/unfold/unfold.h"
#include "model/metrics.h"
#include "store/chunk.h"
#include "unit.h"

#define NOON_NS (1899979200 * NS_PER_S)

static const char *any_text(void)
{
    static const char *const texts[] = {"",         "a",        "main",
                                        "[python]", "\xff\n;'", "/usr/lib/libc.so.6"};
    return texts[g_test_rand_int_range(0, G_N_ELEMENTS(texts))];
}

static int64_t any_amount(void)
{
    return (int64_t)(uint32_t)g_test_rand_int() << 16 >> g_test_rand_int_range(0, 48);
}

static const DigestTask *any_task(Digest *digest)
{
    return digest_task(digest,
                       &(DigestTask){any_text(), any_text(), any_text(), any_text(), any_text(),
                                     any_text(), g_test_rand_int(), g_test_rand_int()});
}

static const DigestStack *any_stack(Digest *digest)
{
    const DigestFrame *frames[6];
    size_t count = g_test_rand_int_range(0, G_N_ELEMENTS(frames) + 1);
    for (size_t i = 0; i < count; i++) {
        frames[i] = digest_frame(
            digest, &(DigestFrame){any_text(), any_text(), any_text(), g_test_rand_int_range(0, 5),
                                   g_test_rand_int_range(0, 4), g_test_rand_bit()});
    }
    return digest_stack(digest, frames, count, g_test_rand_int_range(0, STACK_END_COUNT));
}

static Digest *any_digest(int row_count)
{
    Digest *digest = digest_new(NOON_NS, NOON_NS + 10 * NS_PER_S);
    for (int i = 0; i < row_count; i++) {
        int64_t time_ns = NOON_NS + g_test_rand_int_range(0, 3) * NS_PER_S;
        int64_t interval_ns = g_test_rand_int_range(0, 3) * NS_PER_S;
        digest_add_sample(
            digest, &(DigestSample){time_ns, interval_ns, any_task(digest), any_stack(digest),
                                    g_test_rand_int_range(0, PROFILE_TYPE_COUNT),
                                    g_test_rand_int_range(-1, 4), any_amount(), any_amount()});
        digest_add_spans(digest, &(DigestSpans){time_ns, interval_ns, any_task(digest), any_text(),
                                                g_test_rand_int_range(0, ORIGIN_COUNT),
                                                any_amount(), g_test_rand_int_range(1, 1000),
                                                any_amount(), any_amount(), any_amount()});
        MetricSeries series = {
            known_metrics[g_test_rand_int_range(0, METRIC_COUNT)],
            {g_test_rand_int_range(0, SUBJECT_KIND_COUNT), any_text(), any_text()},
            g_test_rand_int_range(-1, 4)};
        digest_add_reading(
            digest, &(DigestReading){time_ns, interval_ns, any_task(digest), series_intern(&series),
                                     any_amount() - (INT64_C(1) << 24), any_amount()});
        digest_add_note(digest, &(DigestNote){time_ns, interval_ns, g_test_rand_int_range(0, 4),
                                              any_text(), any_text(), any_text(), any_amount()});
    }
    return digest;
}

static GString *begin_line(GPtrArray *lines, const DigestTask *task, const int64_t *numbers,
                           size_t count)
{
    GString *line = g_string_new(NULL);
    g_ptr_array_add(lines, line);
    if (task) {
        g_string_printf(line, "%s|%s|%s|%s|%s|%s|%d|%d", task->host, task->process, task->container,
                        task->pod, task->command_line, task->thread, task->pid, task->tid);
    }
    for (size_t i = 0; i < count; i++)
        g_string_append_printf(line, " %" PRId64, numbers[i]);
    return line;
}

#define LINE(task, ...)                                                                            \
    begin_line(lines, task, (int64_t[]){__VA_ARGS__}, sizeof((int64_t[]){__VA_ARGS__}) / 8)

static int compare_lines(const void *a, const void *b)
{
    return strcmp((*(GString *const *)a)->str, (*(GString *const *)b)->str);
}

/* All that it holds, in an order of its own. A stack's hash covers its frames. */
static char *describe(const Digest *digest)
{
    g_autoptr(GPtrArray) lines = g_ptr_array_new();
    LINE(NULL, digest->start_ns, digest->end_ns);
    for (guint i = 0; i < digest->samples->len; i++) {
        const DigestSample *row = digest->samples->pdata[i];
        LINE(row->task, row->time_ns, row->interval_ns, row->stack->hash, row->type, row->unit,
             row->count, row->value);
    }
    for (guint i = 0; i < digest->spans->len; i++) {
        const DigestSpans *row = digest->spans->pdata[i];
        g_string_append(LINE(row->task, row->time_ns, row->interval_ns, row->origin,
                             row->deadline_ns, row->count, row->total_ns, row->self_ns,
                             row->max_ns),
                        row->name);
    }
    FOR_EACH_ROW (DigestReading, row, digest->readings)
        LINE(row->task, row->time_ns, row->duration_ns, (intptr_t)row->series, row->amount,
             row->base);
    FOR_EACH_ROW (DigestNote, row, digest->notes) {
        g_string_append_printf(LINE(NULL, row->time_ns, row->interval_ns, row->kind, row->number),
                               "%s|%s|%s", row->host, row->key, row->text);
    }
    g_ptr_array_sort(lines, compare_lines);
    for (guint i = 0; i < lines->len; i++)
        lines->pdata[i] = g_string_free(lines->pdata[i], FALSE);
    g_ptr_array_set_free_func(lines, g_free);
    g_ptr_array_add(lines, NULL);
    return g_strjoinv("\n", (char **)lines->pdata);
}

static GByteArray *encode_any(int row_count)
{
    g_autoptr(Digest) digest = any_digest(row_count);
    return g_bytes_unref_to_array(digest_encode(digest));
}

static void seal_header(GByteArray *bytes, BlockHeader header)
{
    const size_t start = offsetof(BlockHeader, version);
    header.checksum = crc32(0, (const uint8_t *)&header + start, sizeof header - start);
    memcpy(bytes->data, &header, sizeof header);
}

TEST(digest_codec, gives_back_every_row)
{
    for (int row_count = 0; row_count < 2000; row_count = 3 * row_count + 1) {
        g_autoptr(Digest) digest = any_digest(row_count);
        g_autoptr(GBytes) bytes = digest_encode(digest);
        g_autoptr(Digest) copy =
            digest_decode(g_bytes_get_data(bytes, NULL), g_bytes_get_size(bytes), NULL);
        g_assert_nonnull(copy);
        g_autofree char *before = describe(digest), *after = describe(copy);
        g_assert_cmpstr(after, ==, before);
    }
}

TEST(digest_codec, refuses_any_flipped_bit_and_any_other_length)
{
    g_autoptr(GByteArray) bytes = encode_any(3);
    for (guint bit = 0; bit < 8 * bytes->len; bit++) {
        bytes->data[bit / 8] ^= 1 << bit % 8;
        g_assert_null(digest_decode(bytes->data, bytes->len, NULL));
        bytes->data[bit / 8] ^= 1 << bit % 8;
    }
    for (guint length = 0; length < bytes->len; length++)
        g_assert_null(digest_decode(bytes->data, length, NULL));
    g_byte_array_append(bytes, (const uint8_t *)"", 1);
    g_assert_null(digest_decode(bytes->data, bytes->len, NULL));
}

TEST(digest_codec, tells_a_newer_version_from_damage)
{
    g_autoptr(GByteArray) bytes = encode_any(1);
    BlockHeader header;
    memcpy(&header, bytes->data, sizeof header);
    header.version++;
    seal_header(bytes, header);
    g_autoptr(GError) error = NULL;
    g_assert_null(digest_decode(bytes->data, bytes->len, &error));
    g_assert_nonnull(strstr(error->message, "newer"));
}

/* Changes a few bytes inside the compression, and makes the checksum right again. */
static BlockPart append_mutated(GByteArray *bytes, const uint8_t *part, size_t size_bytes,
                                int count)
{
    g_autoptr(GByteArray) plain =
        g_bytes_unref_to_array(chunk_decompress(part, size_bytes, 1 << 20));
    for (int i = 0; i < count; i++)
        plain->data[g_test_rand_int_range(0, (int)plain->len)] ^= 1 << g_test_rand_int_range(0, 8);
    g_autoptr(GByteArray) packed = g_bytes_unref_to_array(chunk_compress(plain->data, plain->len));
    g_byte_array_append(bytes, packed->data, packed->len);
    return (BlockPart){packed->len, crc32(0, packed->data, packed->len)};
}

static void analyse(const Digest *digest)
{
    g_autoptr(Recording) recording =
        digest_unfold(digest, &(HistoryQuery){.step_ns = NS_PER_S}, "forged", NULL);
    g_assert_nonnull(recording);
    g_autoptr(Filter) filter = filter_new(recording, &(FilterText){0}, NULL);
    g_autoptr(Profile) profile = profile_query_any(filter, PROFILE_CPU, NULL);
    Report *report = profile ? report_new(profile, 5, NULL) : NULL;
    g_clear_pointer(&report, report_free);
}

TEST(digest_codec, survives_forged_blocks_as_far_as_a_report)
{
    int accepted_count = 0, round_count = 600;
    for (int round = 0; round < round_count; round++) {
        g_autoptr(GByteArray) sound = encode_any(4);
        BlockHeader header;
        memcpy(&header, sound->data, sizeof header);
        const uint8_t *names = sound->data + sizeof header, *rows = names + header.names.size_bytes;
        g_autoptr(GByteArray) forged = g_byte_array_set_size(g_byte_array_new(), sizeof header);
        header.names = append_mutated(forged, names, header.names.size_bytes, round % 2);
        header.rows = append_mutated(forged, rows, header.rows.size_bytes, round % 4);
        seal_header(forged, header);
        g_autoptr(Digest) digest = digest_decode(forged->data, forged->len, NULL);
        g_assert_true(digest || round % 4);
        if (digest && ++accepted_count % 5 == 0)
            analyse(digest);
    }
    g_assert_cmpint(accepted_count, >, round_count / 4);
    g_assert_cmpint(accepted_count, <, round_count);
}
