#include "analysis/why/growth.h"

#include "analysis/why/trip_split.h"

/* A function is to blame if it holds this much of the growth. */
#define DOMINANT_SHARE 0.7
/* Below this share of a time, a function's usual part in it is negligible. */
#define RARE_SHARE 0.1

static void add_samples(Census *census, Inquiry *inquiry, const Turn *turn)
{
    const Evidence *evidence = inquiry->evidence;
    SampleRun samples =
        evidence_samples(evidence_thread(evidence, turn->thread_id), turn->start_ns, turn->end_ns);
    for (guint i = 0; i < samples.count; i++) {
        const ThreadSample *sample = &samples.first[i];
        if (evidence->schedule->wait_reasons[sample->stack_id] == WAIT_FAULT)
            continue;
        if (!census->stack_ids)
            census->stack_ids = g_array_new(FALSE, FALSE, sizeof(uint32_t));
        g_array_append_val(census->stack_ids, sample->stack_id);
        census->cpu_ns += sample->cpu_ns;
        const GPtrArray *functions = own_code_functions(inquiry->code, sample->stack_id);
        for (guint j = 0; j < functions->len; j++)
            ledger_add(&census->functions, functions->pdata[j], sample->cpu_ns, 1);
    }
}

void census_add_turn(Census *census, Inquiry *inquiry, const Turn *turn)
{
    census->turn_count++;
    g_autoptr(GArray) legs = turn_legs(inquiry, turn);
    for (guint i = 0; legs && i < legs->len; i++) {
        Turn part = leg_turn(&g_array_index(legs, Leg, i));
        if (part.thread_id)
            add_samples(census, inquiry, &part);
    }
    if (!legs)
        add_samples(census, inquiry, turn);
}

void census_clear(Census *census)
{
    ledger_clear(&census->functions);
    g_clear_pointer(&census->stack_ids, g_array_unref);
}

typedef struct {
    const Census *late;
    const Census *usual;
    double scale;     /* from the usual turns' time to what the late ones would have had */
    double period_ns; /* what one sample stands for */
    double least_ns;  /* the growth that makes a function dominant */
    double rare_ns;
} Comparison;

/* A sample that fell in a function's usual work says nothing. So its growth counts only if it is a
 * whole sample, or if the usual work is too short to be a likely place for one. */
static bool is_dominant(const Comparison *comparison, const char *function)
{
    double usual_ns =
        comparison->scale * (double)ledger_ns(&comparison->usual->functions, function);
    double grown_ns = (double)ledger_ns(&comparison->late->functions, function) - usual_ns;
    return grown_ns > 0 && grown_ns >= comparison->least_ns &&
           (grown_ns >= comparison->period_ns || usual_ns < comparison->rare_ns);
}

static bool is_rare(const Census *usual, const char *function)
{
    return (double)ledger_ns(&usual->functions, function) <= RARE_SHARE * (double)usual->cpu_ns;
}

/* The innermost dominant function of a stack. */
static Growth examine(const Comparison *comparison, const GPtrArray *functions)
{
    Growth growth = {0};
    for (guint i = 0; i < functions->len && !growth.caller; i++) {
        const char *function = functions->pdata[i];
        if (!is_dominant(comparison, function))
            continue;
        if (!growth.function)
            growth.function = function;
        else if (is_rare(comparison->usual, function))
            growth.caller = function;
    }
    return growth;
}

Growth growth_find(Inquiry *inquiry, const Census *late, const Census *usual, int64_t extra_ns)
{
    if (late->cpu_ns == 0)
        return (Growth){0};
    Comparison comparison = {
        .late = late,
        .usual = usual,
        .scale = usual->turn_count ? (double)late->turn_count / (double)usual->turn_count : 0,
        .period_ns = (double)late->cpu_ns / late->stack_ids->len,
        .rare_ns = RARE_SHARE * (double)extra_ns * (double)late->turn_count,
    };
    double most_ns;
    ledger_most_grown(&late->functions, &usual->functions, comparison.scale, &most_ns);
    comparison.least_ns = DOMINANT_SHARE * most_ns;

    /* Each sample votes. One outside the growth has no vote, or votes for an outer function. */
    g_auto(Ledger) votes = {0};
    Growth best = {0};
    int64_t best_votes = 0;
    for (guint i = 0; i < late->stack_ids->len; i++) {
        uint32_t stack_id = g_array_index(late->stack_ids, uint32_t, i);
        const GPtrArray *functions = own_code_functions(inquiry->code, stack_id);
        Growth growth = examine(&comparison, functions);
        if (!growth.function)
            continue;
        const char *leaf = functions->pdata[0];
        bool leaf_grew = (double)ledger_ns(&late->functions, leaf) >
                         2 * comparison.scale * (double)ledger_ns(&usual->functions, leaf);
        if (growth.function != leaf && !leaf_grew)
            continue;
        int64_t count = ledger_add(&votes, growth.function, 0, 1)->count;
        if (count > best_votes) {
            best = growth;
            best.stack_id = stack_id;
            best_votes = count;
        }
    }
    best.share = (double)ledger_ns(&late->functions, best.function) / (double)late->cpu_ns;
    return best;
}
