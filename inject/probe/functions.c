#include "probe/functions.h"

#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

uint64_t *function_slots;
static uint32_t slots_used;
static uint32_t unloads;

static uint64_t parse_number(const char **text, unsigned base)
{
    uint64_t number = 0;
    for (; (**text >= '0' && **text <= '9') || (**text >= 'a' && **text <= 'f'); ++*text)
        number = number * base + (**text <= '9' ? **text - '0' : **text - 'a' + 10);
    *text += strspn(*text, "- ");
    return number;
}

static void skip_field(const char **text)
{
    *text += strcspn(*text, " ");
    *text += strspn(*text, " ");
}

/* Parses "START-END PERMISSIONS OFFSET DEVICE INODE PATH", which is in `module->path`. */
static void parse_mapping(Module *module)
{
    const char *text = module->path;
    module->start = parse_number(&text, 16);
    module->end = parse_number(&text, 16);
    skip_field(&text);
    module->file_offset = parse_number(&text, 16);
    skip_field(&text);
    module->inode = parse_number(&text, 10);
    memmove(module->path, text, strlen(text) + 1);
}

static bool holds(const Module *module, uintptr_t address)
{
    return address >= module->start && address < module->end;
}

/* The loader knows this too, but asking it takes a lock. The calls are raw because libc's are
 * cancellation points. */
static void read_module(Module *module, uintptr_t address)
{
    int fd = syscall(SYS_openat, AT_FDCWD, "/proc/thread-self/maps", O_RDONLY | O_CLOEXEC);
    char buffer[512];
    size_t length = 0;
    ssize_t size;
    while (!holds(module, address) && (size = syscall(SYS_read, fd, buffer, sizeof buffer)) > 0) {
        for (ssize_t i = 0; i < size && !holds(module, address); i++) {
            if (buffer[i] == '\n') {
                module->path[length] = 0;
                length = 0;
                parse_mapping(module);
            } else if (length < PROBE_PATH_LIMIT) {
                module->path[length++] = buffer[i];
            }
        }
    }
    syscall(SYS_close, fd);
    if (!holds(module, address))
        *module = (Module){.start = address, .end = address + 1, .file_offset = address};
}

static const Module *find_module(ThreadState *state, uintptr_t address)
{
    uint32_t unloads_now = shared_load(unloads);
    for (Module *module = state->modules; module < state->modules + MODULES; module++) {
        if (state->unloads != unloads_now)
            module->end = 0;
        else if (holds(module, address))
            return module;
    }
    state->unloads = unloads_now;
    Module *module = &state->modules[state->next_module++ % MODULES];
    int saved_errno = errno;
    read_module(module, address);
    errno = saved_errno;
    return module;
}

static uint64_t *get_slots(void)
{
    uint64_t *known = shared_acquire(function_slots);
    uint64_t *slots = known ? NULL : channel_allocate(FUNCTION_SLOTS * sizeof *slots);
    if (!slots || __atomic_compare_exchange_n(&function_slots, &known, slots, false,
                                              __ATOMIC_ACQ_REL, __ATOMIC_ACQUIRE))
        return slots ? slots : known;
    munmap(slots, FUNCTION_SLOTS * sizeof *slots);
    return known;
}

uint32_t functions_describe(ThreadState *state, uintptr_t address)
{
    const Module *module = find_module(state, address);
    uint32_t probe = catalog_describe_function(module->path, module->inode,
                                               address - module->start + module->file_offset);
    uint64_t *slots = get_slots();
    /* At least half of the slots stay empty, so that every search ends. */
    if (!probe || !slots || shared_load(slots_used) >= FUNCTION_SLOTS / 2)
        return probe;
    for (uintptr_t position = address / 16;; position++) {
        uint64_t slot = 0;
        if (__atomic_compare_exchange_n(&slots[position % FUNCTION_SLOTS], &slot,
                                        functions_key(address) | probe, false, __ATOMIC_RELEASE,
                                        __ATOMIC_RELAXED)) {
            __atomic_add_fetch(&slots_used, 1, __ATOMIC_RELAXED);
            return probe;
        }
    }
}

/* The next library may be loaded at this one's addresses, and must not get its functions' names.
 * This takes libc's place in exactly the programs where the hooks do. */
__attribute__((visibility("default"))) int dlclose(void *handle)
{
    int (*next_dlclose)(void *) = (int (*)(void *))dlsym(RTLD_NEXT, "dlclose");
    int result = next_dlclose(handle);
    uint64_t *slots = shared_acquire(function_slots);
    if (!slots)
        return result;
    __atomic_add_fetch(&unloads, 1, __ATOMIC_RELAXED);
    shared_store(slots_used, 0);
    for (size_t i = 0; i < FUNCTION_SLOTS; i++) {
        if (shared_load(slots[i]))
            shared_store(slots[i], 0);
    }
    return result;
}
