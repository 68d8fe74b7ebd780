/* Tells which languages a process runs, from the files that it has mapped. */
#pragma once

#include <stdint.h>

/* A set of Speaks. `executable` is a base name. */
uint32_t languages_of_process(int32_t tid, const char *executable);
