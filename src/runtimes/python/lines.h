/* Decodes a code object's table of lines, which has had three formats. */
#pragma once

#include "base/cursor.h"

/* The line of the instruction at an offset in bytes; 0 where it has none. */
uint32_t python_line(unsigned minor, Cursor table, uint32_t first_line, uint32_t offset);
