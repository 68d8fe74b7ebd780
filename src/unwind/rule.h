/* Rules that several table builders need, and rules as keys of hash tables. */
#pragma once

#include <glib.h>

#include "unwind/arch.h"
#include "wire/unwind.h"

/* The rule at a function's first instruction. */
static inline UnwindRule rule_at_entry(void)
{
    UnwindRule rule = {.kind = RULE_CFA, .cfa_register = ARCH_STACK_POINTER};
    if (ARCH_HAS_LINK_REGISTER) {
        rule.place[SAVED_RETURN] = PLACE_REGISTER;
        rule.where[SAVED_RETURN] = ARCH_LINK_REGISTER;
    } else {
        rule.cfa_offset = 8;
        rule.place[SAVED_RETURN] = PLACE_AT_CFA;
        rule.where[SAVED_RETURN] = -8;
    }
    return rule;
}

/* Corrects a rule whose CFA is `bytes` below the caller's stack pointer; its slots stay put. */
static inline void rule_raise_cfa(UnwindRule *rule, int32_t bytes)
{
    if (rule->kind != RULE_CFA || rule->cfa_offset > INT32_MAX - bytes)
        return;
    rule->cfa_offset += bytes;
    for (int saved = 0; saved < SAVED_COUNT; saved++) {
        if (rule->place[saved] == PLACE_AT_CFA && rule->where[saved] >= INT32_MIN + bytes)
            rule->where[saved] -= bytes;
    }
}

/* Numbers distinct rules from 0, in the order in which they come. */
typedef struct RuleSet RuleSet;

/* It starts with RULE_FRAME_POINTER as number 0, and RULE_UNSUPPORTED, which also stands for any
 * rule past `capacity`. */
RuleSet *rule_set_new(size_t capacity);
void rule_set_free(RuleSet *set);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(RuleSet, rule_set_free)

uint16_t rule_set_add(RuleSet *set, const UnwindRule *rule);

/* The array never moves. */
const UnwindRule *rule_set_rules(const RuleSet *set);
size_t rule_set_count(const RuleSet *set);
