#include "capture/trace/loader.h"

#include <elf.h>
#include <glib.h>
#include <sys/mman.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "base/cursor.h"

#define SYSTEM_CALL_STOP (SIGTRAP | 0x80)
#define MAX_LOADER_BYTES (1 << 20)

bool loader_watch(int32_t pid)
{
    return ptrace(PTRACE_SEIZE, pid, 0, (long)(PTRACE_O_TRACEEXEC | PTRACE_O_TRACESYSGOOD)) == 0;
}

/* 0 for a static program. */
static uint64_t find_loader(int32_t pid)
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
static bool has_mapped_all(int32_t pid, uint64_t loader)
{
    struct __ptrace_syscall_info call;
    return ptrace(PTRACE_GET_SYSCALL_INFO, pid, sizeof call, &call) < 0 ||
           (call.op == PTRACE_SYSCALL_INFO_ENTRY &&
            (call.instruction_pointer - loader > MAX_LOADER_BYTES ||
             (call.entry.nr == SYS_mprotect && call.entry.args[2] == PROT_READ)));
}

bool loader_wait(int32_t pid)
{
    for (uint64_t loader = 0;;) {
        siginfo_t stop = {0};
        if (waitid(P_PID, pid, &stop, WEXITED | WSTOPPED | WNOWAIT) < 0 ||
            stop.si_code != CLD_TRAPPED)
            return false;
        int event = stop.si_status >> 8, number = stop.si_status & 0xff;
        if (event == PTRACE_EVENT_EXEC)
            loader = find_loader(pid);
        if ((event == PTRACE_EVENT_EXEC && !loader) ||
            (number == SYSTEM_CALL_STOP && has_mapped_all(pid, loader)))
            return true;
        ptrace(PTRACE_SYSCALL, pid, 0, (long)(event || number == SYSTEM_CALL_STOP ? 0 : number));
    }
}

void loader_release(int32_t pid)
{
    ptrace(PTRACE_DETACH, pid, 0, 0);
}
