#include "recorder/symbolize.h"

#include "store/writer.h"

typedef struct {
    Recording *recording;
    RecordedFiles *files;
    StoreWriter *writer;
    SymbolizedBinary *current;
} Job;

static void job_clear(Job *job)
{
    g_clear_pointer(&job->writer, store_writer_free);
    g_clear_pointer(&job->files, recorded_files_free);
    g_clear_pointer(&job->recording, recording_free);
}

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Job, job_clear)

static bool job_open(Job *job, const char *path, const FileOptions *options, GError **error)
{
    job->recording = recording_open(path, error);
    job->files = job->recording ? recorded_files_new(job->recording, options, error) : NULL;
    job->writer = job->files ? store_writer_reopen(path, error) : NULL;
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

static void name_binary(Job *job, const RecordedBinary *binary, GArray *queries)
{
    const DebugFiles *files = recorded_files_find(job->files, binary, &job->current->failure);
    g_autoptr(GError) error = NULL;
    SymbolRequest request = debug_files_request(files, true);
    if ((files->binary_fd >= 0 || files->debug_fd >= 0) &&
        !symbols_name(recorded_files_worker(job->files), &request, queries, receive, job, &error)) {
        g_free(job->current->failure);
        job->current->failure = g_strdup(error->message);
    }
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
        SymbolQuery query = recorded_files_query(job->files, frame);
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

GArray *symbolize_recording(const char *path, const FileOptions *options, GError **error)
{
    g_auto(Job) job = {0};
    if (!job_open(&job, path, options, error))
        return NULL;

    g_autoptr(GArray) results = g_array_new(FALSE, FALSE, sizeof(SymbolizedBinary));
    g_array_set_clear_func(results, symbolized_binary_clear);
    g_autoptr(GHashTable) groups = frames_by_binary(job.recording);
    for (size_t i = 0; i < job.recording->binaries->len; i++) {
        const RecordedBinary *binary = &g_array_index(job.recording->binaries, RecordedBinary, i);
        GPtrArray *frames = g_hash_table_lookup(groups, binary);
        if (frames && recorded_files_cover(job.files, binary)) {
            SymbolizedBinary result = symbolize_binary(&job, binary, frames);
            g_array_append_val(results, result);
        }
    }
    return store_writer_finish(job.writer, error) ? g_steal_pointer(&results) : NULL;
}
