/* The top of the screen: cores, memory, disks, the network and GPUs. */
#pragma once

#include "analysis/system/summary.h"
#include "cli/top/screen.h"

/* `summary` is of the last interval. It takes about half of the screen at most. */
void top_draw_machine(Screen *screen, const SystemSummary *summary);
