/* --heap for a launched command: preloads the shim into it and its children. It needs no privilege,
 * and works on both back ends. */
#pragma once

#include "capture/memory/options.h"
#include "capture/memory/waiting_stacks.h"
#include "capture/source.h"

/* Borrows all. `marked` is NULL without the bpf back end. */
Source *shim_source_new(Capture *capture, const MemoryOptions *options, WaitingStacks *marked,
                        GError **error);

bool shim_source_has_seen_shim(Source *source);
