#include "agent/usage.h"

#include <sys/resource.h>
#include <unistd.h>

#include "base/clock.h"
#include "capture/procfs.h"
#include "elf/worker.h"

/* The fields of statm are, in pages: all, resident, and resident from files. */
static int64_t resident_bytes(int32_t pid, bool counts_files)
{
    g_autofree char *path = g_strdup_printf("/proc/%d/statm", pid);
    g_autofree char *text = NULL;
    if (!g_file_get_contents(path, &text, NULL, NULL))
        return 0;
    char *rest = text + strcspn(text, " ");
    int64_t pages = g_ascii_strtoll(rest, &rest, 10);
    return (pages - (counts_files ? 0 : g_ascii_strtoll(rest, NULL, 10))) * getpagesize();
}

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
        .resident_bytes = resident_bytes(getpid(), true),
        .descriptor_count = count_descriptors(),
    };
    g_autoptr(GArray) workers = worker_list_processes();
    for (guint i = 0; i < workers->len; i++) {
        int32_t pid = g_array_index(workers, int32_t, i);
        int64_t cpu_ns = procfs_cpu_ns(pid);
        usage.cpu_ns += MAX(cpu_ns, 0);
        usage.resident_bytes += resident_bytes(pid, false);
    }
    return usage;
}
