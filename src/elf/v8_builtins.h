/* V8's builtins: its interpreter and the routines that its generated code calls. They are linked in
 * as one block without CFI, and keep to the frame pointer as generated code does. */
#pragma once

#include "elf/frame_index.h"

/* Whether the file has V8's metadata for debuggers, the v8dbg_ symbols. */
bool v8_has_metadata(Image *image);

/* The block, found without symbols. It is empty if there is none. */
ImageRange v8_builtins_find(Image *image, const FrameIndex *frames);
