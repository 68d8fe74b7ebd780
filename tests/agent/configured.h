/* Settings from a text, for tests. */
#pragma once

#include "agent/config/read.h"

/* The file is called "agent.yaml". `flags` and `notices` may be NULL. */
static inline AgentSettings *configured_try(const char *yaml, const AgentFlags *flags,
                                            GPtrArray *notices, GError **error)
{
    g_autoptr(GBytes) text = g_bytes_new(yaml, strlen(yaml));
    g_autoptr(GPtrArray) unheard = g_ptr_array_new_with_free_func(g_free);
    return settings_read(text, "agent.yaml", flags ? flags : &(AgentFlags){0},
                         notices ? notices : unheard, error);
}

static inline AgentSettings *configured(const char *yaml)
{
    g_autoptr(GError) error = NULL;
    AgentSettings *settings = configured_try(yaml, NULL, NULL, &error);
    g_assert_no_error(error);
    return settings;
}
