/* Turns spans into rows of their timeline, tens of millions a second. Private to store/. */
#pragma once

#include "model/span.h"
#include "store/timeline.h"

/* Appends at least one span to a batch that has room. Most columns never vary within a batch, and
 * are then not written: see Batch.constant_columns. */
void span_columns_append(Batch *batch, uint32_t thread_id, const Span *spans, size_t count);
