/* Frames are laid out as in "Go internal ABI specification", under "Stack layout". */
#include "unwind/go.h"

/* These leave a goroutine for good, or start a thread, so nothing on their new stack called them.
 */
static bool is_outermost(const GoFunction *function)
{
    static const char *const names[] = {
        "runtime.goexit",    "runtime.mstart",
        "runtime.rt0_go",    "runtime.mcall",
        "runtime.morestack", "runtime.clone",
        "_rt0_amd64_linux",  "_rt0_amd64",
        "_rt0_arm64_linux",  NULL,
    };
    /* The signal handler is marked as a top frame, but has the kernel's frame above it. */
    return g_strv_contains(names, function->name) ||
           (function->is_top_frame && !g_str_equal(function->name, "runtime.sigtramp"));
}

static UnwindRule rule_for_delta(int32_t delta)
{
    UnwindRule rule = rule_at_entry();
    if (delta < 0 || delta > INT32_MAX - 16)
        return (UnwindRule){.kind = RULE_UNSUPPORTED};
    rule.cfa_offset += delta;
    rule.place[SAVED_EXTRA] = PLACE_LOST;
    if (delta == 0)
        return rule;

    rule.place[SAVED_RETURN] = PLACE_AT_CFA;
    rule.place[SAVED_FRAME_POINTER] = PLACE_AT_CFA;
    rule.where[SAVED_RETURN] = ARCH_HAS_LINK_REGISTER ? -delta : -8;
    rule.where[SAVED_FRAME_POINTER] = rule.where[SAVED_RETURN] - 8;
    return rule;
}

static bool has_frame(const GoTable *table, const GoFunction *function)
{
    for (GoRanges ranges = go_table_stack_deltas(table, function); go_ranges_next(&ranges);) {
        if (ranges.value > 0)
            return true;
    }
    return false;
}

/* A signal handler fakes the call of these. With a link register, it first pushes 16 bytes that
 * their frame sizes leave out. */
static bool is_injected(const GoFunction *function)
{
    return g_str_equal(function->name, "runtime.asyncPreempt") ||
           g_str_equal(function->name, "runtime.sigpanic");
}

void go_paint(Canvas *canvas, const GoTable *table)
{
    GoFunction function;
    for (uint64_t address = canvas->start; address < canvas->end; address = function.end) {
        if (!go_table_find(table, address, &function) || function.end <= address)
            return;
        /* In older Go, systemstack and asmcgocall change stacks without a frame of their own, so
         * the frame pointer would skip their caller. */
        bool loses_caller = function.writes_stack_pointer && !has_frame(table, &function);
        for (GoRanges ranges = go_table_stack_deltas(table, &function); go_ranges_next(&ranges);) {
            UnwindRule rule = rule_for_delta(ranges.value);
            if (ARCH_HAS_LINK_REGISTER && is_injected(&function))
                rule_raise_cfa(&rule, 16);
            if (is_outermost(&function))
                rule = (UnwindRule){.kind = RULE_OUTERMOST};
            else if (loses_caller)
                rule = (UnwindRule){.kind = RULE_NONE};
            else if (function.writes_stack_pointer && ranges.value > 0)
                rule = (UnwindRule){.kind = RULE_STACK_SWITCH};
            canvas_paint(canvas, ranges.start, ranges.end, &rule);
        }
    }
}
