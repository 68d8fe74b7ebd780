/* What a Jetson board says of itself. Each gives a new string, or NULL on any other machine. */
#pragma once

#include "capture/system/files.h"

/* The release of Jetson Linux: "R36.4.3". */
char *jetson_release(SystemFiles *files);

/* The mode that nvpmodel last set: "MODE_15W (2)", or "2" where its name is unknown. */
char *jetson_power_mode(SystemFiles *files);
