#include "agent/match/judge.h"

#include <unistd.h>

#define STAND_IN '\x1a' /* ASCII's SUB: neither a space nor part of a word */

bool judge_search(const Pattern *pattern, const char *bytes, PatternGroup *groups, int count)
{
    if (g_utf8_validate(bytes, -1, NULL))
        return pattern_search(pattern, bytes, groups, count);
    /* A byte for a byte, so that the groups also fit the original. */
    g_autofree char *text = g_strdup(bytes);
    for (const char *at = text; !g_utf8_validate(at, -1, &at);)
        text[at - text] = STAND_IN;
    return pattern_search(pattern, text, groups, count);
}

const char *judge_exemption(const Matcher *matcher, const Subject *subject)
{
    if (g_strv_contains((const char *const *)matcher->blacklist, subject->status.name))
        return "its name is in process_blacklist";
    /* The kernel keeps only the first 15 bytes of a name. */
    size_t length = sizeof subject->status.name - 1;
    for (char **name = matcher->blacklist; strlen(subject->status.name) == length && *name;
         name++) {
        if (strncmp(*name, subject->status.name, length) == 0)
            return "its name is in process_blacklist";
    }
    if (subject->status.is_kernel)
        return "it is a kernel thread";
    return subject->pid == getpid() ? "it is this agent" : NULL;
}

static char *first_match(const Rule *rule, const char *const *texts)
{
    for (; texts && *texts; texts++) {
        if (judge_search(rule->pattern, *texts, NULL, 0))
            return g_strdup(*texts);
    }
    return NULL;
}

static char *match_text(const Rule *rule, const char *text)
{
    return first_match(rule, (const char *const[]){text, NULL});
}

/* The two differ where a link was run, such as python3 for python3.11. */
static char *match_command(const Rule *rule, Subject *subject)
{
    g_autofree char *program = subject_program(subject);
    const char *slash = strrchr(program, '/');
    return match_text(rule, subject_executable(subject))
               ?: match_text(rule, slash ? slash + 1 : program);
}

/* A new copy of the text that the pattern matches, or NULL. */
static char *match_pattern(const Rule *rule, Subject *subject, char **tags)
{
    switch (rule->type) {
    case MATCH_COMMAND:
        return match_command(rule, subject);
    case MATCH_COMMAND_LINE:
        return match_text(rule, subject_command_line(subject));
    case MATCH_PARENT_NAME:
        return first_match(rule, subject_ancestors(subject));
    case MATCH_TAG:
        return first_match(rule, (const char *const *)tags);
    default:
        return match_text(rule, subject->status.name);
    }
}

static Outcome check_conditions(const Matcher *matcher, const Rule *rule, Subject *subject,
                                char **tags)
{
    /* `sudo sonde agent --match NAME` has NAME in its own command line. */
    if (rule->type == MATCH_COMMAND_LINE && matcher->own_arguments &&
        g_str_has_suffix(subject_command_line(subject), matcher->own_arguments))
        return OUTCOME_LAUNCHER;
    if (rule->needs_container && !subject_is_in_container(subject))
        return OUTCOME_NO_CONTAINER;
    if (rule->needs_tag && !tags)
        return OUTCOME_NO_TAG;
    if (*rule->user_names && !subject_has_user(subject, rule->user_names))
        return OUTCOME_OTHER_USER;
    if (rule->languages && !(rule->languages & subject_languages(subject)))
        return OUTCOME_OTHER_LANGUAGE;
    return OUTCOME_MATCH;
}

/* The last rewrite wins, so only that one pays for finding its groups. */
static char *find_name(const Matcher *matcher, Subject *subject, const Outcome *outcomes)
{
    char *name = NULL;
    for (guint i = matcher->rules->len; i-- > 0 && !name;) {
        const Rule *rule = matcher->rules->pdata[i];
        if (outcomes[i] != OUTCOME_MATCH || !rule->new_name || rule->ignores ||
            rule->type == MATCH_PARENT_NAME || rule->type == MATCH_TAG)
            continue;
        g_autofree char *text = match_pattern(rule, subject, NULL);
        name = judge_rewrite(rule, text, subject);
    }
    return name;
}

static char *find_pod(const char *uid)
{
    /* The second is the node's, for an agent in a container that shares its PID namespace. */
    return container_find_pod_name("/var/log/pods", uid)
               ?: container_find_pod_name("/proc/1/root/var/log/pods", uid) ?: g_strdup(uid);
}

static char *find_command_line(CommandLines manner, Subject *subject)
{
    g_autofree char *line = manner == COMMAND_LINES_MASKED ? subject_masked_command_line(subject)
                            : manner == COMMAND_LINES_REDACTED ? subject_program(subject)
                                                               : NULL;
    return line && *line ? g_steal_pointer(&line) : NULL;
}

Verdict judge_subject(const AgentSettings *settings, Subject *subject, Outcome *outcomes)
{
    const Matcher *matcher = settings->matcher;
    g_auto(GStrv) tags = matcher->tags ? tags_of_process(matcher->tags, subject->pid) : NULL;
    Verdict verdict = {0};
    uint32_t open_features = matcher->allowed_features;
    for (guint i = 0; i < matcher->rules->len; i++) {
        const Rule *rule = matcher->rules->pdata[i];
        g_autofree char *text = match_pattern(rule, subject, tags);
        outcomes[i] = text ? check_conditions(matcher, rule, subject, tags) : OUTCOME_NO_MATCH;
        if (outcomes[i] == OUTCOME_MATCH && rule->ignores)
            open_features &= ~rule->features;
        else if (outcomes[i] == OUTCOME_MATCH)
            verdict.features |= rule->features & open_features;
    }
    if (!verdict.features)
        return verdict;

    const Container *container = subject_container(subject);
    verdict.name = find_name(matcher, subject, outcomes);
    verdict.container = g_strdup(container->id);
    verdict.pod = container->pod_uid ? find_pod(container->pod_uid) : NULL;
    if (verdict.features & FEATURE_INFO)
        verdict.command_line = find_command_line(settings->command_lines, subject);
    return verdict;
}

Verdict matcher_judge(const AgentSettings *settings, int32_t pid)
{
    g_auto(Subject) subject;
    if (!subject_open(&subject, pid) || judge_exemption(settings->matcher, &subject))
        return (Verdict){0};
    g_autofree Outcome *outcomes = g_new(Outcome, settings->matcher->rules->len);
    return judge_subject(settings, &subject, outcomes);
}

uint32_t matcher_version(const AgentSettings *settings)
{
    return settings->matcher->tags ? tags_version(settings->matcher->tags) : 0;
}

void verdict_clear(Verdict *verdict)
{
    g_free(verdict->name);
    g_free(verdict->container);
    g_free(verdict->pod);
    g_free(verdict->command_line);
    *verdict = (Verdict){0};
}
