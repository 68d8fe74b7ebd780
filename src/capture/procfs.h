/* Reads processes from /proc. They may vanish at any moment, which gives false, NULL or nothing. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

/* Fails if /proc is absent or shows another PID namespace than ours. */
bool procfs_check(GError **error);

/* New arrays of int32_t. */
GArray *procfs_list_processes(void);
GArray *procfs_list_threads(int32_t pid);

/* Appends the descendants of the processes in `pids`, parents first, but never this process. */
void procfs_add_descendants(GArray *pids);

typedef struct {
    char name[16];
    int32_t parent_pid;
    int32_t thread_count;
    int64_t cpu_ticks; /* of this thread, in user space and the kernel */
    char state;        /* 'R', 'S', 'D', ... */
    bool is_dead;      /* of this thread alone: a main thread may exit before the others */
    int64_t system_ticks;
    int64_t start_ticks; /* since boot; with the PID, it identifies a task */
    int64_t minor_faults;
    int64_t major_faults;
    int64_t children_faults; /* of those that were waited for */
    int64_t resident_pages;
    int32_t last_cpu;
    int32_t policy;
    int32_t priority; /* 1 to 99 under a real-time policy; otherwise the nice value */
    bool is_kernel;
    uint64_t layout; /* a hash of where its code and stack begin; 0 without them, as inside exec */
} TaskStatus;

bool procfs_read_status(int32_t pid, int32_t tid, TaskStatus *status);

/* The same from the text of a stat file, which may be NULL. A process's has the sums of its
 * threads.
 */
bool procfs_parse_status(const char *text, TaskStatus *status);

/* A number that stands for one run of one program, and changes with exec and with the PID's reuse.
 * 0 for a kernel thread, a zombie, and a process inside exec. `status` gets the main thread's. */
uint64_t procfs_program(int32_t pid, TaskStatus *status);

/* A hash of the first 4 KB of the command line, which is never 0. */
uint64_t procfs_title(int32_t pid);

/* The CPU time of all its threads, by one system call; -1 if there is no such process. */
int64_t procfs_cpu_ns(int32_t pid);

/* The process that a thread belongs to, and its PID as it sees it itself. -1 if it is gone. */
int32_t procfs_process_of(int32_t tid);
int32_t procfs_innermost_pid(int32_t pid);

bool procfs_effective_ids(int32_t pid, uid_t *user, gid_t *group);

/* True if the process has a handler for it. */
bool procfs_catches_signal(int32_t pid, int signal_number);

/* The thread that has it under ptrace; 0 for none, and -1 if it is gone. */
int32_t procfs_tracer_of(int32_t tid);

/* How often the thread has blocked, modulo 2^32. */
uint32_t procfs_count_switches(int32_t tid);

/* A new string of the first 4 KB, with spaces between the arguments and without passwords. */
char *procfs_command_line(int32_t tid);

/* A new string: the working folder as the process itself would name it. */
char *procfs_working_folder(int32_t pid);

/* An executable mapping, as the kernel describes it. */
typedef struct {
    uint64_t start;
    uint64_t end;
    uint64_t offset;
    uint64_t device;
    uint64_t inode; /* 0 where there is no file */
    const char *path;
} MappedRegion;

/* `tid` is any live thread of the process. */
typedef void (*RegionVisitor)(void *data, const MappedRegion *region);
bool procfs_visit_code(int32_t tid, RegionVisitor visit, void *data);

/* A setting under /proc/sys/kernel, or `fallback`. */
int64_t procfs_kernel_setting(const char *name, int64_t fallback);
