/* The source of what libsonde records inside targets: sonde.h's probes and the function hooks. It
 * needs no privilege, and reads on a thread of its own so as to keep up with a busy target. */
#pragma once

#include "capture/probes/options.h"
#include "capture/source.h"

/* Borrows the options' patterns. */
Source *probe_source_new(Capture *capture, const ProbeOptions *options, GError **error);

/* Any thread may call these. */
void probe_source_set_level(Source *source, uint32_t level);
bool probe_source_has_seen_probes(Source *source);
