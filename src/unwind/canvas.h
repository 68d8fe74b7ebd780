/* One chunk's table while it is built: a rule for each byte of code. Each kind of knowledge is
 * painted over the less certain ones, and the result is run-length coded into rows. */
#pragma once

#include "unwind/rule.h"

#define CANVAS_MAX_RULES 4096

typedef struct {
    /* The link-time addresses that may be painted now, and the cell of the first. */
    uint64_t start;
    uint64_t end;
    uint32_t first_cell;
    RuleSet *rules;
    uint16_t cells[UNWIND_CHUNK_BYTES];
} Canvas;

/* Every byte starts as RULE_FRAME_POINTER. */
Canvas *canvas_new(void);
void canvas_free(Canvas *canvas);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Canvas, canvas_free)

/* What lies outside the canvas is ignored. */
void canvas_paint(Canvas *canvas, uint64_t start, uint64_t end, const UnwindRule *rule);

/* Appends u32 rule count, u32 row count, the rules and the rows. */
void canvas_encode(const Canvas *canvas, GByteArray *out);
