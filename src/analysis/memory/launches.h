/* Kernel launches, by the place in the program that made them. */
#pragma once

#include "store/profile.h"

typedef struct {
    GPtrArray *functions; /* printable, innermost first */
    int64_t count;
} LaunchPlace;

typedef struct {
    int64_t count;
    GPtrArray *places; /* LaunchPlace, by falling count */
} Launches;

/* Sets *launches to NULL if the filter leaves none. */
bool launches_summarise(const Filter *filter, Launches **launches, GError **error);
void launches_free(Launches *launches);
