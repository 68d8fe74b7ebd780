/* Finds, from CPU samples, the function that took more time in late turns than in on-time ones. */
#pragma once

#include "analysis/why/split.h"

/* The samples of some turns. All zeros is an empty one. */
typedef struct {
    Ledger functions; /* each with all that it called */
    GArray *stack_ids;
    int64_t cpu_ns;
    int64_t turn_count;
} Census;

void census_add_turn(Census *census, Inquiry *inquiry, const Turn *turn);
void census_clear(Census *census);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Census, census_clear)

typedef struct {
    const char *function; /* NULL if the samples do not tell */
    const char *caller;   /* its nearest caller that on-time turns hardly use; or NULL */
    uint32_t stack_id;
    double share; /* of the late turns' samples */
} Growth;

/* `extra_ns` is how much longer than usual a late turn ran. */
Growth growth_find(Inquiry *inquiry, const Census *late, const Census *usual, int64_t extra_ns);
