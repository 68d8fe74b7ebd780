/* Tries the rules on one process. */
#pragma once

#include "agent/match/rules.h"
#include "agent/match/subject.h"
#include "agent/matcher.h"

typedef enum {
    OUTCOME_NO_MATCH,
    /* The pattern matches, but the process fails another condition. */
    OUTCOME_LAUNCHER,
    OUTCOME_NO_CONTAINER,
    OUTCOME_NO_TAG,
    OUTCOME_OTHER_USER,
    OUTCOME_OTHER_LANGUAGE,
    OUTCOME_MATCH,
} Outcome;

/* A phrase that says why no rule is tried on it, or NULL. */
const char *judge_exemption(const Matcher *matcher, const Subject *subject);

/* For a process that is not exempt. Sets an Outcome for each rule. */
Verdict judge_subject(const AgentSettings *settings, Subject *subject, Outcome *outcomes);

/* A new name by the rule's rewrite_name, given the text that it matched. NULL if that is empty. */
char *judge_rewrite(const Rule *rule, const char *text, const Subject *subject);

/* pattern_search() for any bytes: one that is not UTF-8 counts as a mark of punctuation. */
bool judge_search(const Pattern *pattern, const char *bytes, PatternGroup *groups, int count);
