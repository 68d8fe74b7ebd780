#include "analysis/memory/places.h"

#include "analysis/why/own_code.h"
#include "store/labels.h"

#define FUNCTIONS_PER_PLACE 4

bool stack_has_script_frames(const Recording *recording, const RecordedStack *stack)
{
    for (; stack->frame_id; stack = recording_stack(recording, stack->caller_id)) {
        if (recording_frame(recording, stack->frame_id)->binary->kind == BINARY_SCRIPT)
            return true;
    }
    return false;
}

static void add_functions(GPtrArray *functions, const Recording *recording,
                          const RecordedStack *stack, bool skips_plumbing)
{
    bool is_script = stack_has_script_frames(recording, stack);
    for (; stack->frame_id && functions->len < FUNCTIONS_PER_PLACE;
         stack = recording_stack(recording, stack->caller_id)) {
        const RecordedFrame *frame = recording_frame(recording, stack->frame_id);
        if (is_script && frame->binary->kind != BINARY_SCRIPT)
            continue;
        for (size_t i = 0; i < frame_function_count(frame) && functions->len < FUNCTIONS_PER_PLACE;
             i++) {
            if (!skips_plumbing || !own_code_is_plumbing(frame, i))
                g_ptr_array_add(functions, frame_label(frame, i));
        }
        if (functions->len && g_str_equal(functions->pdata[functions->len - 1], "main"))
            return;
    }
}

GPtrArray *memory_place_functions(const Recording *recording, uint32_t stack_id)
{
    GPtrArray *functions = g_ptr_array_new_with_free_func(g_free);
    const RecordedStack *stack = recording_stack(recording, stack_id);
    add_functions(functions, recording, stack, true);
    if (!functions->len)
        add_functions(functions, recording, stack, false);
    return functions;
}

char *memory_place_text(const GPtrArray *functions)
{
    GString *text = g_string_new(functions->len ? "" : "(no stack)");
    for (guint i = 0; i < functions->len; i++)
        g_string_append_printf(text, "%s%s", i ? " < " : "", (const char *)functions->pdata[i]);
    return g_string_free(text, FALSE);
}
