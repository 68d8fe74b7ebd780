/* Keeps a roster in step with the rules and the running processes, on a thread of its own. */
#pragma once

#include "agent/settings.h"
#include "capture/roster.h"

typedef struct Selector Selector;

/* It borrows the roster, and takes its own reference to the settings. The processes that are
 * running have been judged when it returns. */
Selector *selector_start(Roster *roster, AgentSettings *settings);
void selector_free(Selector *selector);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Selector, selector_free)

/* Has every process judged again, soon. */
void selector_use(Selector *selector, AgentSettings *settings);

/* How many have any of FEATURES_OF_PROFILES. */
unsigned selector_profiled_count(const Selector *selector);
