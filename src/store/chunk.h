/* The codec of a recording's compressed blobs; docs/recording.md gives the layout. */
#pragma once

#include "store/timeline.h"

/* One zstd frame that states its size. */
GBytes *chunk_compress(const void *data, size_t size);

/* NULL if the blob is malformed or would exceed `max_bytes`. */
GBytes *chunk_decompress(const void *data, size_t size, size_t max_bytes);

/* The batch has 1 to CHUNK_MAX_ROWS rows. */
GBytes *chunk_encode(const Batch *batch);

/* Fills a batch from batch_new(). Columns that the chunk lacks become zero, and those that the
 * batch lacks are skipped. False if the chunk is malformed. */
bool chunk_decode(const void *data, size_t size, Batch *batch);
