#include "store/profile.h"

#include "base/error.h"
#include "store/holdings.h"

/* What the scan met, accepted or not. */
typedef struct {
    unsigned types; /* a bit for each */
    int64_t lowest_cpu;
    int64_t highest_cpu;
} Seen;

static bool add_sample(Profile *profile, PairTable *positions, const ProfileEntry *sample)
{
    if (!recording_stack(profile->recording, sample->stack_id) || sample->count < 0 ||
        sample->value < 0 ||
        __builtin_add_overflow(profile->count, sample->count, &profile->count) ||
        __builtin_add_overflow(profile->value, sample->value, &profile->value))
        return false;
    uint32_t stack_id = filter_stack_id(profile->filter, sample->stack_id);
    uint32_t *position = pair_table_claim(positions, sample->thread->id, stack_id);
    if (*position) {
        ProfileEntry *entry = &g_array_index(profile->entries, ProfileEntry, *position - 1);
        entry->count += sample->count;
        entry->value += sample->value;
    } else {
        ProfileEntry entry = {sample->thread, stack_id, sample->count, sample->value};
        *position = g_array_append_val(profile->entries, entry)->len;
    }
    return true;
}

/* A wait that crosses an end of the window counts for its part inside. */
static void clip_wait(const Filter *filter, int64_t *start_ns, int64_t *duration_ns)
{
    int64_t end_ns;
    if (*duration_ns <= 0 || __builtin_add_overflow(*start_ns, *duration_ns, &end_ns) ||
        end_ns <= filter->from_ns || *start_ns >= filter->to_ns)
        return;
    *start_ns = MAX(*start_ns, filter->from_ns);
    *duration_ns = MIN(end_ns, filter->to_ns) - *start_ns;
}

typedef struct {
    Profile *profile; /* is added to, unless there is a visitor */
    PairTable *positions;
    Seen *seen;
    SampleVisitor visit;
    void *data;
} Pass;

static bool take_row(Pass *pass, int64_t *const *columns, size_t row)
{
    Profile *profile = pass->profile;
    int64_t cpu = columns[SAMPLES_CPU][row];
    pass->seen->lowest_cpu = MIN(pass->seen->lowest_cpu, cpu);
    pass->seen->highest_cpu = MAX(pass->seen->highest_cpu, cpu);
    ProfileEntry sample = {recording_thread(profile->recording, columns[SAMPLES_THREAD][row]),
                           MIN((uint64_t)columns[SAMPLES_STACK][row], UINT32_MAX),
                           columns[SAMPLES_COUNT][row], columns[SAMPLES_VALUE][row]};
    if (!sample.thread)
        return false;
    int64_t time_ns = columns[SAMPLES_TIME][row], interval_ns = columns[SAMPLES_INTERVAL][row];
    if (profile->type == PROFILE_OFF_CPU && interval_ns == sample.value) {
        clip_wait(profile->filter, &time_ns, &sample.value);
        interval_ns = sample.value;
    }
    if (!filter_accepts(profile->filter, time_ns, sample.thread, cpu))
        return true;
    if (!pass->visit)
        return add_sample(profile, pass->positions, &sample);
    sample.stack_id = filter_stack_id(profile->filter, sample.stack_id);
    pass->visit(pass->data, &sample, time_ns, interval_ns);
    return true;
}

static bool read_samples(Pass *pass, GError **error)
{
    const Profile *profile = pass->profile;
    g_autoptr(Scan) scan = scan_new(profile->recording, TIMELINE_SAMPLES, profile->filter->from_ns,
                                    profile->filter->to_ns);
    const Batch *batch;
    while (scan_next(scan, &batch, error)) {
        if (!batch)
            return true;
        for (size_t row = 0; row < batch->row_count; row++) {
            uint64_t type = batch->columns[SAMPLES_TYPE][row];
            pass->seen->types |= type < PROFILE_TYPE_COUNT ? 1U << type : 0;
            if (type == profile->type && !take_row(pass, batch->columns, row))
                return recording_fail_damaged(profile->recording, "a sample is invalid", error);
        }
    }
    return false;
}

/* The query has checked every one of them. */
bool profile_visit_samples(const Profile *profile, SampleVisitor visit, void *data, GError **error)
{
    return read_samples(&(Pass){(Profile *)profile, NULL, &(Seen){0}, visit, data}, error);
}

static bool is_of_type(MemoryKind kind, ProfileType type)
{
    return type == PROFILE_MEM_ALLOC || type == PROFILE_MEM_INUSE
               ? memory_kind_is_host(kind)
               : profile_type_is_memory(type) && memory_kind_is_gpu(kind);
}

static bool add_memory(Profile *profile, PairTable *positions, Seen *seen, GError **error)
{
    g_autoptr(Holdings) holdings = holdings_load(profile->filter, error);
    if (!holdings)
        return false;
    for (MemoryKind kind = 0; kind < MEMORY_KIND_COUNT; kind++) {
        for (ProfileType type = PROFILE_MEM_ALLOC; type <= PROFILE_HBM_INUSE; type++)
            seen->types |= holdings->kinds >> kind & 1 && is_of_type(kind, type) ? 1U << type : 0;
    }
    bool is_flow = profile->type == PROFILE_MEM_ALLOC || profile->type == PROFILE_HBM_ALLOC;
    for (guint i = 0; i < holdings->holdings->len; i++) {
        const Holding *holding = holdings_at(holdings, i);
        MemoryAmount amount = is_flow ? holding->allocated : holding->in_use;
        ProfileEntry entry = {holding->thread, holding->stack_id, amount.count, amount.bytes};
        if (amount.bytes && is_of_type(holding->kind, profile->type) &&
            !add_sample(profile, positions, &entry))
            return recording_fail_damaged(profile->recording, "an allocation is invalid", error);
    }
    return true;
}

static bool add_samples(Profile *profile, Seen *seen, GError **error)
{
    g_auto(PairTable) positions = {0};
    return (!profile_type_is_memory(profile->type) ||
            add_memory(profile, &positions, seen, error)) &&
           read_samples(&(Pass){.profile = profile, .positions = &positions, .seen = seen}, error);
}

static void explain_emptiness(const Profile *profile, const Filter *filter, const Seen *seen,
                              GError **error)
{
    const Recording *recording = profile->recording;
    g_autoptr(GString) text = g_string_new(NULL);
    g_string_printf(text, "no %s samples %s. The recording lasts %s", profile_name(profile),
                    filter->narrows ? "match the filters" : "were recorded",
                    units_duration(recording->end_ns - recording->start_ns).text);
    const char *separator = " and has samples of --type ";
    for (ProfileType type = 0; type < PROFILE_TYPE_COUNT; type++) {
        if (seen->types & (1U << type)) {
            g_string_append_printf(text, "%s%s", separator, profile_type_name(type));
            separator = ", ";
        }
    }
    g_autofree char *events = recording_list_events(recording);
    if (*events)
        g_string_append_printf(text, ", and sampled the events %s", events);
    if (filter->cpu_ranges->len && seen->highest_cpu >= 0) {
        g_string_append_printf(text, ", on CPUs %" G_GINT64_FORMAT "-%" G_GINT64_FORMAT,
                               MAX(seen->lowest_cpu, 0), seen->highest_cpu);
    }
    if (filter->cpu_ranges->len && seen->highest_cpu < 0 && recording_is_summed(recording))
        g_string_append(text, ". An agent keeps CPUs apart only with aggregate_by_cpu");
    error_set(error, ERROR_INPUT, "%s.%s", text->str,
              filter->narrows ? " 'sonde report' lists the threads that ran." : "");
}

static Profile *query(const Filter *filter, ProfileType type, bool may_be_empty, GError **error)
{
    const Recording *recording = filter->recording;
    g_autoptr(Profile) profile = g_new(Profile, 1);
    *profile = (Profile){
        .recording = recording,
        .filter = filter,
        .type = type,
        .from_ns = MAX(filter->from_ns, recording->start_ns),
        .to_ns = MIN(filter->to_ns, recording->end_ns),
        .entries = g_array_new(FALSE, FALSE, sizeof(ProfileEntry)),
    };
    for (guint i = 0; i < recording->losses->len; i++) {
        const Loss *loss = &g_array_index(recording->losses, Loss, i);
        if (loss->end_ns < filter->from_ns || loss->start_ns >= filter->to_ns)
            continue;
        int64_t count = MIN(loss->count, INT64_MAX - profile->lost);
        profile->lost += count;
        profile->lost_by_memory += loss_is_of_memory(loss) ? count : 0;
        profile->lost_by_probes += loss_is_of_spans(loss) ? count : 0;
    }
    Seen seen = {.lowest_cpu = INT64_MAX, .highest_cpu = -1};
    if (!add_samples(profile, &seen, error))
        return NULL;
    /* That all was freed is an answer. */
    may_be_empty |=
        (type == PROFILE_MEM_INUSE || type == PROFILE_HBM_INUSE) && seen.types >> type & 1;
    if (!profile->entries->len && !may_be_empty) {
        explain_emptiness(profile, filter, &seen, error);
        return NULL;
    }
    return g_steal_pointer(&profile);
}

Profile *profile_query(const Filter *filter, ProfileType type, GError **error)
{
    return query(filter, type, !filter->narrows && type == PROFILE_CPU, error);
}

Profile *profile_query_any(const Filter *filter, ProfileType type, GError **error)
{
    return query(filter, type, true, error);
}

void profile_free(Profile *profile)
{
    g_array_unref(profile->entries);
    g_free(profile);
}

const char *profile_value_unit(const Profile *profile)
{
    const RecordedEvent *event = recording_event(profile->recording, profile->type);
    if (event)
        return event->is_time ? "nanoseconds" : "events";
    if (profile->type == PROFILE_GPU_LAUNCH)
        return "launches";
    return profile->type == PROFILE_CPU || profile->type == PROFILE_OFF_CPU ? "nanoseconds"
                                                                            : "bytes";
}

const char *profile_weight_unit(const Profile *profile)
{
    return profile->type == PROFILE_CPU ? "samples" : profile_value_unit(profile);
}

UnitsText profile_format(const char *unit, int64_t amount)
{
    return g_str_equal(unit, "nanoseconds") ? units_duration(amount)
           : g_str_equal(unit, "bytes")     ? units_size(amount)
                                            : units_count(amount);
}
