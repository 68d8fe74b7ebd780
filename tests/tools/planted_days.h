/* Generates the digests of busy hosts, from a seed. */
#pragma once

#include "planted_rows.h"

/* generate() in tests/e2e/history_support.py describes the order. */
void planted_days_generate(const json_t *order, void (*accept)(void *data, Digest *digest),
                           void *data);
