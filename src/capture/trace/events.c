#include "capture/trace/events.h"

#include <fcntl.h>
#include <linux/bpf.h>
#include <linux/perf_event.h>
#include <pthread.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "base/clock.h"
#include "base/descriptor.h"
#include "capture/procfs.h"
#include "unwind/instruction.h"

#define RETURN_PROBE_CONFIG 1
#define MEASURED_ROUNDS 8
#define CALLS_PER_ROUND 32
#define CLOSING_THREADS 64

static int read_type(const char *pmu)
{
    g_autofree char *path = g_strdup_printf("/sys/bus/event_source/devices/%s/type", pmu);
    g_autofree char *text = NULL;
    return g_file_get_contents(path, &text, NULL, NULL) ? (int)g_ascii_strtoll(text, NULL, 10) : -1;
}

bool probe_events_exist(const char *pmu)
{
    return read_type(pmu) >= 0;
}

/* Never with `inherit`: the kernel would look for the path in the target's memory at each fork, and
 * fail the fork. */
static int open_event(const char *pmu, struct perf_event_attr attributes, int32_t tid,
                      int program_fd)
{
    attributes.size = sizeof attributes;
    attributes.type = read_type(pmu);
    g_auto(Descriptor) fd =
        (int)syscall(SYS_perf_event_open, &attributes, tid, -1, -1, PERF_FLAG_FD_CLOEXEC);
    return fd >= 0 && ioctl(fd, PERF_EVENT_IOC_SET_BPF, program_fd) == 0 ? descriptor_steal(&fd)
                                                                         : -1;
}

/* Debian 12's headers are older than this form of BPF_LINK_CREATE. */
static int open_link(const char *path, uint64_t offset, bool is_return, int32_t pid, int program_fd)
{
    struct {
        uint32_t program_fd, target_fd, attach_type, link_flags;
        uint64_t path, offsets, counter_offsets, cookies;
        uint32_t count, flags;
        int32_t pid, padding;
    } request = {.program_fd = program_fd,
                 .attach_type = UPROBE_LINK_ATTACH_TYPE,
                 .path = (uintptr_t)path,
                 .offsets = (uintptr_t)&offset,
                 .count = 1,
                 .flags = is_return ? RETURN_PROBE_CONFIG : 0,
                 .pid = pid};
    return (int)syscall(SYS_bpf, BPF_LINK_CREATE, &request, sizeof request);
}

/* From 6.6 to 6.9, a link ran for one thread of its process only. The fix also made a negative PID
 * invalid; before it, the complaint is that "/" is no file. */
static bool links_miss_threads(int program_fd)
{
    return open_link("/", 0, false, -1, program_fd) < 0 && errno != EINVAL;
}

int probe_event_open_user(int file_fd, uint64_t offset, bool is_return, int32_t tid, int program_fd)
{
    g_assert(tid > 0);
    g_autofree char *path = g_strdup_printf("/proc/self/fd/%d", file_fd);
    int link =
        links_miss_threads(program_fd) ? -1 : open_link(path, offset, is_return, tid, program_fd);
    if (link >= 0)
        return link;
    struct perf_event_attr attributes = {.config = is_return ? RETURN_PROBE_CONFIG : 0,
                                         .uprobe_path = (uintptr_t)path,
                                         .probe_offset = offset};
    return open_event("uprobe", attributes, tid, program_fd);
}

int probe_event_open_kernel(uint64_t address, bool is_return, int program_fd)
{
    struct perf_event_attr attributes = {.config = is_return ? RETURN_PROBE_CONFIG : 0,
                                         .kprobe_addr = address};
    return open_event("kprobe", attributes, getpid(), program_fd);
}

static int64_t time_call_ns(pid_t (*volatile function)(void))
{
    int64_t least_ns = INT64_MAX;
    for (int round = 0; round < MEASURED_ROUNDS; round++) {
        int64_t start_ns = clock_now_ns();
        for (int i = 0; i < CALLS_PER_ROUND; i++)
            function();
        int64_t duration_ns = clock_now_ns() - start_ns;
        least_ns = MIN(least_ns, duration_ns);
    }
    return least_ns / CALLS_PER_ROUND;
}

static void keep(GArray *fds, int fd)
{
    if (fd >= 0)
        g_array_append_val(fds, fd);
}

/* It saves a register, as most functions do first, which some kernels emulate at little cost. */
static pid_t specimen(void)
{
#ifdef __x86_64__
    __asm__ volatile("" ::: "rbx");
#else
    __asm__ volatile("" ::: "x19");
#endif
    return 0;
}

static void find_specimen(void *offset, const MappedRegion *region)
{
    if ((uintptr_t)specimen - region->start < region->end - region->start)
        *(uint64_t *)offset = (uintptr_t)specimen - region->start + region->offset;
}

int64_t probe_events_measure_user_ns(int program_fd, GArray *fds)
{
    Cursor code = cursor_over((const void *)specimen, 256);
    Instruction instruction = {0};
    while (instruction.control != CONTROL_RETURN && cursor_take(&code, instruction.size))
        instruction_decode(code, &instruction);
    uint64_t offset = 0;
    procfs_visit_code(getpid(), find_specimen, &offset);
    g_auto(Descriptor) self = open("/proc/self/exe", O_PATH | O_CLOEXEC);
    if (!offset || code.failed)
        return 0;
    keep(fds, probe_event_open_user(self, offset, false, getpid(), program_fd));
    keep(fds, probe_event_open_user(self, offset + code.position, false, getpid(), program_fd));
    return time_call_ns(specimen) / 2;
}

int64_t probe_events_measure_kernel_ns(uint64_t getppid_address, int program_fd, GArray *fds)
{
    int64_t bare_ns = time_call_ns(getppid);
    keep(fds, probe_event_open_kernel(getppid_address, false, program_fd));
    keep(fds, probe_event_open_kernel(getppid_address, true, program_fd));
    int64_t added_ns = time_call_ns(getppid) - bare_ns;
    return MAX(added_ns, 0) / 2;
}

static void close_all(const GArray *fds)
{
    for (guint i = 0; i < fds->len; i++)
        close(g_array_index(fds, int, i));
}

typedef struct {
    const GArray *fds;
    guint next; /* atomic */
} Closing;

static void *close_some(void *data)
{
    Closing *closing = data;
    for (guint i;
         (i = __atomic_fetch_add(&closing->next, 1, __ATOMIC_RELAXED)) < closing->fds->len;)
        close(g_array_index(closing->fds, int, i));
    return NULL;
}

/* Each close waits for grace periods, which links can share. */
static void close_together(const GArray *fds)
{
    Closing closing = {fds, 0};
    pthread_t threads[CLOSING_THREADS];
    guint count = 0;
    while (count < MIN(fds->len - 1, CLOSING_THREADS) &&
           pthread_create(&threads[count], NULL, close_some, &closing) == 0)
        count++;
    close_some(&closing);
    while (count > 0)
        pthread_join(threads[--count], NULL);
}

void probe_events_close_now(GArray *fds)
{
    if (fds->len)
        close_together(fds);
    g_array_set_size(fds, 0);
}

static bool contains(const GArray *fds, int fd)
{
    for (guint i = 0; i < fds->len; i++) {
        if (g_array_index(fds, int, i) == fd)
            return true;
    }
    return false;
}

/* It holds nothing else open, least of all a pipe that someone waits on. The last close does the
 * work, so it waits for its parent's, which the end of `gate` announces. */
static _Noreturn void run_closer(const GArray *fds, int gate)
{
    int highest = gate;
    for (guint i = 0; i < fds->len; i++)
        highest = MAX(highest, g_array_index(fds, int, i));
    for (int fd = 0; fd < highest; fd++) {
        if (fd != gate && !contains(fds, fd))
            close(fd);
    }
    syscall(SYS_close_range, highest + 1, ~0u, 0);
    setsid();
    prctl(PR_SET_NAME, "sonde-detach");
    while (read(gate, &(char){0}, 1) < 0 && errno == EINTR) {
    }
    close_together(fds);
    _exit(0);
}

void probe_events_close(GArray *fds)
{
    int gate[2] = {-1, -1};
    pid_t child = fds->len && pipe2(gate, O_CLOEXEC) == 0 ? fork() : -1;
    if (child == 0) {
        close(gate[1]);
        if (fork() == 0)
            run_closer(fds, gate[0]);
        _exit(0);
    }
    if (child > 0)
        waitpid(child, NULL, 0);
    close_all(fds);
    g_array_set_size(fds, 0);
    descriptor_clear(&gate[0]);
    descriptor_clear(&gate[1]);
}
