/* The parts of pipelines that a window holds: a table of PipelinePart by id. */
#pragma once

#include "model/sink.h"

/* Where a part's strings lie in it. Returns how many there are. */
size_t pipeline_part_strings(PartKind kind, const size_t **offsets);

/* Drops the elements that ended before a time, with their links and streams. */
void pipeline_parts_forget(GHashTable *parts, int64_t time_ns);

void pipeline_parts_write(GHashTable *parts, Sink *sink);
