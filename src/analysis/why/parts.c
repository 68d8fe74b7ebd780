#include "analysis/why/parts.h"

#include "analysis/jitter.h"
#include "base/text.h"
#include "base/units.h"

#define BASELINE_TURNS 1000

/* One turn is drawn from each equal stretch, so that no period in the program is matched. */
static void sum_some_turns(Baseline *baseline, Inquiry *inquiry, const GArray *on_time)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    guint wanted = MIN(on_time->len, BASELINE_TURNS), count = 0;
    for (guint64 i = 0; i < wanted; i++) {
        guint position = g_rand_int_range(random, (gint32)(i * on_time->len / wanted),
                                          (gint32)((i + 1) * on_time->len / wanted));
        g_auto(Split) split = {0};
        split_turn(inquiry, &g_array_index(on_time, Turn, position), &split);
        if (split.is_opaque)
            continue;
        count++;
        for (Cause cause = 0; cause < CAUSE_COUNT; cause++)
            ledger_add_all(&baseline->sums.causes[cause], &split.causes[cause]);
        ledger_add_all(&baseline->sums.spans, &split.spans);
    }
    baseline->scale = count ? 1.0 / count : 0;
}

void baseline_measure(Baseline *baseline, Inquiry *inquiry, const GArray *on_time)
{
    sum_some_turns(baseline, inquiry, on_time);
    for (guint i = 0; i < on_time->len; i++)
        census_add_turn(&baseline->census, inquiry, &g_array_index(on_time, Turn, i));
    int64_t *mean_ns = baseline->mean_ns;
    for (Cause cause = 0; cause < CAUSE_COUNT; cause++)
        mean_ns[cause] = (int64_t)(baseline->scale * (double)baseline->sums.causes[cause].ns);

    /* Lone samples are left out of a turn's running time, but belong in the mean of many. */
    if (!inquiry->evidence->has_schedule && on_time->len) {
        int64_t both_ns = mean_ns[CAUSE_RUNNING] + mean_ns[CAUSE_UNKNOWN];
        mean_ns[CAUSE_RUNNING] = MIN(baseline->census.cpu_ns / on_time->len, both_ns);
        mean_ns[CAUSE_UNKNOWN] = both_ns - mean_ns[CAUSE_RUNNING];
    }
}

void baseline_clear(Baseline *baseline)
{
    split_clear(&baseline->sums);
    census_clear(&baseline->census);
}

static void set_culprit(Part *part, Inquiry *inquiry, Situation situation, const char *culprit)
{
    part->culprit = part->family = g_string_chunk_insert_const(inquiry->strings, culprit);
    part->preposition = situations[situation].preposition;
    part->summary =
        intern_printf(inquiry->strings, "%s%s", situations[situation].preposition, culprit);
    part->advice = situations[situation].advice;
}

static const char *noun_of(const Inquiry *inquiry, const char *span)
{
    return g_hash_table_contains(inquiry->element_labels, span) ? "" : "span ";
}

static void blame_span(Part *part, Inquiry *inquiry, Situation situation, const char *lead,
                       const char *name)
{
    g_autofree char *printable = text_printable(name);
    g_autofree char *culprit = g_strconcat(lead, noun_of(inquiry, name), printable, NULL);
    set_culprit(part, inquiry, situation, culprit);
}

void part_name_function(Part *part, Inquiry *inquiry, const Growth *growth, const char *inner_span)
{
    g_autoptr(GString) text = g_string_new(growth->function);
    if (growth->caller)
        g_string_append_printf(text, " under %s", growth->caller);
    g_autofree char *printable = inner_span ? text_printable(inner_span) : NULL;
    if (printable && !strstr(text->str, printable))
        g_string_append_printf(text, ", %s%s", *noun_of(inquiry, inner_span) ? "span " : "in ",
                               printable);
    set_culprit(part, inquiry, SITUATION_COMPUTING, text->str);
    part->stack_id = growth->stack_id;
    part->culprit_ns = (int64_t)(growth->share * (double)part->ns);
}

/* False if the culprit is only a span. */
static bool name_running(Part *part, const Subject *subject, const char *inner_span)
{
    Inquiry *inquiry = subject->inquiry;
    g_auto(Census) census = {0};
    census_add_turn(&census, inquiry, subject->turn);
    Growth growth =
        growth_find(inquiry, &census, &subject->baseline->census, part->ns - part->usual_ns);
    if (growth.function)
        part_name_function(part, inquiry, &growth, inner_span);
    else if (recording_is_jitter(inquiry->evidence->recording))
        set_culprit(part, inquiry, SITUATION_RESUMING, "the return from its sleep");
    else if (inner_span)
        blame_span(part, inquiry, SITUATION_COMPUTING, "", inner_span);
    else if (subject->span_name)
        blame_span(part, inquiry, SITUATION_COMPUTING_UNSAMPLED, "", subject->span_name);
    else
        set_culprit(part, inquiry, SITUATION_COMPUTING_UNSAMPLED, "code that no sample caught");
    return growth.function != NULL;
}

static void count_faults(Part *part, Inquiry *inquiry, const Entry *entry)
{
    part->summary =
        intern_printf(inquiry->strings, "%s %s fault%s %s", units_count(entry->count).text,
                      entry->situation == SITUATION_MAJOR_FAULT ? "major" : "minor",
                      entry->count == 1 ? "" : "s", part->summary);
}

static void name_device(Part *part, const Subject *subject, const Entry *entry)
{
    const Schedule *schedule = subject->inquiry->evidence->schedule;
    const BlockRequest *request = slice_request(schedule, subject->turn->thread_id, &entry->slice);
    if (!request)
        return;
    g_autofree char *device = actor_describe(schedule_actor(schedule, request->device_id));
    part->summary = intern_printf(subject->inquiry->strings, "%s, %s %s", part->summary,
                                  request->is_write ? "writing to" : "reading from", device);
}

static const char *grown_span(const Part *part, const Subject *subject)
{
    const Baseline *baseline = subject->baseline;
    double growth_ns;
    const Entry *entry = ledger_most_grown(&subject->split->spans, &baseline->sums.spans,
                                           baseline->scale, &growth_ns);
    return entry &&
                   (subject->split->is_trip || 2 * growth_ns >= (double)(part->ns - part->usual_ns))
               ? entry->name
               : NULL;
}

PartOrigin part_describe(Part *part, const Subject *subject, Cause cause)
{
    Inquiry *inquiry = subject->inquiry;
    const Baseline *baseline = subject->baseline;
    const Ledger *ledger = &subject->split->causes[cause];
    double growth_ns;
    const Entry *entry =
        ledger_most_grown(ledger, &baseline->sums.causes[cause], baseline->scale, &growth_ns);
    *part = (Part){.cause = cause,
                   .stack_id = entry->slice.stack_id,
                   .ns = ledger->ns,
                   .usual_ns = baseline->mean_ns[cause],
                   .culprit_ns = entry->ns,
                   .is_inferred = subject->split->doubt_ns[cause] > 0};
    PartOrigin origin = {entry, grown_span(part, subject), false};
    if (cause == CAUSE_RUNNING)
        origin.lacks_function = !name_running(part, subject, origin.inner_span);
    else if (entry->situation == SITUATION_UNRECORDED && origin.inner_span &&
             !subject->split->is_trip && !inquiry->evidence->has_schedule)
        blame_span(part, inquiry, SITUATION_UNRECORDED, "somewhere in ", origin.inner_span);
    else
        set_culprit(part, inquiry, entry->situation, entry->name);
    if (entry->family && part->culprit == entry->name)
        part->family = entry->family;
    if (entry->count)
        count_faults(part, inquiry, entry);
    if (cause == CAUSE_IO || cause == CAUSE_PAGE_FAULT)
        name_device(part, subject, entry);
    return origin;
}
