/* Spells stored rows out again. */
#include "history/rows.h"

#include "base/error.h"

#define MAX_EXPONENT 18

typedef struct {
    const Rows *rows;
    const Names *names;
    Digest *digest;
    const void **known[NAMES_KIND_COUNT]; /* the digest's own, by id */
    GPtrArray *frames;                    /* of the stack at hand */
    int64_t frames_left;
    /* While these do not overflow, neither does any sum in the digest. */
    int64_t count;
    int64_t values[PROFILE_TYPE_COUNT + 1];
    int64_t total_ns;
    int64_t self_ns;
} Speller;

static const DigestTask *spell_task(Speller *speller, uint32_t id)
{
    const Names *names = speller->names;
    const void **known = &speller->known[NAMES_TASKS][id];
    const TaskEntry *entry = names_entry(names, NAMES_TASKS, id);
    if (!*known) {
        DigestTask task = {names_text(names, entry->host),
                           names_text(names, entry->process),
                           names_text(names, entry->container),
                           names_text(names, entry->pod),
                           names_text(names, entry->command_line),
                           names_text(names, entry->thread),
                           entry->pid,
                           entry->tid};
        *known = digest_task(speller->digest, &task);
    }
    return *known;
}

static const DigestFrame *spell_frame(Speller *speller, uint32_t id)
{
    const Names *names = speller->names;
    const void **known = &speller->known[NAMES_FRAMES][id];
    if (!*known) {
        const FrameEntry *entry = names_entry(names, NAMES_FRAMES, id);
        DigestFrame frame = {names_text(names, entry->binary),
                             names_text(names, entry->function),
                             names_text(names, entry->file),
                             entry->kind,
                             entry->level,
                             entry->is_inlined != 0};
        *known = digest_frame(speller->digest, &frame);
    }
    return *known;
}

static const DigestStack *spell_stack(Speller *speller, uint32_t id)
{
    const void **known = &speller->known[NAMES_STACKS][id];
    if (*known)
        return *known;
    GPtrArray *frames = speller->frames;
    g_ptr_array_set_size(frames, 0);
    const StackEntry *entry = names_entry(speller->names, NAMES_STACKS, id);
    for (; entry->caller_id; entry = names_entry(speller->names, NAMES_STACKS, entry->caller_id))
        g_ptr_array_add(frames, (void *)spell_frame(speller, entry->frame_id));
    speller->frames_left -= frames->len;
    return *known = digest_stack(speller->digest, (const DigestFrame *const *)frames->pdata,
                                 frames->len, entry->end);
}

/* NULL for one that this version does not know. */
static const MetricSeries *spell_series(Speller *speller, uint32_t id)
{
    const Names *names = speller->names;
    const void **known = &speller->known[NAMES_SERIES][id];
    const SeriesEntry *entry = names_entry(names, NAMES_SERIES, id);
    if (*known || (uint32_t)entry->kind >= METRIC_KIND_COUNT ||
        (uint32_t)entry->subject_kind >= SUBJECT_KIND_COUNT || entry->exponent < -MAX_EXPONENT ||
        entry->exponent > MAX_EXPONENT)
        return *known;
    MetricSeries series = {
        {names_text(names, entry->name), names_text(names, entry->unit), entry->kind,
         entry->exponent},
        {entry->subject_kind, names_text(names, entry->instance), names_text(names, entry->label)},
        entry->cpu};
    return *known = series_intern(&series);
}

static bool adds_up(int64_t *sum, int64_t amount)
{
    return !__builtin_add_overflow(*sum, amount, sum);
}

static bool spell_samples(Speller *speller)
{
    FOR_EACH_ROW (SampleRow, row, speller->rows->tables[TABLE_SAMPLES]) {
        const Window *window = rows_window(speller->rows, row->window);
        DigestSample sample = {window->time_ns,
                               window->interval_ns,
                               spell_task(speller, row->task),
                               spell_stack(speller, row->stack),
                               row->type,
                               (int32_t)row->unit,
                               row->count,
                               row->value};
        if (speller->frames_left < 0 || !adds_up(&speller->count, row->count) ||
            !adds_up(&speller->values[MIN(sample.type, PROFILE_TYPE_COUNT)], row->value))
            return false;
        digest_add_sample(speller->digest, &sample);
    }
    return true;
}

static bool spell_spans(Speller *speller)
{
    FOR_EACH_ROW (SpansRow, row, speller->rows->tables[TABLE_SPANS]) {
        if (!adds_up(&speller->count, row->count) || !adds_up(&speller->total_ns, row->total_ns) ||
            !adds_up(&speller->self_ns, row->self_ns))
            return false;
        const Window *window = rows_window(speller->rows, row->window);
        digest_add_spans(speller->digest, &(DigestSpans){window->time_ns, window->interval_ns,
                                                         spell_task(speller, row->task),
                                                         names_text(speller->names, row->name),
                                                         row->origin, row->deadline_ns, row->count,
                                                         row->total_ns, row->self_ns, row->max_ns});
    }
    return true;
}

static void spell_readings_and_notes(Speller *speller)
{
    const Names *names = speller->names;
    FOR_EACH_ROW (ReadingRow, row, speller->rows->tables[TABLE_READINGS]) {
        DigestReading reading = {row->window.time_ns,
                                 row->window.interval_ns,
                                 spell_task(speller, row->task),
                                 spell_series(speller, row->series),
                                 row->amount,
                                 row->base};
        if (reading.series)
            digest_add_reading(speller->digest, &reading);
    }
    FOR_EACH_ROW (NoteRow, row, speller->rows->tables[TABLE_NOTES]) {
        digest_add_note(speller->digest,
                        &(DigestNote){row->window.time_ns, row->window.interval_ns, row->kind,
                                      names_text(names, row->host), names_text(names, row->key),
                                      names_text(names, row->text), row->number});
    }
}

Digest *rows_to_digest(const Rows *rows, const Names *names, int64_t max_frames, GError **error)
{
    g_autoptr(Digest) digest = digest_new(rows->start_ns, rows->end_ns);
    g_autoptr(GPtrArray) frames = g_ptr_array_new();
    Speller speller = {rows, names, digest, .frames = frames, .frames_left = max_frames};
    for (Holds kind = NAMES_TASKS; kind < NAMES_KIND_COUNT; kind++)
        speller.known[kind] = g_new0(const void *, names->tables[kind].entries->len);
    bool fits = spell_samples(&speller) && spell_spans(&speller);
    spell_readings_and_notes(&speller);
    for (Holds kind = NAMES_TASKS; kind < NAMES_KIND_COUNT; kind++)
        g_free((void *)speller.known[kind]);
    if (fits)
        return g_steal_pointer(&digest);
    error_set(error, ERROR_INPUT, "it holds too much to be summed at once");
    return NULL;
}
