/* Reduces a function's call frame information (CFI) to unwind rules. */
#pragma once

#include "elf/frame_index.h"
#include "unwind/canvas.h"

/* Runs the entry's program once. What cannot be read or expressed becomes RULE_UNSUPPORTED. */
void cfi_paint(Canvas *canvas, const FrameEntry *entry);
