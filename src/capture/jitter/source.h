/* Records a Meter's wake-ups, and what the machine counted meanwhile, as model/jitter.h says. */
#pragma once

#include "capture/jitter/meter.h"
#include "capture/source.h"

/* Borrows the meter. Start that after the source, and let it end before the source stops. */
Source *jitter_source_new(Capture *capture, const Meter *meter);
