#include "capture/trace/loader.h"

#include <elf.h>
#include <glib.h>
#include <sys/mman.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>

#include "base/cursor.h"

#define MAX_LOADER_BYTES (1 << 20)

uint64_t loader_find(int32_t pid)
{
    g_autofree char *path = g_strdup_printf("/proc/%d/auxv", pid);
    g_autofree char *bytes = NULL;
    gsize size = 0;
    g_file_get_contents(path, &bytes, &size, NULL);
    for (Cursor vector = cursor_over(bytes, size); !vector.failed;) {
        uint64_t type = cursor_u64(&vector), value = cursor_u64(&vector);
        if (type == AT_BASE)
            return value;
    }
    return 0;
}

/* A loader maps all libraries, then relocates each and makes its tables read-only, and only then
 * runs constructors. A call from other code shows that this moment was missed. */
bool loader_has_mapped_all(int32_t pid, uint64_t loader)
{
    struct __ptrace_syscall_info call;
    return ptrace(PTRACE_GET_SYSCALL_INFO, pid, sizeof call, &call) < 0 ||
           (call.op == PTRACE_SYSCALL_INFO_ENTRY &&
            (call.instruction_pointer - loader > MAX_LOADER_BYTES ||
             (call.entry.nr == SYS_mprotect && call.entry.args[2] == PROT_READ)));
}
