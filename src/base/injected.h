/* Finds the libraries that Sonde loads into targets, with no environment set. */
#pragma once

#include <glib.h>

/* The full path of one, such as "libsonde-heap.so", as a new string. It lies beside the executable
 * in a build folder, and in SONDE_INJECTED_FOLDER once installed. */
char *injected_library_path(const char *name, GError **error);
