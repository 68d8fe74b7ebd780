/* The drain thread: it empties the sources' buffers and does nothing slow, so that none fills. */
#pragma once

#include "capture/source.h"

typedef struct Drainer Drainer;

/* Borrows the capture and an array of started Sources. */
Drainer *drainer_start(Capture *capture, const GPtrArray *sources, GError **error);

/* Stops the sources, last first, drains them once more, and frees the drainer. */
void drainer_stop(Drainer *drainer);
