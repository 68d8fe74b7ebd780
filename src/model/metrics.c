#include "model/metrics.h"

#define METRIC_ROW(id, name, unit, kind, exponent) [id] = {name, unit, METRIC_##kind, exponent},
const Metric known_metrics[METRIC_COUNT] = {FOR_EACH_METRIC(METRIC_ROW)};
