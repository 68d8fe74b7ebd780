/* Reads the kernel's text files under a root folder. Files stay open between readings, since the
 * walk to one costs more than its text. Paths are relative printf formats. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

#define PROC_TICK_NS INT64_C(10000000) /* USER_HZ is 100 on both architectures */

typedef struct SystemFiles SystemFiles;

/* NULL gives $SONDE_SYSTEM_ROOT, or else "/". */
SystemFiles *system_files_new(const char *root);
void system_files_free(SystemFiles *files);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(SystemFiles, system_files_free)

/* Closes all, and forgets which were missing. */
void system_files_forget(SystemFiles *files);

/* The text without its last newline, which may be changed and lasts until the next call; NULL if
 * it cannot be read. The second does not keep the file open. */
char *system_files_text(SystemFiles *files, const char *format, ...) G_GNUC_PRINTF(2, 3);
char *system_files_text_once(SystemFiles *files, const char *format, ...) G_GNUC_PRINTF(2, 3);

/* The same for a file of a thread or, if `tid` is 0, of a process. */
char *system_files_task_text(SystemFiles *files, int32_t pid, int32_t tid, const char *name);

/* False unless the file starts with a decimal number. */
bool system_files_number(SystemFiles *files, int64_t *number, const char *format, ...)
    G_GNUC_PRINTF(3, 4);

/* A new array of the relative paths that match a glob, in natural order. */
GPtrArray *system_files_find(SystemFiles *files, const char *format, ...) G_GNUC_PRINTF(2, 3);

/* The root's descriptor, for openat() and its kin. */
int system_files_root(const SystemFiles *files);

/* False for any root but "/", whose processes and sockets the kernel cannot be asked about. */
bool system_files_are_live(const SystemFiles *files);

/* A new array of the int32_t names in a folder; NULL if it cannot be read. */
GArray *system_files_numbered(SystemFiles *files, const char *format, ...) G_GNUC_PRINTF(2, 3);

/* The CPU time of all of a process's threads, past and present; -1 if it is gone. It is much
 * cheaper than any of its files. */
int64_t system_files_cpu_ns(SystemFiles *files, int32_t pid);

/* Cuts the next line out of a text and moves on; NULL at the end, or if *text is NULL. */
char *scan_line(char **text);

/* Cuts out the next word likewise; "" at the end. */
char *scan_word(char **text);

/* Reads up to `limit` decimal numbers, parted by blanks, and returns how many there were. */
size_t scan_numbers(char **text, uint64_t *numbers, size_t limit);

/* The number on the line that starts with `key`, which ends with its colon or space. */
bool scan_field(const char *text, const char *key, uint64_t *number);
