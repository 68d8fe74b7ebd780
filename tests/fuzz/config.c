/* The input is the agent's configuration. What is accepted must print as one that reads the same.
 */
#include "agent/configured.h"
#include "agent/match/judge.h"
#include "fuzz/fuzz.h"

FUZZ_TARGET(config, input)
{
    g_autoptr(GBytes) text = g_bytes_new(input.data, input.size);
    g_autoptr(GPtrArray) notices = g_ptr_array_new_with_free_func(g_free);
    g_autoptr(AgentSettings) settings =
        settings_read(text, "input", &(AgentFlags){0}, notices, NULL);
    if (!settings)
        return false;
    g_autoptr(AgentSettings) again = configured(settings->yaml);
    g_assert_cmpstr(again->yaml, ==, settings->yaml);

    for (guint i = 0; i < settings->matcher->rules->len; i++) {
        const Rule *rule = settings->matcher->rules->pdata[i];
        if (rule->new_name)
            g_free(judge_rewrite(rule, "python3 caf\xe9/main.py", &(Subject){0}));
    }
    return true;
}
