/* Tells memory that keeps growing from memory that was set up once, or that comes and goes. */
#pragma once

#include <stdint.h>

#define TREND_PARTS 8

/* How a level changed in each of equal parts of a time. */
typedef struct {
    int64_t from_ns;
    int64_t to_ns;
    int64_t changes_bytes[TREND_PARTS];
} Trend;

void trend_add(Trend *trend, int64_t time_ns, int64_t change_bytes);

/* The growth, if the level rose in most parts, still did near the end, and never fell by much;
 * otherwise 0. */
int64_t trend_steady_growth_bytes(const Trend *trend);
