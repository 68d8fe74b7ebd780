#include "recorder/recorded_files.h"

#include <fcntl.h>

#include "base/descriptor.h"
#include "base/error.h"
#include "elf/target_file.h"
#include "recorder/kernel_naming.h"
#include "symbols/debuginfod.h"

struct RecordedFiles {
    const Recording *recording;
    Worker *worker;
    Worker *fetcher; /* NULL if there is no server, or it has failed */
    int root_fds[2];
    int vmlinux_fd;
    FileFacts *vmlinux;
    uint64_t kernel_slide; /* how far KASLR moved the kernel from its link-time addresses */
    DebugFiles *found;     /* last */
    int binary_fd;         /* which that borrows */
};

void recorded_files_free(RecordedFiles *files)
{
    g_clear_pointer(&files->vmlinux, file_facts_free);
    g_clear_pointer(&files->found, debug_files_free);
    worker_free(files->worker);
    worker_free(files->fetcher);
    descriptor_clear(&files->root_fds[0]);
    descriptor_clear(&files->root_fds[1]);
    descriptor_clear(&files->vmlinux_fd);
    descriptor_clear(&files->binary_fd);
    g_free(files);
}

static const char *recorded_kernel_id(const Recording *recording)
{
    for (size_t i = 0; i < recording->binaries->len; i++) {
        const RecordedBinary *binary = &g_array_index(recording->binaries, RecordedBinary, i);
        if (binary->kind == BINARY_KERNEL)
            return binary->build_id;
    }
    return NULL;
}

static bool open_vmlinux(RecordedFiles *files, const char *path, GError **error)
{
    files->vmlinux_fd = target_file_open_link(path);
    if (files->vmlinux_fd < 0)
        return fail_errno(error, "cannot open the --vmlinux file %s", path);
    files->vmlinux =
        symbols_describe(files->worker, files->vmlinux_fd, DESCRIBE_KERNEL_ANCHOR, NULL);
    if (!files->vmlinux || !files->vmlinux->kernel_anchor) {
        return fail(error, ERROR_INPUT,
                    "%s is not a kernel with symbols. --vmlinux takes the uncompressed ELF file, "
                    "which Debian has in linux-image-VERSION-dbg.",
                    path);
    }
    const char *build_id = recorded_kernel_id(files->recording);
    const char *anchor = recording_property(files->recording, KERNEL_ANCHOR_PROPERTY);
    if (!build_id || !anchor) {
        return fail(error, ERROR_INPUT,
                    "cannot match %s to %s, which has no kernel frames or was made where the "
                    "kernel hid its addresses. Record again with sudo.",
                    path, files->recording->path);
    }
    if (g_strcmp0(build_id, files->vmlinux->build_id) != 0) {
        return fail(error, ERROR_INPUT,
                    "%s is not the kernel that was recorded. Use the one with build id %s.", path,
                    build_id);
    }
    files->kernel_slide = g_ascii_strtoull(anchor, NULL, 16) - files->vmlinux->kernel_anchor;
    return true;
}

RecordedFiles *recorded_files_new(const Recording *recording, const FileOptions *options,
                                  GError **error)
{
    g_autoptr(RecordedFiles) files = g_new(RecordedFiles, 1);
    *files = (RecordedFiles){
        .recording = recording,
        .worker = worker_new(SYMBOLS_SERVICE),
        .fetcher = debuginfod_is_configured() ? worker_new(DEBUGINFOD_SERVICE) : NULL,
        .root_fds = {-1, open("/", O_PATH | O_CLOEXEC)},
        .vmlinux_fd = -1,
        .binary_fd = -1,
    };
    if (options->symfs) {
        files->root_fds[0] = open(options->symfs, O_PATH | O_DIRECTORY | O_CLOEXEC);
        if (files->root_fds[0] < 0) {
            error_set_errno(error, "cannot open the --symfs folder %s", options->symfs);
            return NULL;
        }
    }
    if (options->vmlinux && !open_vmlinux(files, options->vmlinux, error))
        return NULL;
    return g_steal_pointer(&files);
}

Worker *recorded_files_worker(const RecordedFiles *files)
{
    return files->worker;
}

bool recorded_files_cover(const RecordedFiles *files, const RecordedBinary *binary)
{
    return binary->kind == BINARY_ELF || (binary->kind == BINARY_KERNEL && files->vmlinux);
}

static void download(RecordedFiles *files, char **failure)
{
    g_autoptr(GError) error = NULL;
    DebugFiles *more = debug_files_download(files->found, files->worker, files->fetcher, &error);
    if (more) {
        debug_files_free(files->found);
        files->found = more;
    } else {
        *failure = g_strconcat(
            "stopped fetching debug files from DEBUGINFOD_URLS: ", error->message, NULL);
        g_clear_pointer(&files->fetcher, worker_free);
    }
}

const DebugFiles *recorded_files_find(RecordedFiles *files, const RecordedBinary *binary,
                                      char **failure)
{
    g_clear_pointer(&files->found, debug_files_free);
    descriptor_clear(&files->binary_fd);
    DebugPlaces places = {binary->path, {files->root_fds[0], files->root_fds[1]}};
    if (binary->kind == BINARY_KERNEL) {
        files->found = debug_files_find(files->worker, &places, files->vmlinux_fd, files->vmlinux);
        return files->found;
    }
    bool has_id = binary->build_id && symbols_is_build_id(binary->build_id);
    FileFacts recorded = {.build_id = has_id ? (char *)binary->build_id : NULL};
    g_autoptr(FileFacts) facts = NULL;
    files->binary_fd = debug_files_find_binary(files->worker, &places, recorded.build_id, &facts);
    files->found =
        debug_files_find(files->worker, &places, files->binary_fd, facts ? facts : &recorded);
    if (files->fetcher)
        download(files, failure);
    return files->found;
}

SymbolQuery recorded_files_query(const RecordedFiles *files, const RecordedFrame *frame)
{
    if (frame->binary->kind == BINARY_KERNEL)
        return (SymbolQuery){frame->offset - files->kernel_slide, true, frame->id};
    if (frame->naming.level == NAMING_NONE)
        return (SymbolQuery){frame->offset, false, frame->id};
    return (SymbolQuery){frame->naming.address, true, frame->id};
}
