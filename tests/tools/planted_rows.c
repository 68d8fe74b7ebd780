#include "planted_rows.h"

#include "model/metrics.h"

int64_t planted_number(const json_t *object, const char *key, int64_t absent)
{
    const json_t *value = json_object_get(object, key);
    return json_is_integer(value) ? json_integer_value(value) : absent;
}

const char *planted_text(const json_t *object, const char *key, const char *absent)
{
    return json_string_value(json_object_get(object, key)) ?: absent;
}

static const DigestTask *read_task(Digest *digest, const json_t *row, const char *host)
{
    return digest_task(
        digest,
        &(DigestTask){host, planted_text(row, "process", ""), planted_text(row, "container", ""),
                      planted_text(row, "pod", ""), planted_text(row, "command_line", ""),
                      planted_text(row, "thread", ""), (int32_t)planted_number(row, "pid", 0),
                      (int32_t)planted_number(row, "tid", 0)});
}

static const DigestStack *read_stack(Digest *digest, const json_t *row)
{
    const json_t *list = json_object_get(row, "frames");
    size_t count = json_array_size(list);
    g_autofree const DigestFrame **frames = g_new(const DigestFrame *, count + 1);
    for (size_t i = 0; i < count; i++) {
        const json_t *frame = json_array_get(list, count - 1 - i);
        frames[i] =
            digest_frame(digest, &(DigestFrame){planted_text(frame, "binary", ""),
                                                planted_text(frame, "function", ""),
                                                planted_text(frame, "file", ""),
                                                planted_number(frame, "kind", BINARY_ELF),
                                                planted_number(frame, "level", NAMING_SYMBOL),
                                                planted_number(frame, "inlined", 0)});
    }
    return digest_stack(digest, frames, count, planted_number(row, "end", STACK_COMPLETE));
}

static const MetricSeries *read_series(const json_t *row)
{
    for (MetricId id = 0; id < METRIC_COUNT; id++) {
        if (g_str_equal(known_metrics[id].name, planted_text(row, "name", ""))) {
            return series_intern(
                &(MetricSeries){known_metrics[id],
                                {planted_number(row, "subject", SUBJECT_MACHINE),
                                 planted_text(row, "instance", ""), planted_text(row, "label", "")},
                                (int32_t)planted_number(row, "cpu", -1)});
        }
    }
    return NULL;
}

bool planted_row_add(Digest *digest, const char *kind, const json_t *row, const char *default_host)
{
    int64_t time_ns = planted_number(row, "time_ns", 0);
    int64_t interval_ns = planted_number(row, "interval_ns", 0);
    const char *host = planted_text(row, "host", default_host);
    digest->start_ns = MIN(digest->start_ns, time_ns);
    digest->end_ns = MAX(digest->end_ns, time_ns + interval_ns);
    if (g_str_equal(kind, "sample")) {
        digest_add_sample(
            digest,
            &(DigestSample){time_ns, interval_ns, read_task(digest, row, host),
                            read_stack(digest, row), planted_number(row, "type", PROFILE_CPU),
                            (int32_t)planted_number(row, "unit", -1),
                            planted_number(row, "count", 1), planted_number(row, "value", 0)});
    } else if (g_str_equal(kind, "spans")) {
        digest_add_spans(
            digest,
            &(DigestSpans){
                time_ns, interval_ns, read_task(digest, row, host), planted_text(row, "name", ""),
                planted_number(row, "origin", ORIGIN_MANUAL), planted_number(row, "deadline_ns", 0),
                planted_number(row, "count", 1), planted_number(row, "total_ns", 0),
                planted_number(row, "self_ns", 0), planted_number(row, "max_ns", 0)});
    } else if (g_str_equal(kind, "reading") && read_series(row)) {
        digest_add_reading(digest,
                           &(DigestReading){time_ns, interval_ns, read_task(digest, row, host),
                                            read_series(row), planted_number(row, "amount", 0),
                                            planted_number(row, "base", 0)});
    } else if (g_str_equal(kind, "note")) {
        digest_add_note(
            digest, &(DigestNote){time_ns, interval_ns, planted_number(row, "kind", NOTE_COVERED),
                                  host, planted_text(row, "key", ""), planted_text(row, "text", ""),
                                  planted_number(row, "number", 0)});
    } else {
        return false;
    }
    return true;
}
