/* Reads a digest's rows from JSON objects. */
#pragma once

#include <jansson.h>

#include "model/digest.h"

int64_t planted_number(const json_t *object, const char *key, int64_t absent);
const char *planted_text(const json_t *object, const char *key, const char *absent);

/* `kind` is "sample", "spans", "reading" or "note". The digest's range grows to hold the row. */
bool planted_row_add(Digest *digest, const char *kind, const json_t *row, const char *default_host);
