/* A stand-in for a target's memory, in which a test plants a runtime's structs. */
#pragma once

#include "runtimes/runtime.h"

#define PLANTED_BASE 0x10000000
#define PLANTED_BYTES (1 << 20)

typedef struct {
    ScriptMemory memory;
    size_t used_bytes;
    uint8_t bytes[PLANTED_BYTES];
} PlantedMemory;

PlantedMemory *planted_memory_new(void); /* for g_free() */

/* The address of that many new zeroes, aligned to 16. */
uint64_t planted_allocate(PlantedMemory *memory, size_t size);

void planted_write(PlantedMemory *memory, uint64_t address, const void *bytes, size_t size);
#define planted_put(memory, address, type, value)                                                  \
    planted_write(memory, address, &(type){value}, sizeof(type))

/* Walks from what `given` says of the thread, and appends "function:file:line" to `names` for each
 * frame, innermost first, with a space after each. */
ScriptEnd planted_walk(PlantedMemory *memory, const RuntimeInstance *instance,
                       const ScriptWalk *given, GString *names);

/* The walk ends so and, unless `names` is NULL, has those. */
void planted_assert_walk(PlantedMemory *memory, const RuntimeInstance *instance,
                         const ScriptWalk *given, ScriptEnd end, const char *names);

/* Walks many copies of the memory, each with some of its words in use changed at random. */
void planted_walk_damaged(const PlantedMemory *memory, const RuntimeInstance *instance,
                          const ScriptWalk *given);
