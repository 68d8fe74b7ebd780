#include "analysis/compare/diff.h"

#include "analysis/compare/significance.h"
#include "base/clock.h"
#include "base/error.h"
#include "base/text.h"
#include "store/coverage.h"

#define SIGNIFICANCE 0.05
#define MAX_FUNCTION_CHANGES 1000
#define ENOUGH_RUNS 5
#define LEAST_PRESENCE 0.98
#define INTERRUPTED_STATUS "130"

static guint run_count(const Diff *diff)
{
    return diff->sides[0]->len + diff->sides[1]->len;
}

static const Run *run_at(const Diff *diff, guint position)
{
    guint first_count = diff->sides[0]->len;
    return position < first_count ? diff->sides[0]->pdata[position]
                                  : diff->sides[1]->pdata[position - first_count];
}

static const Figure *span_count(const Run *run, const char *name)
{
    g_autofree char *key = g_strconcat("span:", name, ".count", NULL);
    return figures_find(run->figures, key);
}

static bool all_have_span(const Diff *diff, const char *name)
{
    for (guint i = 0; i < run_count(diff); i++) {
        const Figure *count = span_count(run_at(diff, i), name);
        if (!count || count->doubt)
            return false;
    }
    return true;
}

/* The program's unit of work: a span with a deadline, or else the one that took longest in all. Any
 * traced function may be called more or less often after a change, so none is taken for that. */
static const char *main_span(const Diff *diff)
{
    const Run *first = run_at(diff, 0);
    const GArray *summaries = first->report->spans->summaries;
    const char *chosen = NULL;
    for (guint i = 0; i < summaries->len; i++) {
        const SpanSummary *span = &g_array_index(summaries, SpanSummary, i);
        g_autofree char *name = text_printable(span->name);
        ProbeOrigin origin = span->probe->origin;
        if ((origin != ORIGIN_MANUAL && origin != ORIGIN_GSTREAMER) ||
            (chosen && !span->with_deadline) || !all_have_span(diff, name))
            continue;
        chosen = span_count(first, name)->name;
        if (span->with_deadline)
            break;
    }
    return chosen;
}

/* A command that ran to its own end did one job, however long that took. */
static bool is_whole_job(const Run *run)
{
    const char *status = recording_property(run->recording, "exit_status");
    const char *target = recording_property(run->recording, "target");
    if (report_window_ns(run->report) <= 0)
        return true;
    if (run->filter->from_ns != INT64_MIN || run->filter->to_ns != INT64_MAX)
        return false;
    return recording_is_imported(run->recording) ||
           (status && !g_str_equal(status, INTERRUPTED_STATUS) &&
            g_strcmp0(target, "the command") == 0);
}

static bool all_runs(const Diff *diff, bool (*holds)(const Run *run))
{
    for (guint i = 0; i < run_count(diff); i++) {
        if (!holds(run_at(diff, i)))
            return false;
    }
    return true;
}

static bool has_duration(const Run *run)
{
    return report_window_ns(run->report) > 0;
}

static bool is_recorded(const Run *run)
{
    return !recording_is_summed(run->recording);
}

static bool choose_basis(Diff *diff, const char *per, GError **error)
{
    if (!per) {
        diff->span = all_runs(diff, is_recorded) ? main_span(diff) : NULL;
        diff->basis = diff->span                                                      ? PER_SPAN
                      : all_runs(diff, is_whole_job) || !all_runs(diff, has_duration) ? PER_RUN
                                                                                      : PER_SECOND;
        return true;
    }
    diff->basis = g_str_equal(per, "run")      ? PER_RUN
                  : g_str_equal(per, "second") ? PER_SECOND
                                               : PER_SPAN;
    diff->span = diff->basis == PER_SPAN ? per : NULL;
    return diff->basis == PER_RUN ||
           (diff->span ? all_have_span(diff, per) : all_runs(diff, has_duration)) ||
           fail(error, ERROR_INPUT,
                "cannot compare per '%s', which some of the recordings lack. --per takes run, "
                "second or a span's name.",
                per);
}

double diff_work(const Diff *diff, const Run *run)
{
    return diff->basis == PER_RUN      ? 1
           : diff->basis == PER_SECOND ? (double)report_window_ns(run->report) / NS_PER_S
                                       : span_count(run, diff->span)->value;
}

const char *diff_basis_name(const Diff *diff)
{
    return diff->basis == PER_SPAN ? diff->span : diff->basis == PER_RUN ? "run" : "second";
}

/* Its centre is NAN if the side lacks the figure. `works` has each run's. */
static Estimate estimate_side(const GPtrArray *runs, const double *works, const Figure *model,
                              bool trims)
{
    g_autofree double *values = g_new(double, runs->len);
    double squared_errors = 0;
    size_t count = 0;
    for (guint i = 0; i < runs->len; i++) {
        const Run *run = runs->pdata[i];
        const Figure *figure = figures_find(run->figures, model->key);
        if (!figure && !(model->traits & FIGURE_ZERO_IF_ABSENT && run->report->total))
            continue;
        double work = model->traits & FIGURE_ADDS_UP ? works[i] : 1;
        /* What was never sampled is known to within one sample. */
        double error =
            figure ? figure->error : model->error * model->error / fmax(model->value, model->error);
        values[count++] = figure ? figure->value / work : 0;
        squared_errors += pow(error / work, 2);
    }
    return count ? estimate_of(values, count, sqrt(squared_errors / (double)count), trims)
                 : (Estimate){NAN, NAN, NAN};
}

static Change compare(const Diff *diff, const double *works, const Figure *figure)
{
    const double *later_works = works + diff->sides[0]->len;
    Estimate before = estimate_side(diff->sides[0], works, figure, true);
    Estimate after = estimate_side(diff->sides[1], later_works, figure, true);
    Change change = {figure, before.centre, after.centre, NAN,
                     .verdict = isnan(before.centre) ? DIFF_ADDED : DIFF_REMOVED};
    if (isnan(before.centre) || isnan(after.centre))
        return change;
    change.verdict = DIFF_UNSURE;
    /* One wild run blinds the test of all runs, but with few runs and none wild it sees more. */
    Estimate all_before = estimate_side(diff->sides[0], works, figure, false);
    Estimate all_after = estimate_side(diff->sides[1], later_works, figure, false);
    change.p_value =
        fmin(estimates_p_value(before, after), estimates_p_value(all_before, all_after));
    change.is_worse = !(figure->traits & FIGURE_NEUTRAL) &&
                      (figure->traits & FIGURE_HIGHER_IS_BETTER ? after.centre < before.centre
                                                                : after.centre > before.centre);
    change.gates = figure->traits & FIGURE_GATES;
    return change;
}

static int compare_sizes(const void *left, const void *right)
{
    const Change *a = left, *b = right;
    double first = fabs(a->after - a->before), second = fabs(b->after - b->before);
    return (first < second) - (first > second);
}

static bool add_changes(Diff *diff, GError **error)
{
    g_autofree double *works = g_new(double, run_count(diff));
    for (guint i = 0; i < run_count(diff); i++)
        works[i] = diff_work(diff, run_at(diff, i));
    g_autoptr(GHashTable) units = g_hash_table_new(g_str_hash, g_str_equal);
    g_autoptr(GArray) functions = g_array_new(FALSE, FALSE, sizeof(Change));
    bool compares_durations = diff->basis == PER_RUN && all_runs(diff, is_whole_job) &&
                              !recording_is_imported(run_at(diff, 0)->recording);
    for (guint i = 0; i < run_count(diff); i++) {
        const GArray *figures = run_at(diff, i)->figures->all;
        for (guint j = 0; j < figures->len; j++) {
            const Figure *figure = &g_array_index(figures, Figure, j);
            const char *unit = g_hash_table_lookup(units, figure->key);
            if (unit && !g_str_equal(unit, figure->unit)) {
                return fail(error, ERROR_INPUT,
                            "cannot compare '%s' in %s with %s. Import folded stacks with -F, "
                            "which gives them a time.",
                            figure->key, unit, figure->unit);
            }
            if (unit || (!compares_durations && g_str_equal(figure->key, "duration")))
                continue;
            g_hash_table_insert(units, (char *)figure->key, (char *)figure->unit);
            Change change = compare(diff, works, figure);
            bool is_function = g_str_equal(figure->kind, "function");
            if (!is_function || change.verdict == DIFF_UNSURE)
                g_array_append_val(is_function ? functions : diff->changes, change);
        }
    }
    g_array_sort(functions, compare_sizes);
    g_array_append_vals(diff->changes, functions->data, MIN(functions->len, MAX_FUNCTION_CHANGES));
    return true;
}

/* Any of the figures that gate could fail by chance, so they share the chance between them. */
static void give_verdicts(Diff *diff)
{
    Change *changes = (Change *)diff->changes->data;
    /* The spread of two runs says so little that the test finds almost nothing. */
    bool can_tell_noise = MAX(diff->sides[0]->len, diff->sides[1]->len) != 2;
    guint gate_count = 0;
    for (guint i = 0; i < diff->changes->len; i++)
        gate_count += changes[i].gates;
    for (guint i = 0; i < diff->changes->len; i++) {
        double level = SIGNIFICANCE / (changes[i].gates ? gate_count : 1);
        if (changes[i].p_value < level)
            changes[i].verdict = DIFF_REAL;
        else if (!isnan(changes[i].p_value) && (can_tell_noise || changes[i].p_value == 1))
            changes[i].verdict = DIFF_NOISE;
    }
}

/* Why a run's figures cannot pass a gate, as a new phrase; or NULL. A program that crashes early
 * costs very little. What is wrong with the figures before is no fault of the change. */
static char *find_obstacle(const Diff *diff, guint position)
{
    const Run *run = run_at(diff, position);
    char *doubt = run_doubt(run);
    /* The work of a host that was not heard from is unknown, and would count as none. */
    double presence = recording_hosts_presence(run->recording);
    if (!doubt && !diff->span && presence < LEAST_PRESENCE)
        doubt = g_strdup_printf("the hosts' agents ran for only %.0f%% of the time on average; "
                                "choose hosts or a time without gaps",
                                100 * presence);
    if (doubt || position < diff->sides[0]->len)
        return doubt;
    const char *status = recording_property(run->recording, "exit_status");
    const char *usual = recording_property(run_at(diff, 0)->recording, "exit_status");
    if (status && !g_str_equal(status, "0") && g_strcmp0(status, usual) != 0)
        return g_strdup_printf("the command ended with status %s", status);
    const GArray *earlier = run_at(diff, 0)->figures->all;
    for (guint i = 0; i < earlier->len; i++) {
        const Figure *before = &g_array_index(earlier, Figure, i);
        const Figure *after = figures_find(run->figures, before->key);
        /* A span may be renamed, and a traced function inlined. */
        if (!(before->traits & FIGURE_GATES) || before->doubt || (!after && *before->name))
            continue;
        if (!after || after->doubt)
            return g_strdup_printf("%s is unknown: %s", before->key,
                                   after ? after->doubt : "it is missing");
    }
    return NULL;
}

static bool spans_differ_in_number(const Diff *diff)
{
    double first = diff_work(diff, run_at(diff, 0)),
           last = diff_work(diff, run_at(diff, run_count(diff) - 1));
    return diff->basis == PER_SPAN && all_runs(diff, is_whole_job) &&
           fabs(last - first) > first / 10;
}

static void add_warnings(Diff *diff)
{
    for (guint i = 0; i < run_count(diff); i++) {
        g_autofree char *obstacle = find_obstacle(diff, i);
        g_autofree char *text =
            obstacle ? g_strdup_printf("In %s, %s.", run_at(diff, i)->recording->path, obstacle)
                     : NULL;
        if (text)
            g_ptr_array_add(diff->warnings, text_printable(text));
        diff->is_untrusted |= text != NULL;
    }
    if (spans_differ_in_number(diff)) {
        g_ptr_array_add(diff->warnings,
                        g_strdup_printf("Costs are for one %s, and the sides differ in how many "
                                        "they have. '--per run' compares whole runs.",
                                        diff->span));
    }
    for (guint i = 0; i < diff->environment->len; i++) {
        const SettingChange *change = &g_array_index(diff->environment, SettingChange, i);
        g_ptr_array_add(diff->warnings,
                        g_strdup_printf("The environments differ: %s was %s, and is %s.",
                                        change->name, change->before ? change->before : "not set",
                                        change->after ? change->after : "not set"));
    }
    if (!all_runs(diff, is_recorded)) {
        g_ptr_array_add(
            diff->warnings,
            g_strdup(
                "Verdicts allow for the noise of sampling, but not for a load that differed."));
    } else if (MAX(diff->sides[0]->len, diff->sides[1]->len) <= 2) {
        g_ptr_array_add(
            diff->warnings,
            g_strdup_printf("With so few recordings, how much runs differ by chance is not known. "
                            "For a sure answer, record %d of each side in turn.",
                            ENOUGH_RUNS));
    }
}

Diff *diff_new(const GPtrArray *before, const GPtrArray *after, const char *per, GError **error)
{
    g_autoptr(Diff) diff = g_new(Diff, 1);
    *diff = (Diff){.sides = {before, after},
                   .changes = g_array_new(FALSE, FALSE, sizeof(Change)),
                   .environment = settings_compare_environments(before, after),
                   .properties = settings_compare_elements(before, after),
                   .warnings = g_ptr_array_new_with_free_func(g_free)};
    if (!choose_basis(diff, per, error) || !add_changes(diff, error))
        return NULL;
    give_verdicts(diff);
    add_warnings(diff);
    return g_steal_pointer(&diff);
}

void diff_free(Diff *diff)
{
    g_array_unref(diff->changes);
    g_array_unref(diff->environment);
    g_array_unref(diff->properties);
    g_ptr_array_unref(diff->warnings);
    g_free(diff);
}

const char *change_verdict_name(const Change *change)
{
    if (change->verdict != DIFF_REAL)
        return (const char *[]){"noise", "unsure", "", "added", "removed"}[change->verdict];
    return change->figure->traits & FIGURE_NEUTRAL ? "changed"
           : change->is_worse                      ? "worse"
                                                   : "better";
}

bool diff_fails(const Diff *diff, double limit_percent)
{
    for (guint i = 0; i < diff->changes->len; i++) {
        if (change_fails(&g_array_index(diff->changes, Change, i), limit_percent))
            return true;
    }
    return diff->is_untrusted && !isnan(limit_percent);
}
