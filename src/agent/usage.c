#include "agent/usage.h"

#include <sys/resource.h>

#include "base/clock.h"
#include "base/resident.h"
#include "capture/procfs.h"
#include "elf/worker.h"

static int64_t count_descriptors(void)
{
    g_autoptr(GDir) folder = g_dir_open("/proc/self/fd", 0, NULL);
    int64_t count = 0;
    while (folder && g_dir_read_name(folder))
        count++;
    return MAX(count - 1, 0); /* less the folder's own */
}

Usage usage_read(void)
{
    struct rusage ended;
    getrusage(RUSAGE_CHILDREN, &ended);
    Usage usage = {
        .cpu_ns = clock_read_ns(CLOCK_PROCESS_CPUTIME_ID) +
                  (ended.ru_utime.tv_sec + ended.ru_stime.tv_sec) * NS_PER_S +
                  (ended.ru_utime.tv_usec + ended.ru_stime.tv_usec) * NS_PER_US,
        .resident_bytes = resident_read(0).all_bytes,
        .descriptor_count = count_descriptors(),
    };
    g_autoptr(GArray) workers = worker_list_processes();
    for (guint i = 0; i < workers->len; i++) {
        int32_t pid = g_array_index(workers, int32_t, i);
        int64_t cpu_ns = procfs_cpu_ns(pid);
        usage.cpu_ns += MAX(cpu_ns, 0);
        usage.resident_bytes += resident_read(pid).private_bytes;
    }
    return usage;
}
