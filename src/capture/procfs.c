#include "capture/procfs.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/sysmacros.h>

#include "base/clock.h"
#include "base/descriptor.h"
#include "base/error.h"
#include "base/secrets.h"

#define MAX_COMMAND_LINE_BYTES 4096
#define PF_KTHREAD 0x00200000

bool procfs_check(GError **error)
{
    g_autofree char *self = g_file_read_link("/proc/self", NULL);
    return (self && g_ascii_strtoll(self, NULL, 10) == getpid()) ||
           fail(error, ERROR_UNSUPPORTED,
                "/proc does not show this PID namespace. Mount it: 'mount -t proc proc /proc', or "
                "give unshare --mount-proc.");
}

static GArray *list_numbered_entries(const char *path)
{
    GArray *numbers = g_array_new(FALSE, FALSE, sizeof(int32_t));
    g_autoptr(GDir) directory = g_dir_open(path, 0, NULL);
    for (const char *name; directory && (name = g_dir_read_name(directory));) {
        int32_t number = (int32_t)g_ascii_strtoll(name, NULL, 10);
        if (number > 0)
            g_array_append_val(numbers, number);
    }
    return numbers;
}

GArray *procfs_list_processes(void)
{
    return list_numbered_entries("/proc");
}

GArray *procfs_list_threads(int32_t pid)
{
    g_autofree char *path = g_strdup_printf("/proc/%d/task", pid);
    return list_numbered_entries(path);
}

void procfs_add_descendants(GArray *pids)
{
    g_autoptr(GHashTable) listed = g_hash_table_new(NULL, NULL);
    for (guint i = 0; i < pids->len; i++)
        g_hash_table_add(listed, GINT_TO_POINTER(g_array_index(pids, int32_t, i)));
    g_hash_table_add(listed, GINT_TO_POINTER(getpid()));

    /* /proc/PID/task/TID/children would do, but many kernels are built without it. */
    g_autoptr(GHashTable) children =
        g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)g_array_unref);
    g_autoptr(GArray) all = procfs_list_processes();
    for (guint i = 0; i < all->len; i++) {
        int32_t pid = g_array_index(all, int32_t, i);
        TaskStatus status;
        if (g_hash_table_contains(listed, GINT_TO_POINTER(pid)) ||
            !procfs_read_status(pid, pid, &status))
            continue;
        void *parent = GINT_TO_POINTER(status.parent_pid);
        if (!g_hash_table_contains(children, parent))
            g_hash_table_insert(children, parent, g_array_new(FALSE, FALSE, sizeof(int32_t)));
        g_array_append_val(g_hash_table_lookup(children, parent), pid);
    }

    for (guint i = 0; i < pids->len; i++) {
        GArray *own =
            g_hash_table_lookup(children, GINT_TO_POINTER(g_array_index(pids, int32_t, i)));
        if (own)
            g_array_append_vals(pids, own->data, own->len);
    }
}

static char *read_text(const char *format, ...) G_GNUC_PRINTF(1, 2);
static char *read_text(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *path = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    g_auto(Descriptor) fd = open(path, O_RDONLY | O_CLOEXEC);
    char start[4096];
    ssize_t size = fd < 0 ? -1 : read(fd, start, sizeof start);
    if (size < (ssize_t)sizeof start) /* nearly all are read by that one call */
        return size < 0 ? NULL : g_strndup(start, size);
    char *text = NULL;
    g_file_get_contents(path, &text, NULL, NULL);
    return text;
}

static uint64_t mix(uint64_t hash, uint64_t word)
{
    return (hash ^ hash >> 29 ^ word) * UINT64_C(0x9e3779b97f4a7c15);
}

bool procfs_parse_status(const char *text, TaskStatus *status)
{
    /* "TID (NAME) STATE PPID ...", where the name may hold anything, parentheses too. */
    const char *name = text ? strchr(text, '(') : NULL;
    const char *rest = name ? strrchr(name, ')') : NULL;
    if (!rest || !rest[1] || !rest[2])
        return false;
    int64_t fields[42]; /* numbered as in proc(5) */
    char *next = (char *)rest + 3;
    for (size_t i = 4; i < G_N_ELEMENTS(fields); i++) {
        if (*next != ' ')
            return false;
        fields[i] = strtoll(next, &next, 10);
    }
    *status = (TaskStatus){
        .parent_pid = (int32_t)fields[4],
        .thread_count = (int32_t)fields[20],
        .cpu_ticks = fields[14] + fields[15],
        .state = rest[2],
        .is_dead = rest[2] == 'Z' || rest[2] == 'X',
        .system_ticks = fields[15],
        .start_ticks = fields[22],
        .minor_faults = fields[10],
        .major_faults = fields[12],
        .children_faults = fields[11],
        .resident_pages = fields[24],
        .last_cpu = (int32_t)fields[39],
        .policy = (int32_t)fields[41],
        .priority = (int32_t)(fields[40] ? fields[40] : fields[19]),
        .is_kernel = fields[9] & PF_KTHREAD,
        .layout = fields[26] ? mix(mix(mix(0, fields[26]), fields[27]), fields[28]) | 1 : 0,
    };
    memcpy(status->name, name + 1, MIN((size_t)(rest - name - 1), sizeof status->name - 1));
    return true;
}

bool procfs_read_status(int32_t pid, int32_t tid, TaskStatus *status)
{
    g_autofree char *text = read_text("/proc/%d/task/%d/stat", pid, tid);
    return procfs_parse_status(text, status);
}

uint64_t procfs_program(int32_t pid, TaskStatus *status)
{
    if (!procfs_read_status(pid, pid, status))
        return 0;
    TaskStatus thread = *status;
    g_autoptr(GArray) tids =
        status->is_dead && status->thread_count > 1 ? procfs_list_threads(pid) : NULL;
    for (guint i = 0; tids && i < tids->len && !thread.layout; i++)
        procfs_read_status(pid, g_array_index(tids, int32_t, i), &thread);
    return thread.layout ? mix(thread.layout, status->start_ticks) | 1 : 0;
}

int64_t procfs_cpu_ns(int32_t pid)
{
    /* What clock_getcpuclockid() gives, without its system call. */
    clockid_t clock = (clockid_t)(~(uint32_t)pid << 3 | 2);
    struct timespec time;
    return clock_gettime(clock, &time) == 0 ? time.tv_sec * NS_PER_S + time.tv_nsec : -1;
}

/* The last number on the line of /proc/PID/status that starts so. */
static int32_t last_status_number(int32_t pid, const char *line_start)
{
    g_autofree char *text = read_text("/proc/%d/status", pid);
    char *line = text ? strstr(text, line_start) : NULL;
    if (!line)
        return -1;
    *strchrnul(line + 1, '\n') = '\0';
    const char *last = strrchr(line, '\t');
    return last ? (int32_t)g_ascii_strtoll(last, NULL, 10) : -1;
}

int32_t procfs_process_of(int32_t tid)
{
    return last_status_number(tid, "\nTgid:");
}

int32_t procfs_tracer_of(int32_t tid)
{
    return last_status_number(tid, "\nTracerPid:");
}

uint32_t procfs_count_switches(int32_t tid)
{
    return (uint32_t)last_status_number(tid, "\nvoluntary_ctxt_switches:");
}

int32_t procfs_innermost_pid(int32_t pid)
{
    return last_status_number(pid, "\nNSpid:");
}

/* Each line has the real id, and then the effective one. */
bool procfs_effective_ids(int32_t pid, uid_t *user, gid_t *group)
{
    g_autofree char *text = read_text("/proc/%d/status", pid);
    const char *users = text ? strstr(text, "\nUid:\t") : NULL;
    const char *groups = users ? strstr(users, "\nGid:\t") : NULL;
    if (!groups)
        return false;
    *user = g_ascii_strtoull(strchrnul(users + strlen("\nUid:\t"), '\t'), NULL, 10);
    *group = g_ascii_strtoull(strchrnul(groups + strlen("\nGid:\t"), '\t'), NULL, 10);
    return true;
}

bool procfs_catches_signal(int32_t pid, int signal_number)
{
    g_autofree char *text = read_text("/proc/%d/status", pid);
    const char *line = text ? strstr(text, "\nSigCgt:") : NULL;
    return line &&
           g_ascii_strtoull(line + strlen("\nSigCgt:"), NULL, 16) >> (signal_number - 1) & 1;
}

static ssize_t read_command_line(int32_t tid, char text[MAX_COMMAND_LINE_BYTES])
{
    g_autofree char *path = g_strdup_printf("/proc/%d/cmdline", tid);
    g_auto(Descriptor) fd = open(path, O_RDONLY | O_CLOEXEC);
    return fd < 0 ? -1 : read(fd, text, MAX_COMMAND_LINE_BYTES);
}

uint64_t procfs_title(int32_t pid)
{
    char text[MAX_COMMAND_LINE_BYTES];
    uint64_t hash = 0;
    for (ssize_t i = read_command_line(pid, text); i-- > 0;)
        hash = mix(hash, (uint8_t)text[i] + 1);
    return hash | 1;
}

char *procfs_command_line(int32_t tid)
{
    char text[MAX_COMMAND_LINE_BYTES + 1] = {0};
    ssize_t length = read_command_line(tid, text);
    if (length <= 0)
        return NULL;
    GString *line = g_string_new(NULL);
    const char *previous = NULL;
    for (const char *word = text; word < text + length; word += strlen(word) + 1) {
        g_autofree char *shown = secrets_hide_word(previous, word);
        previous = word;
        g_string_append_printf(line, "%s ", shown);
    }
    return g_strchomp(g_string_free(line, FALSE));
}

/* "START-END rwxp OFFSET MAJOR:MINOR INODE    PATH" */
static bool parse_code_region(char *line, MappedRegion *region)
{
    region->start = g_ascii_strtoull(line, &line, 16);
    if (*line != '-')
        return false;
    region->end = g_ascii_strtoull(line + 1, &line, 16);
    if (strlen(line) < 6 || line[3] != 'x')
        return false;
    region->offset = g_ascii_strtoull(line + 6, &line, 16);
    uint64_t major = g_ascii_strtoull(line, &line, 16);
    if (*line != ':')
        return false;
    uint64_t minor = g_ascii_strtoull(line + 1, &line, 16);
    region->device = makedev(major, minor);
    region->inode = g_ascii_strtoull(line, &line, 10);
    *strchrnul(line, '\n') = '\0';
    region->path = line + strspn(line, " ");
    return true;
}

bool procfs_visit_code(int32_t tid, RegionVisitor visit, void *data)
{
    g_autofree char *path = g_strdup_printf("/proc/%d/maps", tid);
    FILE *file = fopen(path, "re");
    if (!file)
        return false;
    g_autofree char *line = NULL;
    for (size_t capacity = 0; getline(&line, &capacity, file) > 0;) {
        MappedRegion region;
        if (parse_code_region(line, &region))
            visit(data, &region);
    }
    fclose(file);
    return true;
}

int64_t procfs_kernel_setting(const char *name, int64_t fallback)
{
    g_autofree char *text = read_text("/proc/sys/kernel/%s", name);
    return text ? g_ascii_strtoll(text, NULL, 10) : fallback;
}

char *procfs_working_folder(int32_t pid)
{
    g_autofree char *root_link = g_strdup_printf("/proc/%d/root", pid);
    g_autofree char *folder_link = g_strdup_printf("/proc/%d/cwd", pid);
    g_autofree char *root = g_file_read_link(root_link, NULL);
    g_autofree char *folder = g_file_read_link(folder_link, NULL);
    return root && folder && g_str_has_prefix(folder, root)
               ? g_build_filename("/", folder + strlen(root), NULL)
               : NULL;
}
