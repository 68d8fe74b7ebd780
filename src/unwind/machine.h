/* The host's knowledge of machine code, which x86_64/ and arm64/ each provide. */
#pragma once

#include "elf/image.h"
#include "unwind/canvas.h"

/* The instructions by which a signal handler returns to the kernel. */
extern const Cursor machine_signal_return;

/* Paints a section of PLT stubs; only some linkers give those CFI. */
void machine_paint_stubs(Canvas *canvas, const ImageRange *section);

/* Paints the part of the C library's clone() where a new thread runs, if that code has it. */
void machine_paint_clone(Canvas *canvas, const ImageRange *code);

/* The bits of a return address that are not a signature of pointer authentication. */
uint64_t machine_address_mask(void);
