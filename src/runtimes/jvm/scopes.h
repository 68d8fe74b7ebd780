/* Says which methods an nmethod's instruction belongs to: its own, and those inlined there. */
#pragma once

#include "runtimes/jvm/blob.h"

#define MAX_SCOPES 128

typedef struct {
    uint64_t method;
    int32_t bytecode_index; /* negative where unknown */
} Scope;

/* Outermost first, and never empty. */
typedef struct {
    Scope scopes[MAX_SCOPES];
    size_t count;
} ScopeChain;

/* `pc` is a return address, or else the next instruction of a thread that was interrupted. The
 * result is true for a return address that has a place of its own, as that of any call to Java code
 * does. Elsewhere an inlined method that is in doubt is left out, so its caller gets its time. */
bool scopes_find(const Hotspot *hotspot, const Blob *blob, uint64_t pc, bool is_return,
                 ScopeChain *chain);
