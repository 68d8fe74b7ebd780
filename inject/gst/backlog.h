/* An agent may come at any time, and again. So what is said of an element is kept for it: asking
 * the element anew, on a streaming thread, could take one of its locks. */
#pragma once

#include <gst/gst.h>

#include "message.h"

#pragma GCC visibility push(hidden)

/* Keeps a copy of a message about an element, in place of any that it supersedes. */
void backlog_keep(GstObject *element, const Message *message);

/* Sends those again, in their order. False if one was dropped. */
bool backlog_repeat(GstObject *element);

#pragma GCC visibility pop
