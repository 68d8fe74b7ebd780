#include "agent/match/subject.h"

#include <fcntl.h>
#include <pwd.h>
#include <sys/stat.h>

#include "agent/match/language.h"
#include "base/descriptor.h"
#include "base/secrets.h"

#define MAX_ANCESTORS 10
#define MAX_ENVIRONMENT_BYTES (1 << 20)
#define MAX_CGROUPS_BYTES (64 << 10)
#define MAX_MASKED_BYTES 4096

typedef struct {
    char text[48];
} ProcPath;

static ProcPath path_of(const Subject *subject, const char *name)
{
    ProcPath path;
    g_snprintf(path.text, sizeof path.text, "/proc/%d/%s", subject->tid, name);
    return path;
}

/* The start of one of its files, with a NUL after it. */
static char *read_file(const Subject *subject, const char *name, size_t limit_bytes,
                       size_t *size_bytes)
{
    g_auto(Descriptor) fd = open(path_of(subject, name).text, O_RDONLY | O_CLOEXEC);
    GString *text = g_string_new(NULL);
    char bytes[16 << 10];
    for (ssize_t length;
         fd >= 0 && text->len < limit_bytes &&
         (length = read(fd, bytes, MIN(sizeof bytes, limit_bytes - text->len))) > 0;)
        g_string_append_len(text, bytes, length);
    *size_bytes = text->len;
    return g_string_free(text, FALSE);
}

bool subject_open(Subject *subject, int32_t pid)
{
    *subject = (Subject){.pid = pid, .tid = pid};
    if (!procfs_read_status(pid, pid, &subject->status))
        return false;
    if (!subject->status.is_dead)
        return true;
    /* Once the main thread has exited, only the others show the process's memory. */
    g_autoptr(GArray) threads = procfs_list_threads(pid);
    for (guint i = 0; i < threads->len && subject->tid == pid; i++)
        subject->tid = g_array_index(threads, int32_t, i);
    return subject->tid != pid;
}

void subject_clear(Subject *subject)
{
    g_free(subject->words);
    g_free(subject->command_line);
    g_free(subject->executable);
    g_clear_pointer(&subject->ancestors, g_ptr_array_unref);
    container_clear(&subject->container);
}

static const char *first_word(Subject *subject)
{
    if (!subject->words)
        subject->words = read_file(subject, "cmdline", SUBJECT_MAX_COMMAND_LINE_BYTES,
                                   &subject->words_size_bytes);
    return subject->words;
}

/* Empty words are passed over, as is the padding of a title. NULL after the last. */
static const char *next_word(const Subject *subject, const char *word)
{
    const char *end = subject->words + subject->words_size_bytes;
    for (word += strlen(word); word < end; word++) {
        if (*word)
            return word;
    }
    return NULL;
}

const char *subject_command_line(Subject *subject)
{
    if (subject->command_line)
        return subject->command_line;
    GString *line = g_string_new(NULL);
    for (const char *word = first_word(subject); word; word = next_word(subject, word))
        g_string_append(line->len ? g_string_append_c(line, ' ') : line, word);
    subject->command_line = g_strchomp(g_string_free(line, FALSE));
    return subject->command_line;
}

char *subject_masked_command_line(Subject *subject)
{
    GString *line = g_string_new(NULL);
    const char *previous = NULL;
    for (const char *word = first_word(subject); word && line->len < MAX_MASKED_BYTES;
         previous = word, word = next_word(subject, word)) {
        /* It is cut only afterwards, since half of a password may not look like one. */
        g_autofree char *start = g_strndup(word, MIN(strlen(word), (size_t)2 * MAX_MASKED_BYTES));
        g_autofree char *shown = secrets_hide_word(previous, start);
        g_string_append_printf(line, "%s%s", line->len ? " " : "", shown);
    }
    return g_strchomp(g_string_free(g_string_truncate(line, MAX_MASKED_BYTES), FALSE));
}

/* A title has its arguments in the same word. */
char *subject_program(Subject *subject)
{
    const char *word = first_word(subject);
    return g_strndup(word, MIN(strcspn(word, " "), MAX_MASKED_BYTES));
}

const char *subject_executable(Subject *subject)
{
    static const char mark[] = " (deleted)";
    if (!subject->executable) {
        g_autofree char *path = g_file_read_link(path_of(subject, "exe").text, NULL);
        if (path && g_str_has_suffix(path, mark))
            path[strlen(path) - strlen(mark)] = '\0';
        subject->executable = path ? g_path_get_basename(path) : g_strdup("");
    }
    return subject->executable;
}

const char *const *subject_ancestors(Subject *subject)
{
    if (!subject->ancestors) {
        subject->ancestors = g_ptr_array_new_with_free_func(g_free);
        TaskStatus status = subject->status;
        while (subject->ancestors->len < MAX_ANCESTORS && status.parent_pid > 0 &&
               procfs_read_status(status.parent_pid, status.parent_pid, &status))
            g_ptr_array_add(subject->ancestors, g_strdup(status.name));
        g_ptr_array_add(subject->ancestors, NULL);
    }
    return (const char *const *)subject->ancestors->pdata;
}

static bool has_other_namespace(const Subject *subject, const char *name)
{
    g_autofree char *own_path = g_strconcat("/proc/self/", name, NULL);
    struct stat its, own;
    return stat(path_of(subject, name).text, &its) == 0 && stat(own_path, &own) == 0 &&
           its.st_ino != own.st_ino;
}

const Container *subject_container(Subject *subject)
{
    if (!subject->knows_container) {
        size_t size_bytes;
        g_autofree char *cgroups = read_file(subject, "cgroup", MAX_CGROUPS_BYTES, &size_bytes);
        subject->container = container_parse(cgroups);
        subject->is_in_container =
            subject->container.id ||
            (has_other_namespace(subject, "ns/pid") && has_other_namespace(subject, "ns/mnt"));
        subject->knows_container = true;
    }
    return &subject->container;
}

bool subject_is_in_container(Subject *subject)
{
    subject_container(subject);
    return subject->is_in_container;
}

uint32_t subject_languages(Subject *subject)
{
    if (!subject->knows_languages)
        subject->languages = languages_of_process(subject->tid, subject_executable(subject));
    subject->knows_languages = true;
    return subject->languages;
}

bool subject_has_user(const Subject *subject, char *const *names)
{
    uid_t user;
    gid_t group;
    if (!procfs_effective_ids(subject->pid, &user, &group))
        return false;
    for (; *names; names++) {
        guint64 number;
        struct passwd entry, *found = NULL;
        char buffer[4096];
        if (g_ascii_string_to_unsigned(*names, 10, 0, UINT32_MAX, &number, NULL)
                ? number == user
                : getpwnam_r(*names, &entry, buffer, sizeof buffer, &found) == 0 && found &&
                      found->pw_uid == user)
            return true;
    }
    return false;
}

char *subject_variable(const Subject *subject, const char *name)
{
    size_t size_bytes, length = strlen(name);
    g_autofree char *all = read_file(subject, "environ", MAX_ENVIRONMENT_BYTES, &size_bytes);
    for (const char *entry = all; entry < all + size_bytes; entry += strlen(entry) + 1) {
        if (strncmp(entry, name, length) == 0 && entry[length] == '=')
            return g_strdup(entry + length + 1);
    }
    return NULL;
}

char *subject_own_arguments(void)
{
    g_auto(Subject) self = {.tid = getpid()};
    const char *line = subject_command_line(&self);
    const char *rest = line + MIN(strlen(first_word(&self)), strlen(line));
    return *rest ? g_strdup(rest) : NULL;
}
