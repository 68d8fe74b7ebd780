#include "capture/system/files.h"

#include <dirent.h>
#include <fcntl.h>
#include <glob.h>
#include <stdio.h>

#include "base/clock.h"
#include "base/descriptor.h"
#include "capture/procfs.h"

/* Well within the usual limit of 1,024 descriptors. */
#define MAX_KEPT_OPEN 400
#define MACHINE_RESERVE 100 /* of those, what tasks' files may not take */
#define MAX_TEXT_BYTES (16 << 20)
#define PATH_BYTES 512

struct SystemFiles {
    char *root;
    int root_fd;
    GHashTable *kept; /* path to descriptor, which is -1 for a missing file */
    guint open_count;
    char *text;
    size_t capacity;
};

static void close_kept(void *fd)
{
    descriptor_clear(&(Descriptor){GPOINTER_TO_INT(fd)});
}

SystemFiles *system_files_new(const char *root)
{
    root = root ? root : g_getenv("SONDE_SYSTEM_ROOT");
    root = root && *root ? root : "/";
    SystemFiles *files = g_new(SystemFiles, 1);
    *files = (SystemFiles){
        .root = g_str_has_suffix(root, "/") ? g_strdup(root) : g_strconcat(root, "/", NULL),
        .root_fd = open(root, O_PATH | O_DIRECTORY | O_CLOEXEC),
        .kept = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, close_kept),
        .text = g_malloc(8192),
        .capacity = 8192,
    };
    return files;
}

void system_files_free(SystemFiles *files)
{
    g_hash_table_unref(files->kept);
    descriptor_clear(&files->root_fd);
    g_free(files->root);
    g_free(files->text);
    g_free(files);
}

void system_files_forget(SystemFiles *files)
{
    g_hash_table_remove_all(files->kept);
    files->open_count = 0;
}

int system_files_root(const SystemFiles *files)
{
    return files->root_fd;
}

/* A table comes a page at a time, less any line that did not fit. No line is longer than the text
 * before it, so a read of less than half a page was the last. */
static char *read_all(SystemFiles *files, int fd)
{
    size_t length = 0;
    for (ssize_t count = SSIZE_MAX; count > 0 && (length >= 2048 || count == SSIZE_MAX);) {
        if (files->capacity - length <= 4096) {
            if (files->capacity == MAX_TEXT_BYTES)
                return NULL;
            files->capacity *= 2;
            files->text = g_realloc(files->text, files->capacity);
        }
        count = pread(fd, files->text + length, files->capacity - length - 1, (off_t)length);
        if (count < 0)
            return NULL;
        length += count;
    }
    files->text[length - (length && files->text[length - 1] == '\n')] = '\0';
    return files->text;
}

G_GNUC_PRINTF(3, 0)
static char *read_text(SystemFiles *files, bool keeps, const char *format, va_list arguments)
{
    char path[PATH_BYTES];
    g_vsnprintf(path, sizeof path, format, arguments);
    void *kept;
    if (keeps && g_hash_table_lookup_extended(files->kept, path, NULL, &kept))
        return GPOINTER_TO_INT(kept) < 0 ? NULL : read_all(files, GPOINTER_TO_INT(kept));
    g_auto(Descriptor) fd = openat(files->root_fd, path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    char *text = fd < 0 ? NULL : read_all(files, fd);
    if (keeps && (fd < 0 || files->open_count < MAX_KEPT_OPEN)) {
        files->open_count += fd >= 0;
        g_hash_table_insert(files->kept, g_strdup(path), GINT_TO_POINTER(descriptor_steal(&fd)));
    }
    return text;
}

char *system_files_text(SystemFiles *files, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    char *text = read_text(files, true, format, arguments);
    va_end(arguments);
    return text;
}

char *system_files_text_once(SystemFiles *files, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    char *text = read_text(files, false, format, arguments);
    va_end(arguments);
    return text;
}

/* A kept file fails once its task has ended, and another may have the number by then. */
char *system_files_task_text(SystemFiles *files, int32_t pid, int32_t tid, const char *name)
{
    char path[PATH_BYTES];
    if (tid)
        g_snprintf(path, sizeof path, "proc/%d/task/%d/%s", pid, tid, name);
    else
        g_snprintf(path, sizeof path, "proc/%d/%s", pid, name);
    void *kept;
    if (g_hash_table_lookup_extended(files->kept, path, NULL, &kept)) {
        char *text = read_all(files, GPOINTER_TO_INT(kept));
        if (text)
            return text;
        g_hash_table_remove(files->kept, path);
        files->open_count--;
    }
    g_auto(Descriptor) fd = openat(files->root_fd, path, O_RDONLY | O_CLOEXEC);
    char *text = fd < 0 ? NULL : read_all(files, fd);
    if (text && system_files_are_live(files) &&
        files->open_count < MAX_KEPT_OPEN - MACHINE_RESERVE) {
        files->open_count++;
        g_hash_table_insert(files->kept, g_strdup(path), GINT_TO_POINTER(descriptor_steal(&fd)));
    }
    return text;
}

bool system_files_number(SystemFiles *files, int64_t *number, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    char *text = read_text(files, true, format, arguments), *end = text;
    va_end(arguments);
    *number = text ? g_ascii_strtoll(text, &end, 10) : 0;
    return end != text;
}

static int compare_naturally(const void *left, const void *right)
{
    return strverscmp(*(char *const *)left, *(char *const *)right);
}

GPtrArray *system_files_find(SystemFiles *files, const char *format, ...)
{
    GString *pattern = g_string_new(NULL);
    for (const char *letter = files->root; *letter; letter++)
        g_string_append_printf(pattern, "%s%c", strchr("*?[{\\", *letter) ? "\\" : "", *letter);
    va_list arguments;
    va_start(arguments, format);
    g_string_append_vprintf(pattern, format, arguments);
    va_end(arguments);

    GPtrArray *paths = g_ptr_array_new_with_free_func(g_free);
    glob_t found = {0};
    if (glob(pattern->str, GLOB_NOSORT | GLOB_BRACE, NULL, &found) == 0) {
        for (size_t i = 0; i < found.gl_pathc; i++)
            g_ptr_array_add(paths, g_strdup(found.gl_pathv[i] + strlen(files->root)));
    }
    globfree(&found);
    g_string_free(pattern, TRUE);
    g_ptr_array_sort(paths, compare_naturally);
    return paths;
}

bool system_files_are_live(const SystemFiles *files)
{
    return g_str_equal(files->root, "/");
}

GArray *system_files_numbered(SystemFiles *files, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *folder = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    g_autofree char *path = g_strconcat(files->root, folder, NULL);
    DIR *directory = opendir(path);
    if (!directory)
        return NULL;
    GArray *numbers = g_array_new(FALSE, FALSE, sizeof(int32_t));
    for (const struct dirent *entry; (entry = readdir(directory));) {
        if (g_ascii_isdigit(entry->d_name[0]))
            g_array_append_vals(numbers, &(int32_t){(int32_t)strtol(entry->d_name, NULL, 10)}, 1);
    }
    closedir(directory);
    return numbers;
}

int64_t system_files_cpu_ns(SystemFiles *files, int32_t pid)
{
    if (!system_files_are_live(files)) {
        TaskStatus status;
        return procfs_parse_status(system_files_text_once(files, "proc/%d/stat", pid), &status)
                   ? status.cpu_ticks * PROC_TICK_NS
                   : -1;
    }
    return procfs_cpu_ns(pid);
}

char *scan_line(char **text)
{
    return strsep(text, "\n");
}

char *scan_word(char **text)
{
    char *word = *text + strspn(*text, " \t"), *end = word + strcspn(word, " \t");
    *text = end + (*end != '\0');
    *end = '\0';
    return word;
}

static const char *scan_digits(const char *text, uint64_t *number)
{
    while (*text == ' ' || *text == '\t')
        text++;
    if (!g_ascii_isdigit(*text))
        return NULL;
    for (*number = 0; *text >= '0' && *text <= '9'; text++)
        *number = *number * 10 + (*text - '0');
    return text;
}

size_t scan_numbers(char **text, uint64_t *numbers, size_t limit)
{
    size_t count = 0;
    for (const char *end; count < limit && (end = scan_digits(*text, &numbers[count])); count++)
        *text = (char *)end;
    return count;
}

bool scan_field(const char *text, const char *key, uint64_t *number)
{
    for (const char *found = text; found && (found = strstr(found, key)); found++) {
        if (found == text || found[-1] == '\n')
            return scan_digits(found + strlen(key), number) != NULL;
    }
    return false;
}
