/* A profile is the samples of one type that a filter accepts, summed by thread and stack. It is
 * what every analysis and export of stacks starts from. */
#pragma once

#include "base/units.h"
#include "store/events.h"

typedef struct {
    const Thread *thread;
    uint32_t stack_id;
    int64_t count;
    int64_t value;
} ProfileEntry;

typedef struct {
    const Recording *recording; /* borrowed */
    const Filter *filter;       /* likewise */
    ProfileType type;
    int64_t from_ns; /* the filter's window, within the recording */
    int64_t to_ns;
    GArray *entries; /* ProfileEntry */
    int64_t count;
    int64_t value;
    int64_t lost;           /* records of any source and thread, in losses that touch the window */
    int64_t lost_by_probes; /* the part of that which was probes' */
    int64_t lost_by_memory; /* and the part that was of allocations */
} Profile;

/* A filter or a type other than CPU that leaves no samples is an error that says what there is. */
Profile *profile_query(const Filter *filter, ProfileType type, GError **error);

/* The same, but it may be empty. */
Profile *profile_query_any(const Filter *filter, ProfileType type, GError **error);

/* Reads its samples again, one by one, each with the time that it covers. Allocations are left out.
 */
typedef void (*SampleVisitor)(void *data, const ProfileEntry *sample, int64_t start_ns,
                              int64_t duration_ns);
bool profile_visit_samples(const Profile *profile, SampleVisitor visit, void *data, GError **error);

void profile_free(Profile *profile);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Profile, profile_free)

/* What shares are taken of: samples for CPU, otherwise nanoseconds, bytes or events. */
static inline int64_t profile_weight(const Profile *profile, const ProfileEntry *entry)
{
    return profile->type == PROFILE_CPU ? entry->count : entry->value;
}

/* "samples", "nanoseconds", "bytes" or "events". */
const char *profile_weight_unit(const Profile *profile);

/* The same for a sample's `value`, which is never in samples. */
const char *profile_value_unit(const Profile *profile);

/* "4,000", "15.6 ms" or "1.20 MB", for an amount in one of those units. */
UnitsText profile_format(const char *unit, int64_t amount);

/* As --type takes it, in any bytes. */
static inline const char *profile_name(const Profile *profile)
{
    return recording_type_name(profile->recording, profile->type);
}
