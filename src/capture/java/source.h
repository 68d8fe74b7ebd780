/* CPU samples from an agent inside each of the target's JVMs. It needs no privilege. */
#pragma once

#include "capture/java/options.h"
#include "capture/source.h"

/* `frequency_hz` is that of the kernel's samples, whether or not it takes any. */
Source *java_source_new(Capture *capture, const JavaOptions *options, int frequency_hz,
                        bool kernel_samples, GError **error);

bool java_source_has_seen_agent(Source *source);
