/* Finds processes that have entered our PID namespace from outside, and so inherited no events. */
#pragma once

#include <glib.h>

typedef struct Newcomers Newcomers;

/* Those that are running now are not new. */
Newcomers *newcomers_new(void);
void newcomers_free(Newcomers *newcomers);

/* They and their descendants: a new array of int32_t, or NULL. It is cheap to call often. */
GArray *newcomers_take(Newcomers *newcomers);
