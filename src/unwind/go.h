/* Unwind rules for Go code, from the frame sizes that Go keeps for its own runtime. Frame pointers
 * alone would skip the caller of every function without a frame. */
#pragma once

#include "elf/go_table.h"
#include "unwind/canvas.h"

void go_paint(Canvas *canvas, const GoTable *table);
