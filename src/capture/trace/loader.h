/* Tells when the dynamic loader has mapped a program's libraries, and none of their code has run.
 * The process must be stopped by ptrace, from the calling thread. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* The loader's address, or 0 in a static program. */
uint64_t loader_find(int32_t pid);

/* Ask at each of its system calls. */
bool loader_has_mapped_all(int32_t pid, uint64_t loader);
