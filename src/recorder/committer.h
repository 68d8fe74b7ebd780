/* Commits a recording, with the names of its frames, on a thread of its own: often enough that a
 * killed recorder loses less than a second. */
#pragma once

#include "store/writer.h"

typedef struct Committer Committer;

/* Borrows the writer. */
Committer *committer_start(StoreWriter *writer);
void committer_free(Committer *committer);

/* Why committing has ended, such as a full disk; or NULL. */
const GError *committer_failure(const Committer *committer);

/* Ends the thread, and has the last frames named in the background. */
void committer_stop(Committer *committer, int64_t end_ns);

/* Waits for the names until `deadline_ns`; true once all are there. */
bool committer_wait_for_names(Committer *committer, int64_t deadline_ns);

/* Closes the recording with the names that it has. */
bool committer_finish(Committer *committer, GError **error);
