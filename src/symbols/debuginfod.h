/* Fetches debug files from the servers in DEBUGINFOD_URLS. That happens in a worker of its own,
 * which runs as the user, for the sake of their cache, and parses nothing that it fetches. */
#pragma once

#include <stdbool.h>

#include "elf/worker.h"

#define DEBUGINFOD_SERVICE "debuginfod"

int debuginfod_service_run(void);

bool debuginfod_is_configured(void);

/* Sets *fd to the file, or to -1 if the servers do not have it. Fails if they cannot be asked. */
bool debuginfod_fetch(Worker *worker, const char *build_id, int *fd, GError **error);
