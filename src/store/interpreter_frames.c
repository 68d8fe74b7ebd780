#include "store/interpreter_frames.h"

#include "runtimes/runtime.h"
#include "store/labels.h"

bool frame_is_interpreter(const RecordedFrame *frame, Language language)
{
    if (frame->binary->kind != BINARY_ELF)
        return false;
    const char *function = frame_source(frame, frame_function_count(frame) - 1).function;
    return runtimes_own_code(language, frame->binary->path, function);
}

static bool has_language(const Recording *recording, Language language)
{
    for (guint i = 0; i < recording->binaries->len; i++) {
        if (binary_language(&g_array_index(recording->binaries, RecordedBinary, i)) == language)
            return true;
    }
    return false;
}

enum {
    HAS_SCRIPT = 1 << 0,
    LEADS_TO_SCRIPT = 1 << 1,
};

/* By stack id. */
static uint8_t *mark_stacks(const Recording *recording, guint count, Language language)
{
    uint8_t *marks = g_new0(uint8_t, count + 1);
    for (guint id = 1; id <= count; id++) {
        const RecordedStack *stack = recording_stack(recording, id);
        const RecordedFrame *frame = recording_frame(recording, stack->frame_id);
        if (frame && (marks[stack->caller_id] || binary_language(frame->binary) == language))
            marks[id] = HAS_SCRIPT;
    }
    for (guint id = count; id > 0; id--)
        marks[recording_stack(recording, id)->caller_id] |= marks[id] ? LEADS_TO_SCRIPT : 0;
    return marks;
}

/* A stack without script frames keeps all of its own, or its time would seem to be libc's. */
static void hide(Recording *recording, guint count, Language language, uint32_t *aliases)
{
    g_autofree bool *is_hidden = g_new0(bool, recording->frames->len + 1);
    for (guint id = 1; id <= recording->frames->len; id++)
        is_hidden[id] = frame_is_interpreter(recording_frame(recording, id), language);
    g_autofree uint8_t *marks = mark_stacks(recording, count, language);
    g_autofree uint32_t *bare_ids = g_new0(uint32_t, count + 1);
    for (guint id = 1; id <= count; id++) {
        if (!marks[id])
            continue;
        RecordedStack stack = *recording_stack(recording, id);
        uint32_t caller_id = bare_ids[stack.caller_id];
        if (is_hidden[stack.frame_id]) {
            bare_ids[id] = caller_id;
        } else if (caller_id == stack.caller_id) {
            bare_ids[id] = id;
        } else {
            stack.caller_id = caller_id;
            stack.depth = recording_stack(recording, caller_id)->depth + 1;
            bare_ids[id] = g_array_append_val(recording->stacks, stack)->len;
        }
        if (marks[id] & HAS_SCRIPT)
            aliases[id] = bare_ids[id];
    }
}

uint32_t *recording_hide_interpreters(Recording *recording)
{
    guint count = recording->stacks->len;
    uint32_t *aliases = NULL;
    for (Language language = 0; language < LANGUAGE_COUNT; language++) {
        if (!has_language(recording, language))
            continue;
        aliases = aliases ?: g_new0(uint32_t, count + 1);
        hide(recording, count, language, aliases);
    }
    if (!aliases)
        return NULL;
    aliases = g_renew(uint32_t, aliases, recording->stacks->len + 1);
    for (guint id = 0; id <= recording->stacks->len; id++)
        aliases[id] = id <= count && aliases[id] ? aliases[id] : id;
    return aliases;
}
