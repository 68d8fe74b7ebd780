/* Makes settings from the defaults, a configuration's text and the command line. */
#pragma once

#include "agent/settings_source.h"

/* `text` is NULL where there is no configuration, and messages call it `name`. New strings for the
 * log are added to `notices`. */
AgentSettings *settings_read(GBytes *text, const char *name, const AgentFlags *flags,
                             GPtrArray *notices, GError **error);

/* A new string: the data folder when nothing names one. */
char *settings_default_data_path(void);

/* `location` may be NULL. */
bool settings_location_is_url(const char *location);
