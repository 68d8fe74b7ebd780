/* Tells the recorder of blocks and mappings. These keep errno, and never wait. */
#pragma once

#include "heap/library.h"

#pragma GCC visibility push(hidden)

/* Sends a record that has the caller's stack. False if it was dropped. `frames_end` is the
 * __builtin_dwarf_cfa() of the shim's outermost function. */
bool records_send_gain(unsigned type, const void *address, size_t size, const void *frames_end);

/* `ticks` is a reading of ring_now() from before the memory was given up. */
void records_send_release(unsigned type, const void *address, size_t size, uint64_t ticks);

#pragma GCC visibility pop
