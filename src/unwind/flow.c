#include "unwind/flow.h"

#include "unwind/walk.h"

#define FUNCTION_ALIGNMENT (ARCH_HAS_LINK_REGISTER ? 4 : 16)

#define FRAME_POINTER_REACH_BYTES 16384

typedef struct {
    const Gap *gap;
    Walker *walker;
    /* The frame at the last indirect jump, which the cases of a switch inherit. */
    Layout at_switch;
    bool has_switch;
    GArray *calls; /* uint32_t: the positions of the direct calls in proven code */
} Sweep;

static bool is_proven(unsigned met)
{
    return (met & (MET_RETURN | MET_CONTRADICTION)) == MET_RETURN;
}

/* For a function that never returns. Code in the middle of a function sets up no frame record, and
 * if it is taken for a start, its calls seem misaligned or seem to lose the return address. */
static bool is_evident(const Sweep *sweep, uint32_t position, unsigned met)
{
    if (met & MET_CONTRADICTION)
        return false;
    bool is_aligned = (sweep->gap->code.address + position) % FUNCTION_ALIGNMENT == 0;
    return met & MET_RECORD || (met & (MET_CALL | MET_ODD_CALL)) == MET_CALL ||
           (met & MET_TABLE && !(met & MET_ODD_CALL) && is_aligned);
}

static bool settle(Walker *walker, bool is_accepted)
{
    if (is_accepted)
        walker_keep(walker);
    else
        walker_take_back(walker);
    return is_accepted;
}

static void try_start(Sweep *sweep, uint32_t position)
{
    Walker *walker = sweep->walker;
    Layout entry = layout_at_entry();
    unsigned met = walker_walk(walker, position, &entry);
    if (settle(walker, is_proven(met))) {
        sweep->has_switch &= !(met & MET_STACK_MOVE);
        return;
    }
    if (sweep->has_switch &&
        settle(walker, is_proven(walker_walk(walker, position, &sweep->at_switch))))
        return;
    if (is_evident(sweep, position, met))
        settle(walker, is_evident(sweep, position, walker_walk(walker, position, &entry)));
}

static void sweep_gap(Sweep *sweep, uint32_t position, uint32_t end)
{
    for (bool may_start = true; position < end;) {
        Instruction instruction;
        const Layout *layout = walker_layout(sweep->walker, position);
        if (layout) {
            instruction.size = walker_size(sweep->walker, position);
            instruction.control = walker_control(sweep->walker, position);
        } else {
            gap_decode(sweep->gap, position, &instruction);
        }
        bool is_filler =
            instruction.control == CONTROL_PADDING || instruction.control == CONTROL_TRAP;
        if (!layout && may_start && !is_filler) {
            try_start(sweep, position);
            layout = walker_layout(sweep->walker, position);
        }
        if (layout && instruction.control == CONTROL_INDIRECT_JUMP &&
            !layout_can_return(layout, ARCH_LINK_REGISTER)) {
            sweep->at_switch = *layout;
            sweep->has_switch = true;
        }
        if (layout && instruction.control == CONTROL_CALL)
            g_array_append_val(sweep->calls, position);
        may_start = instruction.control > CONTROL_BRANCH || (may_start && is_filler);
        position += instruction.size;
    }
}

/* What proven code calls is a function, even if it never returns and keeps no frame. */
static void try_callees(const Gap *gap, Walker *walker, const GArray *calls)
{
    Layout entry = layout_at_entry();
    for (guint i = 0; i < calls->len; i++) {
        uint32_t position = g_array_index(calls, uint32_t, i);
        Instruction call;
        gap_decode(gap, position, &call);
        uint64_t callee = position + call.distance;
        if (callee < gap->code.bytes.size && !walker_layout(walker, callee))
            settle(walker, !(walker_walk(walker, callee, &entry) & MET_CONTRADICTION));
    }
}

/* Code that sets up a frame record may still prove nothing, such as an interpreter that pops its
 * own arguments. There the frame pointer is followed: from the set-up to the next write of that
 * register and, since an early return restores it too, at the calls that come after. */
static void paint_frame_pointers(Canvas *canvas, const Gap *gap, const Walker *walker,
                                 uint32_t position)
{
    uint64_t base = gap->code.address;
    uint32_t end = MIN(gap->code.bytes.size, canvas->end - base), reach = 0;
    Instruction instruction;
    for (bool is_saved = false, is_set = false; position < end; position += instruction.size) {
        if (walker_layout(walker, position)) {
            instruction.size = walker_size(walker, position);
            is_saved = is_set = false;
            continue;
        }
        gap_decode(gap, position, &instruction);
        bool is_call =
            instruction.control == CONTROL_CALL || instruction.control == CONTROL_INDIRECT_CALL;
        if (position < reach && (is_set || is_call)) {
            canvas_paint(canvas, base + position, base + position + instruction.size,
                         &(UnwindRule){.kind = RULE_FRAME_POINTER});
        }

        if (instruction.overwritten & 1u << ARCH_FRAME_POINTER)
            reach = 0;
        bool was_saved = is_saved;
        is_saved = false;
        for (const Effect *effect = instruction.effects;
             effect < instruction.effects + instruction.effect_count; effect++) {
            if (effect->operand != ARCH_FRAME_POINTER)
                continue;
            is_saved = effect->kind == EFFECT_STORE;
            is_set = was_saved && effect->kind == EFFECT_ADD &&
                     effect->base == ARCH_STACK_POINTER && effect->offset == 0;
            if (effect->kind != EFFECT_LOAD)
                reach = is_set ? position + FRAME_POINTER_REACH_BYTES : 0;
        }
    }
}

static void paint_layouts(Canvas *canvas, const Gap *gap, const Walker *walker)
{
    uint64_t base = gap->code.address;
    uint32_t end = MIN(gap->code.bytes.size, canvas->end - base);
    for (uint32_t position = 0; position < end;) {
        const Layout *layout = walker_layout(walker, position);
        uint32_t start = position;
        do
            position += layout ? walker_size(walker, position) : 1;
        while (position < end && walker_layout(walker, position) == layout);
        if (layout && base + position > canvas->start) {
            UnwindRule rule = layout_rule(layout);
            canvas_paint(canvas, base + start, base + position, &rule);
        }
    }
}

void flow_paint(Canvas *canvas, const Gap *gap)
{
    /* Most gaps are only the padding between two functions. */
    uint32_t first = gap_skip_padding(gap, 0);
    if (first >= gap->code.bytes.size)
        return;
    g_autoptr(Walker) walker = walker_new(gap);
    g_autoptr(GArray) calls = g_array_new(FALSE, FALSE, sizeof(uint32_t));
    Sweep sweep = {.gap = gap, .walker = walker, .calls = calls};
    sweep_gap(&sweep, first, MIN(gap->code.bytes.size, canvas->end - gap->code.address));
    try_callees(gap, walker, calls);
    paint_frame_pointers(canvas, gap, walker, first);
    paint_layouts(canvas, gap, walker);
}

/* Entry code is a straight line to a call or jump that does not come back, and an ordinary function
 * may follow at once. Only glibc's loader goes on after a call, to an indirect jump. */
void flow_paint_entry_point(Canvas *canvas, const Gap *gap)
{
    uint32_t end = 0;
    for (uint32_t position = 0; position < gap->code.bytes.size;) {
        Instruction instruction;
        gap_decode(gap, position, &instruction);
        position += instruction.size;
        if (instruction.control <= CONTROL_BRANCH)
            continue;
        if (instruction.control == CONTROL_INDIRECT_JUMP ||
            (!end && instruction.control < CONTROL_RETURN))
            end = position;
        if (instruction.control != CONTROL_CALL || instruction.distance == instruction.size ||
            gap_skip_padding(gap, position) != position)
            break;
    }
    canvas_paint(canvas, gap->code.address, gap->code.address + end,
                 &(UnwindRule){.kind = RULE_OUTERMOST});
}
