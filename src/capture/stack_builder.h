/* Puts a stack together in the host, for both back ends: kernel frames, then any frames that a BPF
 * program found, then the rest from a copy of the stack. It belongs to the sequencer's thread. */
#pragma once

#include "capture/java/jvms.h"
#include "capture/task_process.h"
#include "runtimes/runtime.h"
#include "unwind/copy.h"
#include "unwind/tables.h"

#define STACK_MAX_KERNEL_FRAMES 127

typedef struct StackBuilder StackBuilder;

StackBuilder *stack_builder_new(Sink *warnings);
void stack_builder_free(StackBuilder *builder);

/* Has stack_builder_unwind() pass through their generated code. It borrows them. */
void stack_builder_use_jvms(StackBuilder *builder, Jvms *jvms);

/* As unwind_tables_tidy(). */
void stack_builder_tidy(StackBuilder *builder);

UnwindTables *stack_builder_tables(StackBuilder *builder);

/* Starts a stack with the kernel's addresses, of which the first is the interrupted instruction's
 * and the others are return addresses. */
void stack_builder_begin(StackBuilder *builder, const TaskProcess *process, int64_t time_ns,
                         const uint64_t *kernel_addresses, size_t count);

/* Adds the frame at an address inside an instruction, and returns its mapping. An address in no
 * mapping gives NULL, and a frame only if it is the first: any other may be no address at all. */
const Mapping *stack_builder_add(StackBuilder *builder, uint64_t address);

/* The same with the frame's stack pointer, by which script frames find their place. */
const Mapping *stack_builder_add_at(StackBuilder *builder, uint64_t address,
                                    uint64_t stack_pointer);

/* Hears of each frame that stack_builder_unwind() adds, but for those of a JVM's generated code,
 * which the kernel must go on handing over. */
typedef void (*FrameVisitor)(void *data, const Mapping *mapping, const Frame *frame);

/* Adds the frame of `state` and its callers. `visit` may be NULL. */
StackEnd stack_builder_unwind(StackBuilder *builder, UnwindState state, const StackCopy *copy,
                              FrameVisitor visit, void *data);

/* The result is valid until the next stack begins. */
Stack stack_builder_end(const StackBuilder *builder, StackEnd end);

/* Where the last `count` frames of that stack are, which are those of user space. */
const NativeFrame *stack_builder_natives(const StackBuilder *builder, size_t *count);
