/* Finds the file behind a mapping and holds it open, so that it can still be read once it is
 * deleted or replaced, or its container is gone. A file is opened once, for all processes. */
#pragma once

#include "capture/procfs.h"
#include "model/binary.h"

typedef struct Binaries Binaries;

Binaries *binaries_new(void);
void binaries_free(Binaries *binaries);

/* Whose mapping it is. */
typedef struct {
    int32_t tid;
    int64_t mapped_ns; /* 0 if the mapping is known to be there now */
    Root **root;       /* the process's root directory, which is brought up to date if needed */
} MappingOwner;

/* A new reference, or NULL where the code is generated rather than part of an ELF file. */
Binary *binaries_find(Binaries *binaries, const MappingOwner *owner, const MappedRegion *region);

/* Lets go of the files that are not in `mapped`, a set of Binary, and have not been asked for since
 * the last call. */
void binaries_tidy(Binaries *binaries, GHashTable *mapped);

/* Replaces *root with the task's present root directory, unless the task is gone. */
void binaries_update_root(int32_t tid, Root **root);
