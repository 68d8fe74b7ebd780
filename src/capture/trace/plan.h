/* Asks workers which functions of a file match some patterns, and where to probe them. */
#pragma once

#include <stdbool.h>

#include "capture/trace/service.h"
#include "model/binary.h"
#include "model/span.h"

typedef struct {
    char *name;
    char *refusal; /* why it cannot be probed; NULL if it can */
    uint8_t traits;
    GArray *sites;
    GArray *pieces;
    /* The rest is for whoever probes it. */
    Probe probe;
    Binary *binary;
    int entry_program_fd;
    int exit_program_fd;
    int jump_program_fd; /* at a site that only has SITE_LEAVES */
    /* In place of sites at its exits, the kernel's return probe, which replaces a return address.
     */
    bool has_return_probe;
    const void *purpose;
    bool is_described;   /* to the sink, by a source that waits for its first call */
    bool is_over_budget; /* atomic */
    int64_t detached_ns; /* atomic; 0 while it is attached */
} Function;

Function *function_new(const char *name);
void function_free(Function *function);
bool function_contains(const Function *function, uint64_t offset);

typedef struct {
    uint32_t matches;
    uint32_t distance; /* of the nearest name, if there is one */
    char *nearest;
} PatternResult;

typedef struct {
    GPtrArray *functions; /* cut off at one more than TRACE_MAX_FUNCTIONS */
    GArray *results;      /* one for each pattern */
    bool is_stripped_program;
    bool uses_ptrace; /* as debuggers do, and LeakSanitizer on its own process */
} Plan;

void plan_free(Plan *plan);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Plan, plan_free)

/* It belongs to one thread at a time. */
typedef struct Planner Planner;

Planner *planner_new(void);
void planner_free(Planner *planner);

/* Patterns that `are_names` are whole linkage names, which is quick for a file of any size. */
Plan *planner_plan(Planner *planner, const Binary *binary, const char *const *patterns,
                   bool are_names, GError **error);

/* As worker_rest(). */
void planner_rest(Planner *planner);
