/* Follows a frame back from its sink to its source, and cuts its trip into legs that cover it
 * exactly. */
#pragma once

#include "store/occupancy.h"

typedef enum {
    LEG_INSIDE, /* a thread was at work in the element, or waiting there */
    LEG_CLOCK,  /* the element waited for the frame to be due */
    LEG_HELD,   /* the frame lay in the element */
} LegKind;

typedef struct {
    int64_t start_ns;
    int64_t end_ns;
    LegKind kind;
    uint32_t thread_id; /* 0 while it is held */
    const Element *element;
    /* While it is held: the element that was busy with the frames ahead of it, or NULL. */
    const Element *obstacle;
    bool is_obstacle_clocked; /* that was waiting for the clock */
} Leg;

typedef struct Trips Trips;

/* Loads what reaches into the filter's window, whatever else that chooses. */
Trips *trips_load(const Filter *filter, GError **error);
void trips_free(Trips *trips);

/* A new array of Leg in time order; NULL if no frame's trip has these times. */
GArray *trips_cut(const Trips *trips, int64_t start_ns, int64_t end_ns);
