/* Stacks are planted from the outermost frame inwards, as a machine would build them. */
#include "../unit.h"
#include "unwind/copy.h"
#include "unwind/rule.h"
#include "unwind/state.h"

#define STACK_BYTES (64 << 10)
#define STACK_BASE UINT64_C(0x7ffc00000000)
#define MAX_FRAMES 40

typedef struct {
    UnwindRule rule;
    uint64_t pc;
    uint64_t stack_pointer;
    uint64_t frame_pointer;
    uint64_t extra;
} PlantedFrame;

typedef struct {
    uint64_t words[STACK_BYTES / 8];
    PlantedFrame frames[MAX_FRAMES]; /* outermost first */
    int count;
} PlantedStack;

static uint64_t random_word(void)
{
    return (uint32_t)g_test_rand_int();
}

static void store(PlantedStack *stack, uint64_t address, uint64_t word)
{
    stack->words[(address - STACK_BASE) / 8] = word;
}

static void plant_signal(PlantedStack *stack, const PlantedFrame *caller, PlantedFrame *frame)
{
    uint64_t base = frame->stack_pointer -= 1024;
    store(stack, base + ARCH_SIGNAL_PC, caller->pc);
    store(stack, base + ARCH_SIGNAL_STACK_POINTER, caller->stack_pointer);
    store(stack, base + ARCH_SIGNAL_FRAME_POINTER, caller->frame_pointer);
    store(stack, base + ARCH_SIGNAL_EXTRA_REGISTER, caller->extra);
}

/* Chooses how the rule finds `cfa`, and sets the frame's registers to match. */
static void plant_cfa(PlantedStack *stack, PlantedFrame *frame, uint64_t cfa)
{
    UnwindRule *rule = &frame->rule;
    rule->cfa_register = ARCH_STACK_POINTER;
    rule->cfa_offset = cfa - frame->stack_pointer;
    if (rule->kind == RULE_PLT) {
        rule->cfa_addend = 11;
        rule->cfa_offset -= frame->pc % 16 >= 11 ? 8 : 0;
    } else if (rule->kind == RULE_CFA_INDIRECT) {
        rule->cfa_offset = 8;
        rule->cfa_addend = 8 * g_test_rand_int_range(0, 3);
        store(stack, frame->stack_pointer + 8, cfa - rule->cfa_addend);
    } else if (rule->place[SAVED_EXTRA] != PLACE_UNCHANGED && g_test_rand_bit()) {
        rule->cfa_register = ARCH_EXTRA_REGISTER;
        rule->cfa_offset = 32;
        frame->extra = cfa - 32;
    } else if (g_test_rand_bit()) {
        rule->cfa_register = ARCH_FRAME_POINTER;
        rule->cfa_offset = 16;
    }
}

/* A frame pointer step does not recover the extra register, so its callers never rely on it. */
static void plant_call(PlantedStack *stack, const PlantedFrame *caller, PlantedFrame *frame)
{
    uint64_t cfa = caller->stack_pointer;
    store(stack, cfa - 8, caller->pc);
    store(stack, cfa - 16, caller->frame_pointer);
    store(stack, cfa - 24, caller->extra);
    frame->frame_pointer = cfa - 16;
    UnwindRule *rule = &frame->rule;
    if (rule->kind == RULE_FRAME_POINTER || rule->kind == RULE_STACK_SWITCH)
        return;

    for (int saved = 0; saved < SAVED_COUNT; saved++) {
        rule->place[saved] = PLACE_AT_CFA;
        rule->where[saved] = -8 * (saved + 1);
    }
    int choice = g_test_rand_int_range(0, 3);
    if (choice == 0) {
        rule->place[SAVED_EXTRA] = PLACE_UNCHANGED;
        frame->extra = caller->extra;
    } else if (choice == 1) {
        rule->place[SAVED_EXTRA] = PLACE_AT_FRAME_POINTER;
        rule->where[SAVED_EXTRA] = -8;
    }
    plant_cfa(stack, frame, cfa);
}

static PlantedStack *plant(const UnwindRuleKind *kinds, int kind_count)
{
    PlantedStack *stack = g_new(PlantedStack, 1);
    for (size_t i = 0; i < G_N_ELEMENTS(stack->words); i++)
        stack->words[i] = ~i;
    stack->count = g_test_rand_int_range(1, MAX_FRAMES + 1);
    stack->frames[0] = (PlantedFrame){.rule.kind = RULE_OUTERMOST,
                                      .pc = random_word(),
                                      .stack_pointer = STACK_BASE + STACK_BYTES - 16};
    for (PlantedFrame *frame = stack->frames + 1; frame < stack->frames + stack->count; frame++) {
        *frame = (PlantedFrame){
            .rule.kind = kinds[g_test_rand_int_range(0, kind_count)],
            .pc = random_word(),
            .stack_pointer = frame[-1].stack_pointer - 16 * g_test_rand_int_range(3, 30),
            .extra = random_word(),
        };
        if (frame->rule.kind == RULE_SIGNAL)
            plant_signal(stack, frame - 1, frame);
        else
            plant_call(stack, frame - 1, frame);
    }
    return stack;
}

static StackCopy copy_of(const PlantedStack *stack)
{
    uint64_t address = stack->frames[stack->count - 1].stack_pointer;
    return (StackCopy){address, (const uint8_t *)stack->words + (address - STACK_BASE),
                       STACK_BASE + STACK_BYTES - address, 0, NULL};
}

/* Every caller that is found must be the planted one. */
static StackEnd unwind(const PlantedStack *stack, const StackCopy *copy)
{
    const PlantedFrame *frame = &stack->frames[stack->count - 1];
    UnwindState state = {.pc = frame->pc, .known = UNWIND_ALL_REGISTERS, .is_interrupted = true};
    state.registers[ARCH_STACK_POINTER] = frame->stack_pointer;
    state.registers[ARCH_FRAME_POINTER] = frame->frame_pointer;
    state.registers[ARCH_EXTRA_REGISTER] = frame->extra;
    StackEnd end;
    while (stack_copy_step(copy, &frame->rule, &state, &end)) {
        g_assert_cmpint(state.is_interrupted, ==, frame->rule.kind == RULE_SIGNAL);
        frame--;
        g_assert_cmphex(state.pc, ==, frame->pc);
        g_assert_cmphex(state.registers[ARCH_STACK_POINTER], ==, frame->stack_pointer);
    }
    g_assert_cmpint(end == STACK_COMPLETE, ==, frame == stack->frames);
    return end;
}

static const UnwindRuleKind kinds[] = {
    RULE_CFA,          RULE_CFA,           RULE_CFA_INDIRECT, RULE_PLT,         RULE_SIGNAL,
    RULE_STACK_SWITCH, RULE_FRAME_POINTER, RULE_NONE,         RULE_UNSUPPORTED,
};
enum {
    EXACT_KINDS = 5,
    STEPPING_KINDS = 7
};

TEST(step, exact_rules_reach_the_outermost_frame)
{
    for (int i = 0; i < 500; i++) {
        g_autofree PlantedStack *stack = plant(kinds, EXACT_KINDS);
        StackCopy copy = copy_of(stack);
        g_assert_cmpint(unwind(stack, &copy), ==, STACK_COMPLETE);
    }
}

TEST(step, frame_pointers_reach_the_outermost_frame)
{
    for (int i = 0; i < 100; i++) {
        g_autofree PlantedStack *stack = plant(kinds + EXACT_KINDS, STEPPING_KINDS - EXACT_KINDS);
        StackCopy copy = copy_of(stack);
        g_assert_cmpint(unwind(stack, &copy), ==, STACK_COMPLETE);
    }
}

TEST(step, a_short_copy_is_given_as_the_reason)
{
    for (int i = 0; i < 500; i++) {
        g_autofree PlantedStack *stack = plant(kinds, EXACT_KINDS);
        StackCopy copy = copy_of(stack);
        copy.size = g_test_rand_int_range(0, copy.size);
        StackEnd end = unwind(stack, &copy);
        g_assert_true(end == STACK_COMPLETE || end == STACK_COPY_ENDED);
    }
}

TEST(step, any_mix_of_rules_and_holes_gives_true_callers_or_none)
{
    for (int i = 0; i < 2000; i++) {
        g_autofree PlantedStack *stack = plant(kinds, i % 2 ? STEPPING_KINDS : G_N_ELEMENTS(kinds));
        StackCopy copy = copy_of(stack);
        copy.holes = g_test_rand_bit() ? 1u << g_test_rand_int_range(0, 4) : 0;
        unwind(stack, &copy);
    }
}
