/* A runtime is an interpreter or a virtual machine whose frames are put among the native ones.
 *
 * To add one, called NAME:
 *  1. In runtimes/NAME/walker.h, write NAME_walk_step() against walk.h, and include that file in
 *     walkers.h. It takes every offset from walk->process.data, so one walker serves all versions.
 *  2. In runtimes/NAME/, define `const Runtime NAME_runtime`, and list its files in meson.build.
 *  3. Add a row to list.h.
 *  4. Test the walker in tests/runtimes/, over planted memory (planted_memory.h).
 *  5. Plant a 75/25 split in tests/programs/, and judge it with tests/e2e/script_support.py.
 *  6. Add its versions to tests/matrix/, and a section to docs/runtimes.md.
 *
 * A process has one runtime: the first to be found in it. */
#pragma once

#include "base/cursor.h"
#include "model/script.h"
#include "runtimes/inspected.h"
#include "runtimes/list.h"
#include "runtimes/walk.h"

/* What a worker learnt from a binary. As untrusted as the file, but for its texts' NULs. */
typedef struct {
    char version[48];   /* for people: "Python 3.11" */
    char refusal[200];  /* if it cannot be walked, why: a phrase that follows "because" */
    uint64_t data[256]; /* the runtime's own */
} RuntimeFacts;

/* The runtime in one process. */
typedef struct {
    const RuntimeFacts *facts;
    uint64_t load_bias;    /* a link-time address plus this is where it lies */
    ScriptProcess process; /* what the walker is given */
} RuntimeInstance;

typedef struct {
    uint64_t address; /* inside its current instruction */
    uint64_t stack_pointer;
    bool is_generated; /* its code is in no file */
} NativeFrame;

/* One thread's two stacks, both innermost first. */
typedef struct {
    const NativeFrame *natives;
    size_t native_count;
    bool are_natives_whole;
    const ScriptFrame *frames;
    size_t frame_count;
    ScriptEnd end;
} ScriptStacks;

/* Takes a frame's names, which it copies: one, or several with inlined functions first. */
typedef struct ScriptNamer ScriptNamer;
struct ScriptNamer {
    void (*add)(ScriptNamer *namer, const FrameName *name);
    /* What read_function gives for another object, such as an inlined function, through the same
     * cache. An empty cursor if that fails. */
    Cursor (*find)(ScriptNamer *namer, const ScriptFrame *other);
};

typedef struct {
    const char *name; /* as --no-runtime takes it */
    Language language;
    /* Globs for the base names of files that hold little but this runtime. They are inspected as
     * soon as they are mapped; any other file is when its code is first seen to run. */
    const char *const *files;
    /* Globs for its functions in other files. Reports can hide these and all those of `files`. */
    const char *const *functions;

    /* Per binary, in a worker. False if the runtime is not in it. `facts` starts as zeroes. */
    bool (*inspect)(const Inspected *binary, RuntimeFacts *facts);

    /* Per process: fills in instance->process.data. The process may have only just mapped the
     * binary, so what its memory will hold is for the walker to read. */
    void (*attach)(RuntimeInstance *instance);

    /* Per function, that is per object, fingerprint and kind: all that naming its frames takes.
     * NULL if it cannot be read, or is no longer the one with that fingerprint. */
    GBytes *(*read_function)(const RuntimeInstance *instance, ScriptMemory *memory,
                             const ScriptFrame *frame);

    /* Per position and kind in a function. A frame that gets no name is left out. */
    void (*name_frame)(const RuntimeInstance *instance, ScriptMemory *memory, Cursor function,
                       const ScriptFrame *frame, ScriptNamer *namer);

    /* Optional, where anchors do not tell; it then stands in for runtime_place_by_anchors().
     * A frame is put just inside its host, so one more puts it just outside. */
    void (*place)(const RuntimeInstance *instance, const ScriptStacks *stacks, uint32_t *hosts);

    /* Optional. True if the native frames show that a script is running, so that a walker that
     * never finds one is known to have the wrong offsets. */
    bool (*is_running)(const RuntimeInstance *instance, const ScriptStacks *stacks);
} Runtime;

extern const Runtime *const runtimes[RUNTIME_COUNT];

/* Sets the bit of each runtime in these lists of names with commas, which may be NULL. */
bool runtime_parse_names(char *const *lists, uint32_t *mask, GError **error);

/* By the runtime's `files` and `functions`. The function may be NULL. */
bool runtime_owns_code(RuntimeId id, const char *path, const char *function);

/* The same for any runtime of a language; with LANGUAGE_COUNT, of any language. */
bool runtimes_own_code(Language language, const char *path, const char *function);

/* RUNTIME_COUNT if the path matches no runtime's `files`. */
RuntimeId runtime_of_file(const char *path);

/* Sets hosts[i] to the index of the native frame that runs script frame i, which never falls as i
 * rises. It is native_count for one that lies beyond where the native stack was cut. */
void runtime_place_by_anchors(const ScriptStacks *stacks, uint32_t *hosts);

/* How many frames to keep of a walk that ended as SCRIPT_CYCLIC, which then counts as broken: those
 * before the first function that comes again. */
size_t runtime_cut_cycle(const ScriptFrame *frames, size_t count);

/* Runs the instance's walker in the host, and appends its ScriptFrames to `frames`. The caller sets
 * walk->memory and what is given of the thread, and zeroes the rest. */
ScriptEnd runtime_walk(const ScriptProcess *process, ScriptWalk *walk, GArray *frames);
