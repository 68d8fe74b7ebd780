#include "unwind/rule.h"

#define UNSUPPORTED_NUMBER 1

struct RuleSet {
    UnwindRule *rules;
    size_t count;
    size_t capacity;
    GHashTable *index; /* a set of pointers into `rules` */
};

static guint hash_rule(const void *key)
{
    uint64_t words[sizeof(UnwindRule) / 8];
    memcpy(words, key, sizeof words);
    uint64_t hash = 0;
    for (size_t i = 0; i < G_N_ELEMENTS(words); i++)
        hash = (hash ^ hash >> 29 ^ words[i]) * 0x9e3779b97f4a7c15;
    return hash >> 32;
}

static gboolean rules_equal(const void *a, const void *b)
{
    return memcmp(a, b, sizeof(UnwindRule)) == 0;
}

RuleSet *rule_set_new(size_t capacity)
{
    RuleSet *set = g_new0(RuleSet, 1);
    set->rules = g_new(UnwindRule, capacity);
    set->capacity = capacity;
    set->index = g_hash_table_new(hash_rule, rules_equal);
    rule_set_add(set, &(UnwindRule){.kind = RULE_FRAME_POINTER});
    rule_set_add(set, &(UnwindRule){.kind = RULE_UNSUPPORTED});
    return set;
}

void rule_set_free(RuleSet *set)
{
    g_hash_table_unref(set->index);
    g_free(set->rules);
    g_free(set);
}

uint16_t rule_set_add(RuleSet *set, const UnwindRule *rule)
{
    const UnwindRule *known = g_hash_table_lookup(set->index, rule);
    if (known)
        return known - set->rules;
    if (set->count == set->capacity)
        return UNSUPPORTED_NUMBER;
    set->rules[set->count] = *rule;
    g_hash_table_add(set->index, &set->rules[set->count]);
    return set->count++;
}

const UnwindRule *rule_set_rules(const RuleSet *set)
{
    return set->rules;
}

size_t rule_set_count(const RuleSet *set)
{
    return set->count;
}
