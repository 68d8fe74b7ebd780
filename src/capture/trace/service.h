/* The worker that finds a file's matching functions, and where to probe them.
 *
 * A request is u8 are_names, the file's path and then the patterns; its descriptors are the file
 * and any debug file. The reply is u8 is_stripped_program, u8 uses_ptrace; then for each function
 * u8 1, its name, why it cannot be probed or "", u8 FunctionTraits, u32 count and that many Sites,
 * u32 count and that many Pieces; then u8 0; then for each pattern u32 matches, u32 distance and
 * the nearest name. */
#pragma once

#include <stdint.h>

#define TRACE_SERVICE "trace"
#define TRACE_MAX_FUNCTIONS 256
#define TRACE_MAX_SITES 128 /* of one function */

typedef enum {
    SITE_ENTRY = 1 << 0,
    SITE_RETURN = 1 << 1,
    /* A tail call to code that has no probes, unless the function is then seen to return. */
    SITE_LEAVES = 1 << 2,
    /* Follows a call of a function that may leave so: such calls are seen to end here. */
    SITE_LANDING = 1 << 3,
} SiteRoles;

/* An instruction to probe. A function's first site is its entry. */
typedef struct {
    uint64_t offset; /* in the file */
    uint64_t roles;
} Site;

/* File offsets of code that runs in a function's frame: its own, its cold part, its tail calls. */
typedef struct {
    uint64_t start;
    uint64_t end;
} Piece;

typedef enum {
    FUNCTION_LOOPS_TO_ENTRY = 1 << 0, /* so passing the entry need not be a new call */
    FUNCTION_CALLS_HOOKS = 1 << 1,    /* it was compiled with -finstrument-functions */
} FunctionTraits;

int trace_service_run(void);
