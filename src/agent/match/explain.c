/* What `sonde agent --check` prints. */
#include "agent/match/judge.h"
#include "agent/settings_source.h"
#include "base/text.h"
#include "capture/target.h"

#define MAX_SHOWN_CHARACTERS 100
#define ALL_FEATURES (FEATURES_OF_PROFILES | FEATURE_INFO)

typedef struct {
    const AgentSettings *settings;
    FILE *stream;
    int process_count;
    int profiled_count;
    int kernel_thread_count;
} Explanation;

static void append_shown(GString *text, const char *lead, const char *bytes)
{
    g_autofree char *shown = text_printable(bytes);
    bool is_long = g_utf8_strlen(shown, -1) > MAX_SHOWN_CHARACTERS;
    if (is_long)
        *g_utf8_offset_to_pointer(shown, MAX_SHOWN_CHARACTERS) = '\0';
    g_string_append_printf(text, "%s%s%s", lead, shown, is_long ? "..." : "");
}

static void append_features(GString *text, const char *lead, uint32_t features)
{
    g_autofree char *names = names_of_set(feature_names, features);
    if (features)
        g_string_append_printf(text, "%s%s", lead, names);
}

static void append_effect(GString *text, const Rule *rule, uint32_t allowed, uint32_t ignored)
{
    if (rule->ignores) {
        append_features(text, "; ignores ", rule->features);
        return;
    }
    append_features(text, "; enables ", rule->features & allowed & ~ignored);
    append_features(text, "; an earlier rule ignores ", rule->features & allowed & ignored);
    if (!rule->is_flag || !(rule->features & allowed & FEATURES_OF_PROFILES))
        append_features(text, "; the global switch is off for ",
                        rule->features & ALL_FEATURES & ~allowed);
    append_features(text, "; Sonde has no use for ", rule->features & ~ALL_FEATURES);
}

static void append_rules(GString *text, const Matcher *matcher, const Outcome *outcomes)
{
    static const char *const remarks[] = {
        [OUTCOME_LAUNCHER] = "does not apply: this process only starts the agent",
        [OUTCOME_NO_CONTAINER] = "does not apply: not in a container (only_in_container)",
        [OUTCOME_NO_TAG] = "does not apply: no tag (only_with_tag)",
        [OUTCOME_OTHER_USER] = "does not apply: another user (match_usernames)",
        [OUTCOME_OTHER_LANGUAGE] = "does not apply: another language (match_languages)",
        [OUTCOME_MATCH] = "matches",
    };
    uint32_t ignored = 0;
    for (guint i = 0; i < matcher->rules->len; i++) {
        const Rule *rule = matcher->rules->pdata[i];
        if (outcomes[i] == OUTCOME_NO_MATCH)
            continue;
        g_string_append_printf(text, "\n          rule %u %s", i + 1, remarks[outcomes[i]]);
        if (outcomes[i] == OUTCOME_MATCH) {
            append_effect(text, rule, matcher->allowed_features, ignored);
            ignored |= rule->ignores ? rule->features : 0;
        }
    }
}

static void append_verdict(GString *text, const Verdict *verdict, const Outcome *outcomes,
                           guint rule_count)
{
    g_string_append(text, verdict->features & FEATURES_OF_PROFILES ? "profiled"
                          : verdict->features                      ? "not profiled, only listed"
                                                                   : "not profiled");
    if (verdict->name)
        append_shown(text, " as ", verdict->name);
    if (verdict->container)
        append_shown(text, ", container ", verdict->container);
    if (verdict->pod)
        append_shown(text, ", pod ", verdict->pod);
    guint match_count = 0;
    for (guint i = 0; i < rule_count; i++) {
        if (outcomes[i] == OUTCOME_MATCH)
            g_string_append_printf(text, "%s rule %u", match_count++ ? "," : ":", i + 1);
    }
    if (!match_count)
        g_string_append(text, ": no rule matches");
}

static void explain_process(Explanation *explanation, int32_t pid)
{
    const Matcher *matcher = explanation->settings->matcher;
    g_auto(Subject) subject;
    if (!subject_open(&subject, pid) || pid == getpid())
        return;
    if (subject.status.is_kernel) {
        explanation->kernel_thread_count++;
        return;
    }
    explanation->process_count++;
    g_autofree char *name = text_printable(subject.status.name);
    g_autoptr(GString) text = g_string_new(NULL);
    g_string_printf(text, "%8d  %-15s  ", pid, name);

    const char *exemption = judge_exemption(matcher, &subject);
    if (exemption) {
        fprintf(explanation->stream, "%snot profiled: %s\n", text->str, exemption);
        return;
    }
    g_autofree Outcome *outcomes = g_new(Outcome, matcher->rules->len);
    g_auto(Verdict) verdict = judge_subject(explanation->settings, &subject, outcomes);
    explanation->profiled_count += (verdict.features & FEATURES_OF_PROFILES) != 0;
    append_verdict(text, &verdict, outcomes, matcher->rules->len);
    g_autofree char *command_line = explanation->settings->command_lines == COMMAND_LINES_MASKED
                                        ? subject_masked_command_line(&subject)
                                        : subject_program(&subject);
    append_shown(text, "\n          $ ", command_line);
    append_rules(text, matcher, outcomes);
    fprintf(explanation->stream, "%s\n", text->str);
}

static void list_rules(const Matcher *matcher, FILE *stream)
{
    for (guint i = 0; i < matcher->rules->len; i++) {
        const Rule *rule = matcher->rules->pdata[i];
        g_autofree char *origin = rule->line ? g_strdup_printf("line %d", rule->line)
                                             : g_strdup(rule->is_flag ? "--match" : "default");
        g_autoptr(GString) expression = g_string_new(NULL);
        append_shown(expression, "", rule->expression ?: "");
        if (i == 0)
            fprintf(stream, "%8s  %-9s  %-19s  %s\n", "Rule", "From", "Looks at", "Pattern");
        fprintf(stream, "%8u  %-9s  %-19s  %s\n", i + 1, origin, match_type_names[rule->type],
                expression->str);
    }
    fputs(matcher->rules->len ? "\n" : "There are no rules.\n\n", stream);
}

bool agent_settings_explain(const AgentSettings *settings, FILE *stream, GError **error)
{
    g_autoptr(Target) target = settings->cgroup_path
                                   ? target_new_cgroup(settings->cgroup_path, error)
                                   : target_new_all(error);
    if (!target || (settings->matcher->tags && !tags_refresh(settings->matcher->tags, error)))
        return false;
    list_rules(settings->matcher, stream);

    Explanation explanation = {settings, .stream = stream};
    g_autoptr(GArray) pids = target_list_processes(target);
    fprintf(stream, "%8s  %-15s  %s\n", "PID", "Name", "Result");
    for (guint i = 0; i < pids->len; i++)
        explain_process(&explanation, g_array_index(pids, int32_t, i));

    fprintf(stream, "\nThe configuration is valid. %d of %d processes would be profiled.\n",
            explanation.profiled_count, explanation.process_count);
    if (explanation.kernel_thread_count)
        fprintf(stream, "%d kernel threads are left out.\n", explanation.kernel_thread_count);
    if (!explanation.profiled_count)
        fputs("To profile one, add --match REGEX, or a rule to inputs.proc.process_matcher.\n",
              stream);
    return true;
}
