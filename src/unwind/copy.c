#include "unwind/copy.h"

#include <string.h>

#include "unwind/machine.h"

typedef struct {
    const StackCopy *copy;
    bool has_left_copy;
} UnwindMemory;

static bool unwind_read(UnwindMemory *memory, uint64_t address, uint64_t *word)
{
    const StackCopy *copy = memory->copy;
    if (address - copy->address >= copy->size && copy->other)
        copy = copy->other;
    uint64_t position = address - copy->address;
    if (address % 8 != 0)
        return false;
    if (position >= copy->size || copy->size - position < sizeof *word) {
        memory->has_left_copy = true;
        return false;
    }
    uint64_t piece = position / STACK_COPY_PIECE_BYTES;
    if (piece < 64 && copy->holes >> piece & 1)
        return false;
    memcpy(word, copy->bytes + position, sizeof *word);
    return true;
}

bool stack_copy_read(const StackCopy *copy, uint64_t address, uint64_t *word)
{
    return unwind_read(&(UnwindMemory){copy, false}, address, word);
}

#include "unwind/step.h"

bool stack_copy_step(const StackCopy *copy, const UnwindRule *rule, UnwindState *state,
                     StackEnd *end)
{
    UnwindMemory memory = {copy, false};
    int result = unwind_step(state, rule, &memory, machine_address_mask());
    if (result == UNWIND_CONTINUE)
        return true;
    *end = memory.has_left_copy ? STACK_COPY_ENDED : (StackEnd)result;
    return false;
}
