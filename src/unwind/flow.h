/* Derives rules for code without CFI from its instructions. Without symbols, nothing says where a
 * function starts, so each place where one could start is tried and has to prove itself. */
#pragma once

#include "unwind/canvas.h"
#include "unwind/gap.h"

/* How far beyond a chunk the analysis needs to see, on either side. */
#define FLOW_MARGIN_BYTES (16u << 10)

/* Paints what is proven, and leaves the rest of the canvas as it is. */
void flow_paint(Canvas *canvas, const Gap *gap);

/* Paints the code from an entry point, where the gap starts, as the outermost frame. */
void flow_paint_entry_point(Canvas *canvas, const Gap *gap);
