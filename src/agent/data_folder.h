/* The agent's data folder, which only one agent may use at a time. */
#pragma once

#include <glib.h>

/* Creates the folder if need be. Returns a descriptor that holds its lock until it is closed, or
 * the process dies; or -1. */
int data_folder_claim(const char *path, GError **error);
