/* The services that this program offers when it is run as a worker (elf/worker.h). */
#pragma once

#include <stdbool.h>

bool services_requested(int argc, char **argv);

/* Returns the exit status. */
int services_run(char **argv);
