/* Descriptions of series, which are stored in compressed blocks. Private to store/. */
#pragma once

#include "model/series.h"

/* A block is written once it holds this much. */
#define SERIES_BLOCK_FULL_BYTES (1 << 19)

void series_block_append(GByteArray *block, const MetricSeries *series);

/* Appends the block's series, interned; NULL for one of a kind that this version does not know. */
bool series_block_load(const void *data, size_t size, GPtrArray *series);
