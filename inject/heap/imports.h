/* Sends the loaded files' calls of an allocator's own functions, such as mallocx, to the shim.
 *
 * The shim cannot export those names as it does malloc: programs look for them to tell which
 * allocator they have, and a plug-in may bring one that only it can see. */
#pragma once

#include <stddef.h>

#pragma GCC visibility push(hidden)

typedef struct {
    const char *name;
    void *replacement;
} Import;

/* For a constructor; files that are loaded later keep their calls. */
void imports_replace(const Import *imports, size_t count);

#pragma GCC visibility pop
