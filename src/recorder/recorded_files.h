/* Finds, on this machine, the files of a finished recording's binaries. They are matched by build
 * id. */
#pragma once

#include "store/recording.h"
#include "symbols/debug_files.h"

typedef struct {
    const char *symfs;   /* a folder to look in before this machine's root, or NULL */
    const char *vmlinux; /* the recorded kernel's image, or NULL */
} FileOptions;

typedef struct RecordedFiles RecordedFiles;

/* Borrows the recording. */
RecordedFiles *recorded_files_new(const Recording *recording, const FileOptions *options,
                                  GError **error);
void recorded_files_free(RecordedFiles *files);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(RecordedFiles, recorded_files_free)

/* One of SYMBOLS_SERVICE. */
Worker *recorded_files_worker(const RecordedFiles *files);

/* Whether it is of a kind that has a file: ELF, or the kernel if its image was given. */
bool recorded_files_cover(const RecordedFiles *files, const RecordedBinary *binary);

/* What there is of such a binary, valid until the next call. If debuginfod's servers fail, they are
 * not asked again, and *failure is set to a new string. */
const DebugFiles *recorded_files_find(RecordedFiles *files, const RecordedBinary *binary,
                                      char **failure);

/* Where a frame lies in its binary's file. */
SymbolQuery recorded_files_query(const RecordedFiles *files, const RecordedFrame *frame);
