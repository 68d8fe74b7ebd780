/* Adds up time by interned name, in the order in which the names first came. */
#pragma once

#include "store/slices.h"

typedef struct {
    const char *name;
    int64_t ns;
    int64_t count;    /* of faults or samples */
    int64_t first_ns; /* where its slices begin and end */
    int64_t last_ns;
    /* Of the longest slice. */
    int situation;
    const char *family;
    Slice slice;
} Entry;

/* All zeros is an empty one. */
typedef struct {
    GPtrArray *entries; /* Entry */
    GHashTable *by_name;
    int64_t ns;
    int64_t count;
} Ledger;

Entry *ledger_add(Ledger *ledger, const char *name, int64_t ns, int64_t count);
void ledger_add_all(Ledger *ledger, const Ledger *other);
const Entry *ledger_find(const Ledger *ledger, const char *name); /* or NULL */
int64_t ledger_ns(const Ledger *ledger, const char *name);

static inline guint ledger_length(const Ledger *ledger)
{
    return ledger->entries ? ledger->entries->len : 0;
}

/* The entry that most exceeds `scale` times its time in `usual`, and by how much; NULL if there are
 * no entries. */
const Entry *ledger_most_grown(const Ledger *ledger, const Ledger *usual, double scale,
                               double *growth_ns);

void ledger_clear(Ledger *ledger);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Ledger, ledger_clear)
