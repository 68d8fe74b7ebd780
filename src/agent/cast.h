/* The processes, threads and probes that the digester's events refer to by id. It forgets tasks
 * that have ended. Its user locks it. */
#pragma once

#include "model/digest.h"
#include "model/task.h"

typedef struct Cast Cast;

Cast *cast_new(const char *host);
void cast_free(Cast *cast);

void cast_set_process(Cast *cast, const Process *process);
void cast_set_thread(Cast *cast, const Thread *thread);
void cast_end_thread(Cast *cast, uint32_t thread_id, int64_t end_ns);
void cast_set_probe(Cast *cast, const Probe *probe);

/* Each is NULL if it is not known. The digest's task is the machine for a thread id of 0. */
const Probe *cast_probe(const Cast *cast, uint32_t probe_id);
const DigestTask *cast_task(const Cast *cast, Digest *digest, uint32_t thread_id);
const DigestTask *cast_process_task(const Cast *cast, Digest *digest, int32_t pid);

void cast_forget(Cast *cast, int64_t ended_before_ns);
