/* Every process of our PID namespace with what it uses now, as cheaply as can be: one that has not
 * run since the last refresh costs a single system call. */
#pragma once

#include "capture/procfs.h"

typedef struct {
    int32_t pid;
    TaskStatus status;
    double cpu_percent;    /* of one core, since the last refresh; these two are NAN if unknown */
    double io_bytes_per_s; /* to and from storage */
    const char *user;      /* these two are set by process_list_describe(); in any bytes */
    char *command_line;

    bool is_described;
    int64_t cpu_ns;
    int64_t io_bytes;
    int64_t seen_ns;
} ListedProcess;

typedef struct ProcessList ProcessList;

/* `root` is as for system_files_new(). */
ProcessList *process_list_new(const char *root);
void process_list_free(ProcessList *list);

/* A borrowed array of ListedProcess, which lasts until the next refresh. */
const GPtrArray *process_list_refresh(ProcessList *list, int64_t now_ns);

/* Reads the user and the command line, unless those that it has are still good. */
void process_list_describe(ProcessList *list, ListedProcess *process);
