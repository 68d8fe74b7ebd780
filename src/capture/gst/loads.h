/* Reads from /proc, on a thread of its own, how much CPU time the threads of pipelines' processes
 * use. It needs no privilege. Where the kernel takes no samples for us, it also checks
 * at random times which streaming threads are running, so that their time can be shared out among
 * their elements. */
#pragma once

#include "capture/source.h"

typedef struct Loads Loads;

/* The capture's sink must exist. */
Loads *loads_new(Capture *capture, bool makes_checks);
void loads_free(Loads *loads);

/* Any thread may call these, and call them again. */
void loads_watch(Loads *loads, int32_t pid);
void loads_note_streaming(Loads *loads, int32_t pid, int32_t tid);
void loads_forget(Loads *loads, int32_t pid);
