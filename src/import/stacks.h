/* The frames and tasks of imported stacks, which come with names and no addresses. */
#pragma once

#include "model/sink.h"
#include "store/writer.h"

typedef struct ImportedStacks ImportedStacks;

/* With a writer, whose sink this is, it commits as it goes. */
ImportedStacks *imported_stacks_new(Sink *sink, StoreWriter *writer);
void imported_stacks_free(ImportedStacks *stacks);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(ImportedStacks, imported_stacks_free)

/* A new frame, with copies of its names, innermost first. A lone name that ends in "_[k]", and any
 * in a binary such as "[kernel.kallsyms]", is the kernel's. `binary` may be NULL. */
Frame imported_frame_new(ImportedStacks *stacks, const char *binary, const FrameName *names,
                         size_t count);

/* The one frame of that function in that binary. Functions that are inlined into it come first,
 * innermost first, each on a line. Without a binary, "NAME (FILE.py)" and its kin are script
 * frames. */
Frame imported_frame(ImportedStacks *stacks, const char *binary, const char *function,
                     size_t length);

/* The id of that thread. A PID or TID of 0 is unknown. */
uint32_t imported_thread(ImportedStacks *stacks, const char *process, int32_t pid,
                         const char *thread, int32_t tid);

/* False if the sums of all samples would overflow. */
bool imported_sample(ImportedStacks *stacks, const Sample *sample);

/* Seals the writer, names the new frames and commits. */
bool imported_stacks_commit(ImportedStacks *stacks, int64_t end_ns, GError **error);
