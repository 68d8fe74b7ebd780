/* Tells the recorder of elements: their names, properties, states and ends. None of it takes a lock
 * of ours, so two threads may tell the same thing twice. */
#pragma once

#include <gst/gst.h>
#include <stdbool.h>

#pragma GCC visibility push(hidden)

/* Tells of an element and its bins, unless that has been done. A pad without a parent stands for an
 * element too. False if the recorder will not know it. */
bool element_introduce(GstObject *element);

void elements_register_hooks(GstTracer *tracer);

#pragma GCC visibility pop
