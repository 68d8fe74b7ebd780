/* One process's hottest functions, live: a `sonde record` of it runs beside us, into a temporary
 * file that is read as it grows. */
#pragma once

#include <stdint.h>

#include "cli/top/screen.h"

typedef struct LiveFunctions LiveFunctions;

/* Never NULL: a failure is what it then draws. */
LiveFunctions *live_functions_start(int32_t pid, const char *name);

/* Ends the recording and deletes it. */
void live_functions_free(LiveFunctions *live);

void live_functions_refresh(LiveFunctions *live);

/* Orders by total instead of self, or back. */
void live_functions_toggle_order(LiveFunctions *live);

/* Leaves the screen's last line free. */
void live_functions_draw(const LiveFunctions *live, Screen *screen);
