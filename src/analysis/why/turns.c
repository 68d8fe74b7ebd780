#include "analysis/why/turns.h"

#include "base/clock.h"
#include "base/error.h"
#include "store/sorted_rows.h"

#define MAX_LISTED 8
#define LEAST_FOR_OUTLIERS 5
#define OUTLIER_DEVIATIONS 10 /* median absolute deviations */
#define OUTLIER_MARGIN_NS (50 * NS_PER_US)
#define START_TOLERANCE_DIVISOR 4 /* of the period */

typedef struct {
    const ThreadSpan *span;
    const ThreadEvidence *thread;
} Member;

typedef struct {
    const char *name;
    GArray *members; /* Member, thread by thread in time order */
    bool has_deadline;
    bool is_outermost;
} Name;

typedef struct {
    const Evidence *evidence;
    GPtrArray *names; /* owns them */
    Name **by_probe;  /* by position in recording->probes */
} Names;

static void free_name(void *name)
{
    g_array_unref(((Name *)name)->members);
    g_free(name);
}

static Name *name_of(const Names *names, const ThreadSpan *span)
{
    return names->by_probe[recording_probe_position(names->evidence->recording, span->probe)];
}

static void list_names(Names *names)
{
    GArray *probes = names->evidence->recording->probes;
    g_autoptr(GHashTable) by_text = g_hash_table_new(g_str_hash, g_str_equal);
    for (guint i = 0; i < probes->len; i++) {
        const Probe *probe = &g_array_index(probes, Probe, i);
        Name *name = g_hash_table_lookup(by_text, probe->name);
        if (!name) {
            name = g_new(Name, 1);
            *name = (Name){.name = probe->name, .members = g_array_new(0, 0, sizeof(Member))};
            g_hash_table_insert(by_text, (char *)probe->name, name);
            g_ptr_array_add(names->names, name);
        }
        names->by_probe[i] = name;
    }
}

/* Where the thread was as the span ended. */
static int32_t cpu_of(const Evidence *evidence, const Member *member)
{
    GArray *stretches = schedule_thread(evidence->schedule, member->thread->thread->id)->stretches;
    guint at =
        rows_first_after(stretches, offsetof(RecordedStretch, end_ns), member->span->end_ns - 1);
    return at < stretches->len ? g_array_index(stretches, RecordedStretch, at).cpu : -1;
}

/* A recursive call is part of the outermost one's turn. */
static bool is_recursive(const Name *name, const Member *member)
{
    const Member *last =
        name->members->len ? &g_array_index(name->members, Member, name->members->len - 1) : NULL;
    return last && last->thread == member->thread && member->span->parent >= 0 &&
           member->span->start_ns < last->span->end_ns &&
           !((last->span->flags | member->span->flags) & SPAN_ASYNC) &&
           !(last->span->flags & SPAN_OPEN);
}

static void gather_members(Names *names, const Filter *filter, const ThreadEvidence *thread)
{
    for (guint i = 0; i < thread->spans->len; i++) {
        Member member = {&g_array_index(thread->spans, ThreadSpan, i), thread};
        int32_t cpu = filter->cpu_ranges->len ? cpu_of(names->evidence, &member) : -1;
        if (!filter_accepts(filter, member.span->start_ns, thread->thread, cpu))
            continue;
        Name *name = name_of(names, member.span);
        if (!is_recursive(name, &member))
            g_array_append_val(name->members, member);
        name->has_deadline |= member.span->probe->deadline_ns > 0;
    }
}

/* A loop's turns are the outermost spans that repeat. One around the whole run is not among them,
 * nor are the waits that --waits adds. */
static bool is_outermost(const Names *names, const Name *name, guint least_count)
{
    for (guint i = 0; name->members->len >= least_count && i < name->members->len; i++) {
        const Member *member = &g_array_index(name->members, Member, i);
        const ThreadSpan *spans = (const ThreadSpan *)member->thread->spans->data;
        int32_t outer = member->span->parent;
        while (outer >= 0 && name_of(names, &spans[outer])->members->len < least_count)
            outer = spans[outer].parent;
        if (outer < 0 && (!origin_is_waiting(member->span->probe->origin) || least_count == 1))
            return true;
    }
    return false;
}

static void mark_outermost(Names *names)
{
    static const guint least_counts[] = {LEAST_FOR_OUTLIERS, 1};
    bool any = false;
    for (size_t pass = 0; pass < G_N_ELEMENTS(least_counts) && !any; pass++) {
        for (guint i = 0; i < names->names->len; i++) {
            Name *name = names->names->pdata[i];
            any |= name->is_outermost = is_outermost(names, name, least_counts[pass]);
        }
    }
}

static void measure(const Name *name, Turns *turns, int64_t *outlier_limit_ns)
{
    g_autoptr(GArray) durations = g_array_new(FALSE, FALSE, sizeof(int64_t));
    g_autoptr(GArray) spacings = g_array_new(FALSE, FALSE, sizeof(int64_t));
    const Member *members = (const Member *)name->members->data;
    for (guint i = 0; i < name->members->len; i++) {
        const ThreadSpan *span = members[i].span;
        if (!(span->flags & SPAN_OPEN))
            g_array_append_vals(durations, &(int64_t){span->end_ns - span->start_ns}, 1);
        if (i && members[i - 1].thread == members[i].thread)
            g_array_append_vals(spacings,
                                &(int64_t){span->start_ns - members[i - 1].span->start_ns}, 1);
    }
    turns->spacing_ns = rows_median(spacings);
    int64_t median_ns = turns->median_ns = rows_median(durations);
    if (turns->has_deadline || durations->len < LEAST_FOR_OUTLIERS)
        return;
    for (guint i = 0; i < durations->len; i++)
        g_array_index(durations, int64_t, i) =
            ABS(g_array_index(durations, int64_t, i) - median_ns);
    int64_t spread_ns = OUTLIER_DEVIATIONS * rows_median(durations);
    *outlier_limit_ns = median_ns + MAX(MAX(median_ns, spread_ns), OUTLIER_MARGIN_NS);
}

static void file_turn(Turns *turns, MissKind kind, Turn turn, bool is_late)
{
    g_array_append_val(is_late ? turns->late[kind] : turns->on_time[kind], turn);
}

/* A turn is due a period after the last began. After an overrun, which is a miss already, it is
 * due at the next whole period. */
static void judge_start(const Evidence *evidence, const Member *last, const Member *member,
                        int64_t period_ns, int64_t limit_ns, Turns *turns)
{
    const ThreadSpan *before = last->span, *span = member->span;
    if (last->thread != member->thread || span->start_ns <= before->end_ns ||
        before->flags & SPAN_OPEN || span->is_sampled)
        return;
    int64_t periods = (before->end_ns - before->start_ns) / period_ns + 1;
    Turn gap = {.start_ns = before->end_ns,
                .end_ns = span->start_ns,
                .late_by_ns = span->start_ns - before->start_ns - periods * period_ns,
                .thread_id = member->thread->thread->id,
                .is_gap = true};
    if (losses_touch(evidence->probe_losses, gap.start_ns, gap.end_ns))
        gap.flags = SPAN_INNER_LOST;
    int64_t tolerance_ns = MIN(period_ns / START_TOLERANCE_DIVISOR, limit_ns);
    file_turn(turns, MISS_LATE_START, gap, gap.late_by_ns > tolerance_ns);
}

static Turns judge(const Evidence *evidence, const Name *name, const WhyOptions *options)
{
    Turns turns = {.name = name->name,
                   .has_deadline =
                       name->has_deadline || options->deadline_ns || options->period_ns};
    for (MissKind kind = 0; kind < MISS_KIND_COUNT; kind++) {
        turns.on_time[kind] = g_array_new(FALSE, FALSE, sizeof(Turn));
        turns.late[kind] = g_array_new(FALSE, FALSE, sizeof(Turn));
    }
    int64_t fallback_ns = options->period_ns;
    measure(name, &turns, &fallback_ns);
    const Member *members = (const Member *)name->members->data, *last = NULL;
    for (guint i = 0; i < name->members->len; i++) {
        const ThreadSpan *span = members[i].span;
        int64_t limit_ns = options->deadline_ns           ? options->deadline_ns
                           : span->probe->deadline_ns > 0 ? span->probe->deadline_ns
                                                          : fallback_ns;
        Turn turn = {span->start_ns,
                     span->end_ns,
                     span->end_ns - span->start_ns - limit_ns,
                     members[i].thread->thread->id,
                     span->flags,
                     false};
        bool is_late = limit_ns && turn.late_by_ns > 0;
        if (limit_ns) {
            turns.has_longer_limits |= turns.limit_ns && limit_ns != turns.limit_ns;
            turns.limit_ns = turns.limit_ns ? MIN(turns.limit_ns, limit_ns) : limit_ns;
        }
        turns.is_partial |= span->is_sampled || span->probe->governed == GOVERNED_OFF;
        if (options->period_ns && last)
            judge_start(evidence, last, &members[i], options->period_ns, limit_ns, &turns);
        if (!last || last->thread != members[i].thread || span->end_ns > last->span->end_ns)
            last = &members[i];
        if (span->flags & SPAN_OPEN && !(is_late && turns.has_deadline))
            continue;
        turns.total++;
        file_turn(&turns, MISS_OVERRUN, turn, is_late);
    }
    return turns;
}

static void clear_turns(void *data)
{
    Turns *turns = data;
    for (MissKind kind = 0; kind < MISS_KIND_COUNT; kind++) {
        g_array_unref(turns->on_time[kind]);
        g_array_unref(turns->late[kind]);
    }
}

/* Returns the names that were passed over, as a new string. */
static char *judge_chosen(Names *names, const WhyOptions *options, GArray *chosen)
{
    bool any_deadline = false;
    for (guint i = 0; i < names->names->len; i++)
        any_deadline |= ((Name *)names->names->pdata[i])->has_deadline;
    if (!options->span && !any_deadline)
        mark_outermost(names);
    GString *others = g_string_new(NULL);
    guint other_count = 0;
    for (guint i = 0; i < names->names->len; i++) {
        const Name *name = names->names->pdata[i];
        if (name->members->len == 0)
            continue;
        if (options->span ? g_str_equal(name->name, options->span)
                          : name->has_deadline || name->is_outermost) {
            Turns turns = judge(names->evidence, name, options);
            g_array_append_val(chosen, turns);
        } else if (other_count++ < MAX_LISTED) {
            g_string_append_printf(others, "%s%.64s", others->len ? ", " : "", name->name);
        }
    }
    if (other_count > MAX_LISTED)
        g_string_append_printf(others, " and %u more", other_count - MAX_LISTED);
    return g_string_free(others, other_count == 0);
}

static void explain_nothing(const Filter *filter, const WhyOptions *options, const char *others,
                            GError **error)
{
    if (others) {
        error_set(error, ERROR_INPUT, "no span is called '%s'. There are: %s.", options->span,
                  others);
    } else if (filter->cpu_ranges->len && !recording_has_schedule(filter->recording)) {
        error_set(error, ERROR_INPUT,
                  "this recording does not say on which CPU a span ran. Leave out --cpu, or record "
                  "with --sched.");
    } else if (filter->narrows && filter->recording->probes->len) {
        error_set(error, ERROR_INPUT, "the filters leave no span to examine. Widen them.");
    } else {
        error_set(error, ERROR_INPUT,
                  "%s has no spans to examine. Mark each turn with SONDE_DEADLINE() from sonde.h, "
                  "or record with '--sched --trace FUNCTION'.",
                  filter->recording->path);
    }
}

GArray *turns_select(const Evidence *evidence, const Filter *filter, const WhyOptions *options,
                     char **others, GError **error)
{
    g_autoptr(GPtrArray) all = g_ptr_array_new_with_free_func(free_name);
    g_autofree Name **by_probe = g_new(Name *, evidence->recording->probes->len);
    Names names = {evidence, all, by_probe};
    list_names(&names);
    for (guint i = 0; i < evidence->threads->len; i++)
        gather_members(&names, filter, &g_array_index(evidence->threads, ThreadEvidence, i));

    g_autoptr(GArray) chosen = g_array_new(FALSE, FALSE, sizeof(Turns));
    g_array_set_clear_func(chosen, clear_turns);
    *others = judge_chosen(&names, options, chosen);
    if (chosen->len)
        return g_steal_pointer(&chosen);
    explain_nothing(filter, options, *others, error);
    return NULL;
}
