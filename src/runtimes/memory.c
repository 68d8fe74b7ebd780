#include "runtimes/memory.h"

#include <errno.h>
#include <glib.h>
#include <string.h>
#include <sys/uio.h>

#include "base/clock.h"

#define BLOCK_BYTES 2048 /* within a page, so it is readable if any of it is */
#define BLOCK_COUNT 61
#define BLOCK_LIFE_NS (2 * NS_PER_MS)

struct MemoryBlocks {
    struct {
        uint64_t address;
        int64_t read_ns;
        int32_t tid;
    } keys[BLOCK_COUNT];
    uint8_t bytes[BLOCK_COUNT][BLOCK_BYTES];
};

MemoryBlocks *memory_blocks_new(void)
{
    return g_new0(MemoryBlocks, 1);
}

static bool read_directly(ProcessMemory *process, uint64_t address, void *bytes, size_t size)
{
    struct iovec local = {bytes, size}, remote = {GSIZE_TO_POINTER(address), size};
    ssize_t copied = process_vm_readv(process->tid, &local, 1, &remote, 1, 0);
    process->was_refused |= copied < 0 && errno == EPERM;
    return copied == (ssize_t)size;
}

static const uint8_t *find_block(ProcessMemory *process, uint64_t address)
{
    size_t index = address / BLOCK_BYTES % BLOCK_COUNT;
    __auto_type key = &process->blocks->keys[index];
    uint8_t *bytes = process->blocks->bytes[index];
    int64_t now_ns = clock_now_ns();
    if (key->address != address || key->tid != process->tid ||
        now_ns - key->read_ns > BLOCK_LIFE_NS) {
        key->address = address;
        key->read_ns = now_ns;
        key->tid = read_directly(process, address, bytes, BLOCK_BYTES) ? process->tid : 0;
    }
    return key->tid ? bytes : NULL;
}

static bool read_by_blocks(ProcessMemory *process, uint64_t address, uint8_t *bytes, size_t size)
{
    while (size) {
        size_t skipped = address % BLOCK_BYTES, part = MIN(size, BLOCK_BYTES - skipped);
        const uint8_t *block = find_block(process, address - skipped);
        if (!block)
            return false;
        memcpy(bytes, block + skipped, part);
        bytes += part, address += part, size -= part;
    }
    return true;
}

static const ScriptExcerpt *find_excerpt(ProcessMemory *process, uint64_t address)
{
    for (size_t i = 0; i < process->excerpt_count; i++) {
        size_t index = (process->next_excerpt + i) % process->excerpt_count;
        if (address - process->excerpts[index].address < SCRIPT_EXCERPT_BYTES) {
            process->next_excerpt = index;
            return &process->excerpts[index];
        }
    }
    return NULL;
}

static bool read_process(ScriptMemory *memory, uint64_t address, void *bytes, size_t size)
{
    ProcessMemory *process = (ProcessMemory *)memory;
    for (const ScriptExcerpt *excerpt; size && (excerpt = find_excerpt(process, address));) {
        size_t skipped = address - excerpt->address;
        size_t part = MIN(size, SCRIPT_EXCERPT_BYTES - skipped);
        memcpy(bytes, excerpt->bytes + skipped, part);
        bytes = (uint8_t *)bytes + part, address += part, size -= part;
    }
    if (size == 0)
        return true;
    return process->blocks && size < BLOCK_BYTES ? read_by_blocks(process, address, bytes, size)
                                                 : read_directly(process, address, bytes, size);
}

ProcessMemory process_memory(int32_t tid, const ScriptExcerpt *excerpts, size_t excerpt_count)
{
    return (ProcessMemory){{.read = read_process}, tid, excerpts, excerpt_count, 0, false, NULL};
}
