/* Stores a digest so that it counts once, however often and however partly it is sent.
 *
 * Each try is an attempt with a random id, which all its rows carry. Only when the server has
 * confirmed them all does a row in `batches` commit it. Readers take one committed attempt of each
 * batch, so rows that land late, twice or in part are never seen. */
#pragma once

#include "history/clickhouse/link.h"
#include "model/digest.h"

/* `id` is the same at every try of one digest, and differs between all digests of a fleet. */
bool batch_send(Link *link, uint64_t id, const Digest *digest, GError **error);
