/* Serves /metrics and /healthz; see docs/monitoring.md. Any thread may call it, and no call waits
 * for a client. */
#pragma once

#include "agent/status.h"

typedef struct Monitor Monitor;

/* `address` is "HOST:PORT", "HOST" or "PORT". NULL is 127.0.0.1:7664, or any port if that is busy.
 * A build that cannot serve fails with ERROR_UNSUPPORTED. */
Monitor *monitor_start(const char *address, GError **error);
void monitor_free(Monitor *monitor);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Monitor, monitor_free)

/* At each flush. It keeps nothing of the digest. */
void monitor_accept(Monitor *monitor, Digest *digest);

/* About once a second. The status is copied, so its strings must be static. */
void monitor_set_status(Monitor *monitor, const AgentStatus *status);

/* "http://127.0.0.1:7664/metrics" */
const char *monitor_url(const Monitor *monitor);
