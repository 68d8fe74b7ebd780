/* Node.js 24's Maglev keeps no source positions. But wherever its code can be given up, at a check
 * or a call, it describes the interpreter's frames that would replace it: a translation. */
#pragma once

#include "runtimes/v8/positions.h"

/* Makes its V8Rows and V8Inlinings from those. A call is exact, and any other instruction counts
 * as the nearest check or call. `function` is the key of the function that was compiled. */
void v8_read_maglev(ScriptWalk *walk, uint64_t code, const ScriptFrame *function, GArray *rows,
                    GArray *inlinings);
