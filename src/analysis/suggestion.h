/* Chooses, from a CPU profile, the few functions that are worth timing exactly. Each sample is
 * charged to the innermost function in its stack that can be traced. */
#pragma once

#include "store/profile.h"

/* Why a frame cannot be traced. */
typedef enum {
    UNTRACEABLE_KERNEL,
    UNTRACEABLE_INLINED,
    UNTRACEABLE_UNNAMED,
    UNTRACEABLE_GENERATED, /* scripts, JIT code, the vDSO and PLT stubs */
    UNTRACEABLE_GO,
    UNTRACEABLE_ENTRY, /* where a thread starts, which never returns */
    UNTRACEABLE_COUNT,
} Untraceable;

typedef struct {
    const char *function; /* borrowed from the recording, in any bytes, as is `binary` */
    const char *binary;
    char *pattern; /* for --trace: it matches this name in this binary */
    int64_t samples;
} Candidate;

/* Every figure counts samples. Those by Untraceable go by the stack's innermost function. */
typedef struct {
    GArray *chosen; /* Candidate, by falling samples */
    int64_t chosen_samples;
    guint other_count; /* functions that can be traced, but were not needed or did not fit */
    int64_t other_samples;
    int64_t charged_to_caller[UNTRACEABLE_COUNT];
    int64_t left_out[UNTRACEABLE_COUNT]; /* nothing in the stack can be traced */
} Suggestion;

/* Chooses at most `limit` functions that hold `percent` of the samples or, if too few can be
 * charged for that, of those that can. */
Suggestion *suggestion_new(const Profile *profile, int percent, guint limit);
void suggestion_free(Suggestion *suggestion);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Suggestion, suggestion_free)
