/* Finds the instructions by which a function is entered and left. For use in a worker.
 *
 * The kernel's return probes replace a return address, which is fatal to exceptions, to stacks that
 * move or switch, and under some seccomp filters. Probes on these instructions change nothing that
 * the program can see. */
#pragma once

#include "capture/trace/service.h"
#include "elf/frame_index.h"
#include "symbols/plt.h"

typedef struct {
    Image *image;
    const SymbolTable *symbols;
    const FrameIndex *frames;
    Plt *plt;
} Code;

/* The caller makes the arrays. */
typedef struct {
    GArray *sites;
    GArray *pieces;
    uint8_t traits;
} Exits;

/* `start` is a link-time address, and `size` may be 0 if unknown. Returns NULL, or a phrase that
 * says why the function cannot be probed. */
const char *exits_find(const Code *code, uint64_t start, uint64_t size, Exits *exits);
