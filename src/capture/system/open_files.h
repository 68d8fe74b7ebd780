/* What a process has open, by the text of its links: none is followed. */
#pragma once

#include "capture/system/files.h"

typedef struct {
    int64_t count;
    int64_t gpu_count;     /* of any GPU's devices */
    GArray *drm_fds;       /* int32_t */
    GArray *socket_inodes; /* uint32_t */
} OpenFiles;

/* Replaces what *open_files held, which may be zeros. False if the process is gone or shut to us.
 */
bool open_files_read(SystemFiles *files, int32_t pid, OpenFiles *open_files);
void open_files_clear(OpenFiles *open_files);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(OpenFiles, open_files_clear)
