#include "analysis/suggestion.h"

#include "store/labels.h"

#define TRACEABLE UNTRACEABLE_COUNT

static const char *const entry_functions[] = {
    "_start",         "__libc_start_main", "__libc_start_call_main",
    "start_thread",   "thread_start",      "clone",
    "clone3",         "__clone3",          "_dl_start",
    "_dl_start_user", "__restore_rt",      NULL,
};

static const char *outer_function(const RecordedFrame *frame)
{
    return frame_source(frame, frame_function_count(frame) - 1).function;
}

/* Every Go stack starts in the runtime. Returns a set of RecordedBinaries. */
static GHashTable *find_go_binaries(const Recording *recording)
{
    GHashTable *binaries = g_hash_table_new(NULL, NULL);
    for (guint id = 1; id <= recording->frames->len; id++) {
        const RecordedFrame *frame = recording_frame(recording, id);
        if (outer_function(frame) && g_str_has_prefix(outer_function(frame), "runtime."))
            g_hash_table_add(binaries, (void *)frame->binary);
    }
    return binaries;
}

/* Of the frame's outermost function. */
static Untraceable obstacle_of(const RecordedFrame *frame, GHashTable *go_binaries)
{
    const char *function = outer_function(frame);
    if (frame->binary->kind == BINARY_KERNEL)
        return UNTRACEABLE_KERNEL;
    if (frame->binary->kind == BINARY_JIT || frame->binary->kind == BINARY_SCRIPT ||
        g_str_has_prefix(frame->binary->path, "[vdso") ||
        (function && g_str_has_suffix(function, "@plt")))
        return UNTRACEABLE_GENERATED;
    if (frame->binary->kind != BINARY_ELF || frame->naming.level < NAMING_SYMBOL || !function)
        return UNTRACEABLE_UNNAMED;
    if (g_hash_table_contains(go_binaries, frame->binary))
        return UNTRACEABLE_GO;
    return g_strv_contains(entry_functions, function) ? UNTRACEABLE_ENTRY : TRACEABLE;
}

/* By stack id, the innermost frame that can be traced, or 0. Callers come first, so it is one pass.
 */
static uint32_t *find_nearest(const Recording *recording, GHashTable *go_binaries)
{
    g_autofree bool *is_traceable = g_new0(bool, recording->frames->len + 1);
    for (guint id = 1; id <= recording->frames->len; id++)
        is_traceable[id] = obstacle_of(recording_frame(recording, id), go_binaries) == TRACEABLE;
    uint32_t *nearest = g_new0(uint32_t, recording->stacks->len + 1);
    for (guint id = 1; id <= recording->stacks->len; id++) {
        const RecordedStack *stack = recording_stack(recording, id);
        nearest[id] = is_traceable[stack->frame_id] ? stack->frame_id : nearest[stack->caller_id];
    }
    return nearest;
}

/* Returns the samples by the id of the frame that they are charged to. */
static int64_t *charge(Suggestion *suggestion, const Profile *profile)
{
    const Recording *recording = profile->recording;
    g_autoptr(GHashTable) go_binaries = find_go_binaries(recording);
    g_autofree uint32_t *nearest = find_nearest(recording, go_binaries);
    int64_t *samples = g_new0(int64_t, recording->frames->len + 1);
    for (guint i = 0; i < profile->entries->len; i++) {
        const ProfileEntry *entry = &g_array_index(profile->entries, ProfileEntry, i);
        const RecordedFrame *frame =
            recording_frame(recording, recording_stack(recording, entry->stack_id)->frame_id);
        Untraceable obstacle = frame ? obstacle_of(frame, go_binaries) : UNTRACEABLE_UNNAMED;
        if (obstacle == TRACEABLE && frame_function_count(frame) > 1)
            obstacle = UNTRACEABLE_INLINED;
        uint32_t frame_id = nearest[entry->stack_id];
        samples[frame_id] += entry->count;
        if (obstacle != TRACEABLE)
            (frame_id ? suggestion->charged_to_caller : suggestion->left_out)[obstacle] +=
                entry->count;
    }
    return samples;
}

/* A colon would end the library early, and "kernel" stands for the kernel. */
static char *pattern_of(const RecordedFrame *frame)
{
    GString *pattern = g_string_new(binary_short_name(frame->binary));
    g_strdelimit(pattern->str, ":*[\\", '?');
    if (g_str_equal(pattern->str, "kernel"))
        g_string_assign(pattern, "kerne[l]");
    g_string_append(pattern, pattern->len ? ":" : "");
    for (const char *at = outer_function(frame); *at; at++) {
        if (strchr("*?[\\", *at))
            g_string_append_c(pattern, '\\');
        g_string_append_c(pattern, *at);
    }
    return g_string_free(pattern, FALSE);
}

static void clear_candidate(void *candidate)
{
    g_free(((Candidate *)candidate)->pattern);
}

static int compare_candidates(const void *left, const void *right)
{
    const Candidate *a = left, *b = right;
    int order = (a->samples < b->samples) - (a->samples > b->samples);
    return order ? order : strcmp(a->pattern, b->pattern);
}

static GArray *rank_candidates(const Recording *recording, const int64_t *samples)
{
    GArray *candidates = g_array_new(FALSE, FALSE, sizeof(Candidate));
    g_array_set_clear_func(candidates, clear_candidate);
    g_autoptr(GHashTable) numbers = g_hash_table_new(g_str_hash, g_str_equal);
    for (guint id = 1; id <= recording->frames->len; id++) {
        if (!samples[id])
            continue;
        const RecordedFrame *frame = recording_frame(recording, id);
        g_autofree char *pattern = pattern_of(frame);
        guint number = GPOINTER_TO_UINT(g_hash_table_lookup(numbers, pattern));
        if (!number) {
            Candidate first = {outer_function(frame), binary_short_name(frame->binary),
                               g_steal_pointer(&pattern), 0};
            number = g_array_append_val(candidates, first)->len;
            g_hash_table_insert(numbers, first.pattern, GUINT_TO_POINTER(number));
        }
        g_array_index(candidates, Candidate, number - 1).samples += samples[id];
    }
    g_array_sort(candidates, compare_candidates);
    return candidates;
}

Suggestion *suggestion_new(const Profile *profile, int percent, guint limit)
{
    Suggestion *suggestion = g_new0(Suggestion, 1);
    g_autofree int64_t *samples = charge(suggestion, profile);
    GArray *candidates = suggestion->chosen = rank_candidates(profile->recording, samples);

    int64_t charged = profile->count - samples[0];
    double wanted = (double)profile->count * percent / 100;
    if (wanted > (double)charged)
        wanted = (double)charged * percent / 100;
    guint count = 0;
    while (count < MIN(candidates->len, limit) && (double)suggestion->chosen_samples < wanted)
        suggestion->chosen_samples += g_array_index(candidates, Candidate, count++).samples;
    suggestion->other_count = candidates->len - count;
    suggestion->other_samples = charged - suggestion->chosen_samples;
    g_array_set_size(candidates, count);
    return suggestion;
}

void suggestion_free(Suggestion *suggestion)
{
    g_array_unref(suggestion->chosen);
    g_free(suggestion);
}
