/* The history in an agent's data folder. */
#pragma once

#include "history/history.h"

History *folder_history_open(const char *path, GError **error);
