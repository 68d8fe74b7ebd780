/* Finds the frame description entries (FDEs) of an image's .eh_frame and .debug_frame by address.
 * They bound its functions even when it is stripped, and hold their unwind programs. */
#pragma once

#include "elf/image.h"

typedef struct FrameIndex FrameIndex;

/* One FDE, with what it needs from its common information entry (CIE). */
typedef struct {
    uint64_t start; /* link-time addresses */
    uint64_t end;
    uint64_t code_alignment;
    int64_t data_alignment;
    uint64_t return_register;
    bool is_signal_frame;
    Cursor initial_instructions;
    Cursor instructions;
} FrameEntry;

/* Borrows the image. An image without CFI gives an empty index. */
FrameIndex *frame_index_new(Image *image);
void frame_index_free(FrameIndex *index);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(FrameIndex, frame_index_free)

/* The entry that covers `address` or, in a gap, the next one. False if there is neither. */
bool frame_index_find(const FrameIndex *index, uint64_t address, FrameEntry *entry);
