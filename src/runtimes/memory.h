/* A target's memory, as the host reads it. The target controls every byte. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "wire/script.h"

/* Tests embed one as the first member of their own. */
typedef struct ScriptMemory ScriptMemory;
struct ScriptMemory {
    bool (*read)(ScriptMemory *memory, uint64_t address, void *bytes, size_t size);
    /* Where the target finds its files, for a runtime that keeps no names. */
    int root_fd;
    const char *folder; /* its working one; NULL if there are no files to be had */
};

/* All of it, or false. */
static inline bool script_memory_read(ScriptMemory *memory, uint64_t address, void *bytes,
                                      size_t size)
{
    return memory->read(memory, address, bytes, size);
}

/* 0 if it cannot be read. */
static inline uint64_t script_memory_word(ScriptMemory *memory, uint64_t address)
{
    uint64_t word;
    return script_memory_read(memory, address, &word, sizeof word) ? word : 0;
}

/* Keeps what was read of a process in the last two milliseconds, in whole blocks. A system call
 * costs more than copying a block, and the fields of one object are read one by one. */
typedef struct MemoryBlocks MemoryBlocks;
MemoryBlocks *memory_blocks_new(void); /* g_free() frees it */

/* The excerpts that came with a stack and, for what they lack, the process as it is now. */
typedef struct {
    ScriptMemory memory;
    int32_t tid;
    const ScriptExcerpt *excerpts;
    size_t excerpt_count;
    size_t next_excerpt;  /* where a search starts, since they are read much as they were kept */
    bool was_refused;     /* the kernel would not let us read the process */
    MemoryBlocks *blocks; /* borrowed, and may be shared with other processes; or NULL */
} ProcessMemory;

ProcessMemory process_memory(int32_t tid, const ScriptExcerpt *excerpts, size_t excerpt_count);
