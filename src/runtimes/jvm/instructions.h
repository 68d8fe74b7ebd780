/* Reads the machine code of a blob, which has no unwind information. */
#pragma once

#include "runtimes/jvm/blob.h"
#include "unwind/arch.h"
#include "unwind/copy.h"
#include "unwind/instruction.h"

#define CODE_WINDOW_BYTES 256
#define MAX_STEPS_AHEAD 96

/* Starts with only the first two set. */
typedef struct {
    const Hotspot *hotspot;
    const Blob *blob;
    uint64_t address;
    size_t size;
    uint8_t bytes[CODE_WINDOW_BYTES];
} CodeWindow;

/* False outside the blob, and where its memory cannot be read. */
bool code_window_decode(CodeWindow *window, uint64_t address, Instruction *instruction);

/* Whether a call, of the kinds that a JVM and its libraries use, may end at that address. */
bool code_follows_call(const Hotspot *hotspot, uint64_t address);

typedef enum {
    AHEAD_STAYS, /* it calls, or leaves the stack alone for long, or cannot be read */
    AHEAD_RETURNS,
    AHEAD_LEAVES, /* it jumps to another blob */
    AHEAD_JUMPS,  /* to where a register says */
} AheadEnd;

/* A thread as it will be some instructions later, if it takes no branch. Any path will do, since
 * all keep the frame in order. This passes a prologue or an epilogue, whatever its form. */
typedef struct {
    AheadEnd end;
    UnwindState state;
    uint64_t highest_stack_pointer;
    const StackCopy *copy;
    size_t store_count;
    struct {
        uint64_t address;
        uint64_t value;
    } stores[2 * MAX_STEPS_AHEAD];
} Ahead;

void ahead_run(Ahead *ahead, CodeWindow *window, const UnwindState *state, const StackCopy *copy);

/* A word of the stack as it will then be. */
bool ahead_read(const Ahead *ahead, uint64_t address, uint64_t *word);
