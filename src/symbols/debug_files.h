/* Finds the files that can name a binary's frames: the binary, its separate debug file, and the
 * alternate file that dwz made. None is used unless its build id, or else its CRC, is the one that
 * is asked for. Each `worker` is one of SYMBOLS_SERVICE. */
#pragma once

#include "symbols/client.h"

typedef struct {
    uint32_t key;
    char *label;
    char *build_id; /* may be NULL */
    int binary_fd;  /* borrowed; this and the next two may be -1 */
    int debug_fd;
    int alternate_fd;
    bool has_dwarf;
    char *alternate_id; /* of the alternate file that the DWARF needs, if any */
} DebugFiles;

/* Where to look, in order. A root of -1 is passed over. */
typedef struct {
    const char *path; /* the binary's */
    int root_fds[2];
} DebugPlaces;

/* Returns a descriptor of a copy of the binary, and sets *facts; or -1. */
int debug_files_find_binary(Worker *worker, const DebugPlaces *places, const char *build_id,
                            FileFacts **facts);

/* `facts` describes the binary; without `binary_fd` it need only hold the build id. */
DebugFiles *debug_files_find(Worker *worker, const DebugPlaces *places, int binary_fd,
                             const FileFacts *facts);

/* The same for a file that a target had mapped. `binary_fd` is -1 if that could not be opened. */
DebugFiles *debug_files_of_mapped(Worker *worker, const DebugPlaces *places, int binary_fd,
                                  GError **error);

/* A copy that also has what debuginfod's servers could add. `fetcher` is of DEBUGINFOD_SERVICE. */
DebugFiles *debug_files_download(const DebugFiles *files, Worker *worker, Worker *fetcher,
                                 GError **error);

void debug_files_free(DebugFiles *files);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(DebugFiles, debug_files_free)

bool debug_files_have_sources(const DebugFiles *files);

/* The request borrows from the files. */
SymbolRequest debug_files_request(const DebugFiles *files, bool with_sources);
