/* How recorded frames and stacks read, the same in every report, export and query. */
#pragma once

#include "model/script.h"
#include "store/recording.h"

#define LABEL_TRUNCATED "[truncated]"

/* A frame shows as one function, or as several where some were inlined. */
static inline size_t frame_function_count(const RecordedFrame *frame)
{
    return MAX(frame->naming.name_count, 1);
}

/* The source of one of them, counted from the innermost. All zero where the frame has no name. */
static inline FrameName frame_source(const RecordedFrame *frame, size_t position)
{
    return frame->naming.name_count ? frame->naming.names[position] : (FrameName){0};
}

/* "main", "vfs_read_[k]", "libc.so.6+0x2a1c0" or "Model.forward (model.py)", as a new printable
 * string. */
char *frame_label(const RecordedFrame *frame, size_t position);

/* For an off-CPU sample's stack, its label (see OFF_CPU_BLOCKED); otherwise NULL. */
const char *stack_wait_label(const Recording *recording, const RecordedStack *stack);

/* The last part of the binary's path, in any bytes. */
const char *binary_short_name(const RecordedBinary *binary);

/* LANGUAGE_COUNT unless it holds script frames. */
Language binary_language(const RecordedBinary *binary);

/* The C library, with the threads library where that is apart. */
bool binary_is_libc(const RecordedBinary *binary);

/* Equal for the same code on any host and in any run; docs/recording.md has the formula. */
uint64_t stack_content_hash(const Recording *recording, const RecordedStack *stack);
