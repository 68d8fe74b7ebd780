/* Tells the recorder of elements: their names, properties, states and ends. Two threads may tell
 * the same thing twice. */
#pragma once

#include <gst/gst.h>

#include "message.h"

#pragma GCC visibility push(hidden)

/* Tells of an element and its bins, unless that has been done. A pad without a parent stands for an
 * element too. False if the recorder will not know it. */
bool element_introduce(GstObject *element);

/* Whether a reader is there, or may yet come. */
bool elements_are_wanted(void);

/* Sends a message whose first word is the element, now and to any agent that comes later. */
void element_report(GstObject *element, const Message *message);

void elements_register_hooks(GstTracer *tracer);

#pragma GCC visibility pop
