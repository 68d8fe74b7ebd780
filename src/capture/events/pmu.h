/* The PMUs that sysfs describes, with their named events and the bits of their terms. The kernel's
 * Documentation/ABI/testing/sysfs-bus-event_source-devices-* has the layout. */
#pragma once

#include "capture/events/spec.h"

typedef struct {
    char *name;
    char *path;
    uint32_t type;
    bool is_core;
    bool is_machine_wide;
    char *cpus; /* its cores, or those through which it is read; NULL for all */
} Pmu;

/* A new array of Pmu, in order of name. `root` is "/", or a copy of a machine's tree. */
GPtrArray *pmus_load(const char *root);

/* How many kinds of core have a PMU. */
guint pmus_count_cores(const GPtrArray *pmus);

/* "imc", "uncore_imc" and "uncore_imc_*" all match uncore_imc_0. */
bool pmu_matches(const Pmu *pmu, const char *pattern);

/* True of uncore_imc_0 and uncore_imc_1, and of any two kinds of core. */
bool pmus_are_alike(const Pmu *left, const Pmu *right);

bool pmu_has_event(const Pmu *pmu, const char *name);

/* Adds a code to `spec`, from terms such as "event=0x3c", "edge" or an event's name. */
bool pmu_encode(const Pmu *pmu, char *const *terms, EventSpec *spec, GError **error);

/* The remark is the event's terms. */
void pmu_visit_events(const Pmu *pmu, EventVisitor visit, void *data);
