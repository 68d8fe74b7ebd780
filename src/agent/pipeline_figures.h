/* Sums what the GStreamer tracer reports into a few readings of each element; docs/monitoring.md
 * lists them. One thread uses it at a time. */
#pragma once

#include "model/digest.h"
#include "model/pipeline.h"

typedef struct PipelineFigures PipelineFigures;

PipelineFigures *pipeline_figures_new(void);
void pipeline_figures_free(PipelineFigures *figures);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(PipelineFigures, pipeline_figures_free)

/* As the Sink's calls of these names. */
void pipeline_figures_part(PipelineFigures *figures, const PipelinePart *part);
void pipeline_figures_rows(PipelineFigures *figures, RowsKind kind, const void *rows, size_t count);

/* Rows that end from this monotonic time on are kept for the flush after the next. With INT64_MAX,
 * as at first, the next takes all. */
void pipeline_figures_end_window_at(PipelineFigures *figures, int64_t end_ns);

/* The digest's task for a process, or NULL if that is unknown or has been forgotten. */
typedef const DigestTask *(*TaskOfProcess)(void *data, Digest *digest, int32_t pid);

/* Adds readings, over the digest's time, of the window. Forgets what has ended. */
void pipeline_figures_flush(PipelineFigures *figures, Digest *digest, TaskOfProcess task_of,
                            void *data);
