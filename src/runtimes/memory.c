#include "runtimes/memory.h"

#include <errno.h>
#include <glib.h>
#include <sys/uio.h>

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
    struct iovec local = {bytes, size}, remote = {GSIZE_TO_POINTER(address), size};
    ssize_t copied = process_vm_readv(process->tid, &local, 1, &remote, 1, 0);
    process->was_refused |= copied < 0 && errno == EPERM;
    return copied == (ssize_t)size;
}

ProcessMemory process_memory(int32_t tid, const ScriptExcerpt *excerpts, size_t excerpt_count)
{
    return (ProcessMemory){{.read = read_process}, tid, excerpts, excerpt_count, 0, false};
}
