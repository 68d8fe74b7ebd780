/* Unfolds a digest into a recording in memory, on which every analysis runs. */
#pragma once

#include "history/history.h"

/* The digest is the answer to the query, from the history with that name. */
Recording *digest_unfold(const Digest *digest, const HistoryQuery *query, const char *name,
                         GError **error);
