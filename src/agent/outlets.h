/* The outlets that the settings ask for. One thread calls it. */
#pragma once

#include "agent/status.h"

typedef struct Outlets Outlets;

Outlets *outlets_open(AgentSettings *settings, GError **error);
void outlets_free(Outlets *outlets);

/* Makes anew those whose settings differ. One that cannot be opened so keeps its old settings, and
 * the log says why; the result is then false. */
bool outlets_use(Outlets *outlets, AgentSettings *settings);

void outlets_accept(Outlets *outlets, Digest *digest);
void outlets_describe(Outlets *outlets, AgentStatus *status);
