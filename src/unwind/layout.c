#include "unwind/layout.h"

#define SP ARCH_STACK_POINTER
#define FP ARCH_FRAME_POINTER
#define MAX_OFFSET (1 << 27)

/* A value is offset * 8 + origin. */
typedef enum {
    ORIGIN_UNKNOWN,
    ORIGIN_CFA,
    ORIGIN_REALIGNED, /* the stack pointer just after it was realigned */
    ORIGIN_CALLER,    /* one of the caller's values; the offset says which */
    ORIGIN_ZERO,      /* a constant */
} Origin;

static const uint8_t saved_registers[] = {ARCH_LINK_REGISTER, FP, ARCH_EXTRA_REGISTER};

static LayoutValue value_of(Origin origin, int64_t offset)
{
    return ABS(offset) < MAX_OFFSET ? (LayoutValue)(offset * 8 + origin) : 0;
}

static Origin origin_of(LayoutValue value)
{
    return value & 7;
}

static int32_t offset_of(LayoutValue value)
{
    return value >> 3;
}

static LayoutValue add(LayoutValue value, int64_t amount)
{
    if (origin_of(value) == ORIGIN_CFA || origin_of(value) == ORIGIN_REALIGNED)
        return value_of(origin_of(value), offset_of(value) + amount);
    return amount == 0 ? value : 0;
}

static LayoutValue entry_stack_pointer(void)
{
    return value_of(ORIGIN_CFA, -rule_at_entry().cfa_offset);
}

Layout layout_at_entry(void)
{
    Layout layout = {.registers[SP] = entry_stack_pointer()};
    for (int saved = 0; saved < SAVED_COUNT; saved++) {
        if (saved == SAVED_RETURN && !ARCH_HAS_LINK_REGISTER)
            layout.slots[saved] = entry_stack_pointer();
        else
            layout.registers[saved_registers[saved]] = value_of(ORIGIN_CALLER, saved);
    }
    return layout;
}

static LayoutValue load(const Layout *layout, LayoutValue address)
{
    for (int saved = 0; address && saved < SAVED_COUNT; saved++) {
        if (layout->slots[saved] == address)
            return value_of(ORIGIN_CALLER, saved);
    }
    return address && address == layout->link_slot ? layout->link : 0;
}

static void store(Layout *layout, LayoutValue address, LayoutValue value)
{
    if (origin_of(address) == ORIGIN_CFA) {
        for (int saved = 0; saved < SAVED_COUNT; saved++) {
            bool is_it = value == value_of(ORIGIN_CALLER, saved);
            if (is_it ? !layout->slots[saved] : layout->slots[saved] == address)
                layout->slots[saved] = is_it ? address : 0;
        }
    } else if (origin_of(address) == ORIGIN_REALIGNED && origin_of(value) == ORIGIN_CFA &&
               !layout->link_slot) {
        layout->link_slot = address;
        layout->link = value;
    }
}

static void forget_realigned(Layout *layout)
{
    for (int i = 0; i < ARCH_REGISTER_COUNT; i++) {
        if (origin_of(layout->registers[i]) == ORIGIN_REALIGNED)
            layout->registers[i] = 0;
    }
    layout->link_slot = layout->link = 0;
}

static void apply_effect(Layout *layout, const Effect *effect)
{
    LayoutValue address = add(layout->registers[effect->base], effect->offset);
    LayoutValue *operand = &layout->registers[effect->operand];
    if (effect->kind == EFFECT_ADD) {
        *operand = address;
    } else if (effect->kind == EFFECT_SET) {
        *operand = value_of(ORIGIN_ZERO, effect->offset);
    } else if (effect->kind == EFFECT_MOVE_STACK) {
        LayoutValue moved = add(layout->registers[SP], offset_of(*operand) * effect->offset);
        layout->registers[SP] = origin_of(*operand) == ORIGIN_ZERO ? moved : 0;
    } else if (effect->kind == EFFECT_LOAD) {
        *operand = load(layout, address);
    } else if (effect->kind == EFFECT_STORE) {
        store(layout, address, *operand);
    } else {
        forget_realigned(layout);
        *operand = value_of(ORIGIN_REALIGNED, 0);
    }
}

bool layout_apply(Layout *layout, const Instruction *instruction)
{
    for (int i = 0; i < instruction->effect_count; i++)
        apply_effect(layout, &instruction->effects[i]);
    for (uint32_t rest = instruction->overwritten; rest; rest &= rest - 1)
        layout->registers[__builtin_ctz(rest)] = 0;

    LayoutValue top = layout->registers[SP];
    if (origin_of(top) != ORIGIN_CFA)
        return !top || origin_of(top) == ORIGIN_REALIGNED;
    /* What lies below the stack pointer is in no copy of the stack. */
    for (int saved = 0; saved < SAVED_COUNT; saved++) {
        if (layout->slots[saved] < top)
            layout->slots[saved] = 0;
    }
    layout->link_slot = layout->link = 0;
    return offset_of(top) <= 0;
}

static void merge_values(LayoutValue *values, const LayoutValue *others, int count)
{
    for (int i = 0; i < count; i++)
        values[i] = values[i] == others[i] ? values[i] : 0;
}

/* Stack pointers may differ after alloca, which needs a frame pointer. */
bool layout_merge(Layout *layout, const Layout *other)
{
    if (layout->registers[SP] != other->registers[SP] &&
        !(layout_has_record(layout) && layout->registers[FP] == other->registers[FP]))
        return false;
    merge_values(layout->registers, other->registers, ARCH_REGISTER_COUNT);
    merge_values(layout->slots, other->slots, SAVED_COUNT);
    if (layout->link_slot != other->link_slot || layout->link != other->link)
        layout->link_slot = layout->link = 0;
    return true;
}

bool layout_can_return(const Layout *layout, uint8_t return_register)
{
    LayoutValue top = layout->registers[SP];
    LayoutValue address =
        ARCH_HAS_LINK_REGISTER ? layout->registers[return_register] : load(layout, top);
    return top == entry_stack_pointer() && address == value_of(ORIGIN_CALLER, SAVED_RETURN);
}

bool layout_can_call(const Layout *layout)
{
    LayoutValue top = layout->registers[SP];
    return layout->slots[SAVED_RETURN] && top && offset_of(top) % 16 == 0;
}

bool layout_has_record(const Layout *layout)
{
    LayoutValue record = layout->slots[SAVED_FRAME_POINTER];
    return record && layout->registers[FP] == record &&
           layout->slots[SAVED_RETURN] == add(record, 8);
}

static bool base_cfa_on(const Layout *layout, uint8_t base, UnwindRule *rule)
{
    rule->cfa_register = base;
    rule->cfa_offset = -offset_of(layout->registers[base]);
    return origin_of(layout->registers[base]) == ORIGIN_CFA;
}

/* The base to trust is the one from which the epilogue restores the stack pointer. After that come
 * those that the unwinder also knows in callers. */
static bool find_cfa(const Layout *layout, UnwindRule *rule)
{
    if (!ARCH_HAS_LINK_REGISTER && layout_has_record(layout))
        return base_cfa_on(layout, FP, rule);
    if (base_cfa_on(layout, SP, rule))
        return true;
    if (layout_has_record(layout))
        return base_cfa_on(layout, FP, rule);

    LayoutValue top = layout->registers[SP];
    if (layout->link_slot && top && layout->link_slot >= top &&
        offset_of(layout->link) >= -INT16_MAX && offset_of(layout->link) <= 0) {
        rule->kind = RULE_CFA_INDIRECT;
        rule->cfa_offset = offset_of(layout->link_slot) - offset_of(top);
        rule->cfa_addend = (int16_t)-offset_of(layout->link);
        return true;
    }
    if (base_cfa_on(layout, FP, rule) || base_cfa_on(layout, ARCH_EXTRA_REGISTER, rule))
        return true;
    for (int base = 0; base < ARCH_REGISTER_COUNT; base++) {
        if (base_cfa_on(layout, base, rule))
            return true;
    }
    return false;
}

static void find_place(const Layout *layout, int saved, UnwindRule *rule)
{
    LayoutValue wanted = value_of(ORIGIN_CALLER, saved);
    rule->place[saved] = PLACE_LOST;
    if (layout->slots[saved]) {
        rule->place[saved] = PLACE_AT_CFA;
        rule->where[saved] = offset_of(layout->slots[saved]);
    } else if (saved != SAVED_RETURN) {
        if (layout->registers[saved_registers[saved]] == wanted)
            rule->place[saved] = PLACE_UNCHANGED;
    } else {
        /* The link register, being the last, is preferred to its copies. */
        for (int number = 0; number < ARCH_REGISTER_COUNT; number++) {
            if (layout->registers[number] == wanted) {
                rule->place[saved] = PLACE_REGISTER;
                rule->where[saved] = number;
            }
        }
    }
}

UnwindRule layout_rule(const Layout *layout)
{
    UnwindRule rule = {.kind = RULE_CFA};
    for (int saved = 0; saved < SAVED_COUNT; saved++)
        find_place(layout, saved, &rule);
    if (rule.place[SAVED_RETURN] == PLACE_LOST || !find_cfa(layout, &rule))
        return (UnwindRule){.kind = RULE_NONE};
    return rule;
}

/* Assembly's own subroutines spare whichever register their caller cannot do without. */
bool layout_apply_call(Layout *layout)
{
    Layout after = *layout;
    layout_apply(&after, &(Instruction){.overwritten = instruction_volatile_registers});
    if (layout_rule(&after).kind != RULE_NONE) {
        *layout = after;
        return true;
    }
    if (ARCH_HAS_LINK_REGISTER)
        layout->registers[ARCH_LINK_REGISTER] = 0;
    UnwindRule rule = {0};
    find_place(layout, SAVED_RETURN, &rule);
    return rule.place[SAVED_RETURN] != PLACE_LOST || !ARCH_HAS_LINK_REGISTER;
}
