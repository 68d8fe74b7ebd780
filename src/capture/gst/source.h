/* The source for --gst: has a launched command load the GStreamer tracer, and reads its channels.
 */
#pragma once

#include "capture/gst/options.h"
#include "capture/source.h"

#define TRACER_LIBRARY "inject/gst/libgstsonde.so"

/* `has_samples` says that the kernel samples the CPU for this run. */
Source *pipeline_source_new(Capture *capture, const PipelineOptions *options, bool has_samples,
                            GError **error);
