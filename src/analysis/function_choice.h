/* Finds the functions that a user means by a name. */
#pragma once

#include "analysis/hotspots.h"

/* A new array of HotFunction, by falling total: namesakes and overloads are all meant. `name` is a
 * function's name, with or without its namespace, template arguments or file, or else any part that
 * only one name has. Otherwise the error lists candidates. */
GArray *function_choice(const Profile *profile, const CallTree *tree, const char *name,
                        GError **error);
