/* What /metrics says of digests and of the agent; docs/monitoring.md lists the names. */
#pragma once

#include "agent/exposition.h"
#include "agent/status.h"
#include "base/clock.h"

/* How long a counter is shown after the last digest that had anything for it. */
#define COUNTER_LIFETIME_NS (3600 * NS_PER_S)

/* Its profiles, spans and losses. */
void figures_add_activity(Exposition *exposition, const Digest *digest);

void figures_add_readings(Exposition *exposition, const Digest *digest);

/* Totals, so the exposition must be new. */
void figures_add_status(Exposition *exposition, const AgentStatus *status, int64_t now_ns);

/* Starts `labels` afresh, with those of a task's service. */
void labels_set_service(GString *labels, const DigestTask *task);
