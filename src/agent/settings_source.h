/* Where the settings come from: the defaults, then a file or a URL, then the command line. */
#pragma once

#include <stdio.h>

#include "agent/settings.h"

/* Each may be NULL. */
typedef struct {
    char *location; /* -c */
    char *data_path;
    char *cgroup_path;
    char *listen_address;
    char **patterns; /* --match */
} AgentFlags;

typedef struct SettingsSource SettingsSource;

/* Borrows the flags, and gives the first settings. Notices go to the log. With `only_looks`,
 * nothing is written or polled. */
SettingsSource *settings_source_open(const AgentFlags *flags, bool only_looks,
                                     AgentSettings **settings, GError **error);
void settings_source_free(SettingsSource *source);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(SettingsSource, settings_source_free)

/* Call it about once a second; it never waits for a network. Gives new settings if the text has
 * changed and is good, otherwise NULL; the log hears of a bad one. `is_asked` is for SIGHUP. */
AgentSettings *settings_source_poll(SettingsSource *source, bool is_asked);

/* The last poll's settings could not be put in force, and `running` stay. SIGHUP then tries that
 * text again, and it is not kept as the last good one. */
void settings_source_retract(SettingsSource *source, const AgentSettings *running);

/* The same where a part of them is in force. */
void settings_source_leave_unfinished(SettingsSource *source, const AgentSettings *running);

/* As YAML that reads back the same. */
void agent_settings_print(const AgentSettings *settings, FILE *stream);

/* For --check: each running process, with the rules that matched it or why none did. */
bool agent_settings_explain(const AgentSettings *settings, FILE *stream, GError **error);
