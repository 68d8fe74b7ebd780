#include "analysis/why/why.h"

#include "analysis/jitter.h"
#include "analysis/why/explain.h"
#include "analysis/why/groups.h"
#include "base/units.h"
#include "store/sorted_rows.h"

static void clear_miss(void *miss)
{
    g_free(((Miss *)miss)->parts);
}

static void clear_series(void *data)
{
    Series *series = data;
    g_array_unref(series->misses);
    g_array_unref(series->groups);
    g_array_unref(series->timeline);
}

static int compare_misses(const void *a, const void *b)
{
    return rows_compare_times(&((const Miss *)a)->start_ns, &((const Miss *)b)->start_ns);
}

static int compare_series(const void *a, const void *b)
{
    guint left = ((const Series *)a)->misses->len, right = ((const Series *)b)->misses->len;
    return (left < right) - (left > right);
}

static void trace_worst(Inquiry *inquiry, Series *series)
{
    const Miss *worst = NULL;
    for (guint i = 0; i < series->misses->len; i++) {
        const Miss *miss = &g_array_index(series->misses, Miss, i);
        worst = !worst || miss->late_by_ns > worst->late_by_ns ? miss : worst;
    }
    series->worst = worst;
    if (!worst || (worst->part_count == 1 && worst->parts->cause == CAUSE_UNKNOWN))
        return;
    Turn turn = {.start_ns = worst->start_ns,
                 .end_ns = worst->start_ns + worst->duration_ns,
                 .thread_id = worst->thread->id,
                 .flags = worst->flags,
                 .is_gap = worst->kind == MISS_LATE_START};
    split_timeline(inquiry, &turn, series->timeline);
}

static Series explain_series(Inquiry *inquiry, const Turns *turns)
{
    Series series = {
        .name = turns->name,
        .total = turns->total,
        .median_ns = turns->median_ns,
        .limit_ns = turns->limit_ns,
        .has_longer_limits = turns->has_longer_limits,
        .has_deadline = turns->has_deadline,
        .misses = g_array_new(FALSE, FALSE, sizeof(Miss)),
        .timeline = g_array_new(FALSE, FALSE, sizeof(Step)),
    };
    g_array_set_clear_func(series.misses, clear_miss);
    for (MissKind kind = 0; kind < MISS_KIND_COUNT; kind++)
        explain_turns(inquiry, turns, kind, series.misses);
    rows_sort(series.misses, compare_misses);
    series.groups = groups_of_misses(series.misses, turns->spacing_ns);
    for (Cause cause = 0; cause < CAUSE_COUNT; cause++)
        series.recurs_every_ns[cause] =
            groups_period_of_cause(series.misses, cause, turns->spacing_ns);
    trace_worst(inquiry, &series);
    return series;
}

static void G_GNUC_PRINTF(2, 3) note(Why *why, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_ptr_array_add(why->notes, g_strdup_vprintf(format, arguments));
    va_end(arguments);
}

static void note_series(Why *why, const Turns *turns)
{
    why->is_partial |= turns->is_partial;
    if (turns->is_partial) {
        note(why, "Only some calls of %.64s were timed, and late ones may be among the others.",
             turns->name);
    }
    if (turns->late[MISS_OVERRUN]->len && !turns->on_time[MISS_OVERRUN]->len) {
        note(why,
             "No %.64s span was on time, so with nothing to compare, each one's cause is its "
             "largest part.",
             turns->name);
    }
    if (turns->late[MISS_LATE_START]->len > turns->on_time[MISS_LATE_START]->len) {
        note(why, "Most %.64s spans start late: they come every %s. Is --period right?",
             turns->name, units_duration(turns->spacing_ns).text);
    }
}

static bool blames_unnamed_code(const Why *why)
{
    for (guint i = 0; i < why->series->len; i++) {
        const GArray *groups = g_array_index(why->series, Series, i).groups;
        for (guint j = 0; j < groups->len; j++) {
            if (strstr(g_array_index(groups, MissGroup, j).typical->parts->family, "+0x"))
                return true;
        }
    }
    return false;
}

static void note_recording(Why *why, const Evidence *evidence)
{
    const Recording *recording = why->recording;
    if (recording_state_warning(recording))
        note(why, "%s", recording_state_warning(recording));
    for (guint i = 0; i < recording->warnings->len; i++)
        note(why, "%s", (const char *)recording->warnings->pdata[i]);
    if (blames_unnamed_code(why)) {
        note(why, "Some culprits are in stripped code. Install its debug symbols or set "
                  "DEBUGINFOD_URLS, and run 'sonde symbolize'.");
    }
    if (!why->miss_count && recording_property(recording, "snapshot_reason"))
        note(why, "A snapshot holds only spans that began and ended inside it, so not a hang.");
    if (evidence->probe_losses->len)
        note(why, "Some spans were lost, and late ones may be among them.");
    if (why->miss_count && !evidence->has_schedule && !recording_is_jitter(recording)) {
        note(why, "This recording has no scheduler events, so only time that its samples account "
                  "for is explained. Record with 'sudo sonde record --sched'.");
    }
}

Why *why_new(const Filter *filter, const WhyOptions *options, GError **error)
{
    g_autofree char *others = NULL;
    g_autoptr(Evidence) evidence = evidence_load(filter, error);
    g_autoptr(GArray) chosen =
        evidence ? turns_select(evidence, filter, options, &others, error) : NULL;
    if (!chosen)
        return NULL;
    Why *why = g_new(Why, 1);
    *why = (Why){.recording = filter->recording,
                 .options = *options,
                 .series = g_array_new(FALSE, FALSE, sizeof(Series)),
                 .notes = g_ptr_array_new_with_free_func(g_free),
                 .strings = g_string_chunk_new(4096)};
    g_array_set_clear_func(why->series, clear_series);
    g_auto(Inquiry) inquiry = {0};
    inquiry_init(&inquiry, evidence, why->strings);
    for (guint i = 0; i < chosen->len; i++) {
        const Turns *turns = &g_array_index(chosen, Turns, i);
        Series series = explain_series(&inquiry, turns);
        why->total += series.total;
        why->miss_count += series.misses->len;
        g_array_append_val(why->series, series);
        note_series(why, turns);
    }
    g_array_sort(why->series, compare_series);
    note_recording(why, evidence);
    if (others && !options->span)
        note(why, "Other spans, which --span examines: %s.", others);
    return why;
}

void why_free(Why *why)
{
    g_array_unref(why->series);
    g_ptr_array_unref(why->notes);
    g_string_chunk_free(why->strings);
    g_free(why);
}
