/* A binary is something that holds code. Binaries are immutable and reference-counted, and may be
 * shared between threads. */
#pragma once

#include <glib.h>
#include <stdint.h>

/* The values are stored in recordings. */
typedef enum {
    BINARY_ELF = 0,     /* a mapped file or the vDSO; frames hold file offsets */
    BINARY_KERNEL = 1,  /* the kernel and its modules; frames hold addresses */
    BINARY_JIT = 2,     /* one process's anonymous executable memory; frames hold addresses */
    BINARY_UNKNOWN = 3, /* code in no known mapping; frames hold addresses */
    BINARY_SCRIPT = 4,  /* a language's functions; frames hold numbers that model/script.h gives */
} BinaryKind;

typedef struct ScriptNames ScriptNames;

/* A target's root directory, held open so that it outlives the target. */
typedef struct {
    int fd;
} Root;

Root *root_new(int fd); /* takes the descriptor */
Root *root_ref(Root *root);
void root_unref(Root *root);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Root, root_unref)

typedef struct {
    uint32_t id; /* from 1, never reused within a run */
    BinaryKind kind;
    /* ELF: the path inside `root`, or "[vdso]". JIT: where its perf map would be inside `root`,
     * "/tmp/perf-PID.map". Otherwise "[kernel]", "[unknown]" or such as "[python]". */
    char *path;
    int fd;             /* ELF: the file that was mapped, or -1 if it could not be opened */
    Root *root;         /* may be NULL */
    ScriptNames *names; /* of a BINARY_SCRIPT; they only grow */
} Binary;

/* Takes `fd`, and a reference to `root`. */
Binary *binary_new(BinaryKind kind, const char *path, int fd, Root *root);
Binary *binary_ref(Binary *binary);
void binary_unref(Binary *binary);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Binary, binary_unref)
