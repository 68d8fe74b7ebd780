#include "recorder/symbolize.h"

#include <fcntl.h>

#include "base/descriptor.h"
#include "base/error.h"
#include "elf/target_file.h"
#include "recorder/kernel_naming.h"
#include "store/recording.h"
#include "symbols/debug_files.h"
#include "symbols/debuginfod.h"

typedef struct {
    Recording *recording;
    StoreWriter *writer;
    Worker *worker;
    Worker *fetcher; /* NULL if there is no server, or it has failed */
    int root_fds[2];
    int vmlinux_fd;
    FileFacts *vmlinux;
    uint64_t kernel_slide; /* how far KASLR moved the kernel from its link-time addresses */
    SymbolizedBinary *current;
} Job;

static void job_clear(Job *job)
{
    g_clear_pointer(&job->writer, store_writer_free);
    g_clear_pointer(&job->recording, recording_free);
    g_clear_pointer(&job->vmlinux, file_facts_free);
    worker_free(job->worker);
    worker_free(job->fetcher);
    descriptor_clear(&job->root_fds[0]);
    descriptor_clear(&job->root_fds[1]);
    descriptor_clear(&job->vmlinux_fd);
}

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Job, job_clear)

static const char *recorded_kernel_id(const Recording *recording)
{
    for (size_t i = 0; i < recording->binaries->len; i++) {
        const RecordedBinary *binary = &g_array_index(recording->binaries, RecordedBinary, i);
        if (binary->kind == BINARY_KERNEL)
            return binary->build_id;
    }
    return NULL;
}

static bool open_vmlinux(Job *job, const char *path, GError **error)
{
    job->vmlinux_fd = target_file_open_link(path);
    if (job->vmlinux_fd < 0)
        return fail_errno(error, "cannot open the --vmlinux file %s", path);
    job->vmlinux = symbols_describe(job->worker, job->vmlinux_fd, DESCRIBE_KERNEL_ANCHOR, NULL);
    if (!job->vmlinux || !job->vmlinux->kernel_anchor) {
        return fail(error, ERROR_INPUT,
                    "%s is not a kernel with symbols. --vmlinux takes the uncompressed ELF file, "
                    "which Debian has in linux-image-VERSION-dbg.",
                    path);
    }
    const char *build_id = recorded_kernel_id(job->recording);
    const char *anchor = recording_property(job->recording, KERNEL_ANCHOR_PROPERTY);
    if (!build_id || !anchor) {
        return fail(error, ERROR_INPUT,
                    "cannot match %s to %s, which has no kernel frames or was made where the "
                    "kernel hid its addresses. Record again with sudo.",
                    path, job->recording->path);
    }
    if (g_strcmp0(build_id, job->vmlinux->build_id) != 0) {
        return fail(error, ERROR_INPUT,
                    "%s is not the kernel that was recorded. Use the one with build id %s.", path,
                    build_id);
    }
    job->kernel_slide = g_ascii_strtoull(anchor, NULL, 16) - job->vmlinux->kernel_anchor;
    return true;
}

static bool job_open(Job *job, const char *path, const SymbolizeOptions *options, GError **error)
{
    job->recording = recording_open(path, error);
    if (!job->recording)
        return false;
    if (options->symfs) {
        job->root_fds[0] = open(options->symfs, O_PATH | O_DIRECTORY | O_CLOEXEC);
        if (job->root_fds[0] < 0)
            return fail_errno(error, "cannot open the --symfs folder %s", options->symfs);
    }
    if (options->vmlinux && !open_vmlinux(job, options->vmlinux, error))
        return false;
    job->writer = store_writer_reopen(path, error);
    return job->writer != NULL;
}

static void receive(const SymbolQuery *query, const FrameNaming *naming, void *data)
{
    Job *job = data;
    NamingLevel before = recording_frame(job->recording, query->frame_id)->naming.level;
    /* Without the binary's unwind tables, a debug file cannot tell where a function starts. */
    if (naming->level <= before || (naming->level == NAMING_BOUNDS && query->is_link_address))
        return;
    store_writer_name_frame(job->writer, query->frame_id, naming);
    bool gains_name = before < NAMING_SYMBOL && naming->level >= NAMING_SYMBOL;
    job->current->named_count += gains_name;
    job->current->unnamed_count -= gains_name;
    job->current->sourced_count += naming->level == NAMING_SOURCE;
}

static void name_from(Job *job, const DebugFiles *files, GArray *queries)
{
    g_autoptr(GError) error = NULL;
    SymbolRequest request = debug_files_request(files, true);
    if ((files->binary_fd >= 0 || files->debug_fd >= 0) &&
        !symbols_name(job->worker, &request, queries, receive, job, &error)) {
        g_free(job->current->failure);
        job->current->failure = g_strdup(error->message);
    }
}

static DebugFiles *download(Job *job, const DebugFiles *files)
{
    g_autoptr(GError) error = NULL;
    DebugFiles *downloaded = debug_files_download(files, job->worker, job->fetcher, &error);
    if (!downloaded) {
        job->current->failure = g_strconcat(
            "stopped fetching debug files from DEBUGINFOD_URLS: ", error->message, NULL);
        g_clear_pointer(&job->fetcher, worker_free);
    }
    return downloaded;
}

static void name_binary(Job *job, const RecordedBinary *binary, GArray *queries)
{
    DebugPlaces places = {binary->path, {job->root_fds[0], job->root_fds[1]}};
    if (binary->kind == BINARY_KERNEL) {
        g_autoptr(DebugFiles) files =
            debug_files_find(job->worker, &places, job->vmlinux_fd, job->vmlinux);
        name_from(job, files, queries);
        return;
    }
    g_autoptr(FileFacts) facts = NULL;
    g_auto(Descriptor) fd = debug_files_find_binary(job->worker, &places, binary->build_id, &facts);
    FileFacts recorded = {.build_id = job->current->build_id};
    g_autoptr(DebugFiles) files =
        debug_files_find(job->worker, &places, fd, facts ? facts : &recorded);
    g_autoptr(DebugFiles) downloaded = job->fetcher ? download(job, files) : NULL;
    name_from(job, downloaded ? downloaded : files, queries);
}

static SymbolQuery query_for(const Job *job, const RecordedFrame *frame)
{
    if (frame->binary->kind == BINARY_KERNEL)
        return (SymbolQuery){frame->offset - job->kernel_slide, true, frame->id};
    if (frame->naming.level == NAMING_NONE)
        return (SymbolQuery){frame->offset, false, frame->id};
    return (SymbolQuery){frame->naming.address, true, frame->id};
}

static SymbolizedBinary symbolize_binary(Job *job, const RecordedBinary *binary, GPtrArray *frames)
{
    bool has_id = binary->build_id && symbols_is_build_id(binary->build_id);
    SymbolizedBinary result = {
        .path = g_strdup(binary->path),
        .build_id = has_id ? g_strdup(binary->build_id) : NULL,
        .frame_count = frames->len,
    };
    g_autoptr(GArray) queries = g_array_new(FALSE, FALSE, sizeof(SymbolQuery));
    for (size_t i = 0; i < frames->len; i++) {
        const RecordedFrame *frame = frames->pdata[i];
        SymbolQuery query = query_for(job, frame);
        result.unnamed_count += frame->naming.level < NAMING_SYMBOL;
        if (frame->naming.level < NAMING_SOURCE)
            g_array_append_val(queries, query);
    }
    job->current = &result;
    if (has_id && queries->len)
        name_binary(job, binary, queries);
    job->current = NULL;
    return result;
}

static void symbolized_binary_clear(void *data)
{
    SymbolizedBinary *binary = data;
    g_free(binary->path);
    g_free(binary->build_id);
    g_free(binary->failure);
}

/* Maps each RecordedBinary to an array of its RecordedFrames. */
static GHashTable *frames_by_binary(const Recording *recording)
{
    GHashTable *groups = g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)g_ptr_array_unref);
    for (size_t i = 0; i < recording->frames->len; i++) {
        RecordedFrame *frame = &g_array_index(recording->frames, RecordedFrame, i);
        if (!g_hash_table_contains(groups, frame->binary))
            g_hash_table_insert(groups, (void *)frame->binary, g_ptr_array_new());
        g_ptr_array_add(g_hash_table_lookup(groups, frame->binary), frame);
    }
    return groups;
}

GArray *symbolize_recording(const char *path, const SymbolizeOptions *options, GError **error)
{
    g_auto(Job) job = {
        .worker = worker_new(SYMBOLS_SERVICE),
        .fetcher = debuginfod_is_configured() ? worker_new(DEBUGINFOD_SERVICE) : NULL,
        .root_fds = {-1, open("/", O_PATH | O_CLOEXEC)},
        .vmlinux_fd = -1,
    };
    if (!job_open(&job, path, options, error))
        return NULL;

    g_autoptr(GArray) results = g_array_new(FALSE, FALSE, sizeof(SymbolizedBinary));
    g_array_set_clear_func(results, symbolized_binary_clear);
    g_autoptr(GHashTable) groups = frames_by_binary(job.recording);
    for (size_t i = 0; i < job.recording->binaries->len; i++) {
        const RecordedBinary *binary = &g_array_index(job.recording->binaries, RecordedBinary, i);
        GPtrArray *frames = g_hash_table_lookup(groups, binary);
        if (frames &&
            (binary->kind == BINARY_ELF || (binary->kind == BINARY_KERNEL && job.vmlinux))) {
            SymbolizedBinary result = symbolize_binary(&job, binary, frames);
            g_array_append_val(results, result);
        }
    }
    return store_writer_finish(job.writer, error) ? g_steal_pointer(&results) : NULL;
}
