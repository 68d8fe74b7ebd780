/* Frames pass through up to three lanes, each with its own worker, so that a slow one holds up only
 * those after it: symbols, then downloads where debug files are missing, then sources. */
#include "recorder/naming.h"

#include <fcntl.h>

#include "base/clock.h"
#include "base/descriptor.h"
#include "base/error.h"
#include "recorder/jit_naming.h"
#include "recorder/lane.h"
#include "symbols/debug_files.h"
#include "symbols/debuginfod.h"

#define DOWNLOAD_GRACE_NS (5 * NS_PER_S) /* how long the end of a recording waits for servers */
/* Opening DWARF is dear, so a short command has its CPUs to itself first. */
#define SOURCES_DELAY_NS (10 * NS_PER_S)

enum {
    SYMBOLS,
    DOWNLOADS,
    SOURCES,
    LANE_COUNT
};

/* A lane sets a member before it passes frames on, and it does not change afterwards. */
typedef struct {
    Binary *binary;
    JitNaming *jit;
    DebugFiles *files;      /* set by the symbols lane */
    DebugFiles *downloaded; /* set by the downloads lane */
    bool has_failed[LANE_COUNT];
} Subject;

struct Naming {
    StoreWriter *writer;
    Sink *warnings;
    int host_root_fd;
    GHashTable *subjects; /* by Binary */
    GPtrArray *jit_subjects;
    KernelNaming *kernel;
    Lane *lanes[LANE_COUNT];
    Worker *workers[LANE_COUNT];
    Worker *fetcher;
    int64_t downloads_deadline_ns; /* 0 until the end */
    int may_download;              /* atomic */
    int is_stopping;               /* atomic */
};

G_GNUC_PRINTF(2, 3) static void warn(Naming *naming, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *message = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    if (!g_atomic_int_get(&naming->is_stopping))
        naming->warnings->warning(naming->warnings, message);
}

static void store(const SymbolQuery *query, const FrameNaming *found, void *writer)
{
    if (found->level != NAMING_NONE)
        store_writer_name_frame(writer, query->frame_id, found);
}

static bool find_files(Naming *naming, Subject *subject, GError **error)
{
    const Binary *binary = subject->binary;
    DebugPlaces places = {binary->path,
                          {binary->root ? binary->root->fd : -1, naming->host_root_fd}};
    subject->files = debug_files_of_mapped(naming->workers[SYMBOLS], &places, binary->fd, error);
    if (subject->files && subject->files->build_id)
        store_writer_set_build_id(naming->writer, binary->id, subject->files->build_id);
    return subject->files != NULL;
}

static bool name_elf_symbols(Naming *naming, Subject *subject, GArray *queries, GError **error)
{
    if (!subject->files && !find_files(naming, subject, error))
        return false;
    SymbolRequest request = debug_files_request(subject->files, false);
    if (!symbols_name(naming->workers[SYMBOLS], &request, queries, store, naming->writer, error))
        return false;
    if (debug_files_have_sources(subject->files))
        lane_push(naming->lanes[SOURCES], subject, queries);
    else if (debuginfod_is_configured())
        lane_push(naming->lanes[DOWNLOADS], subject, queries);
    return true;
}

static void name_symbols(void *item, GArray *queries, void *data)
{
    Naming *naming = data;
    Subject *subject = item;
    g_autoptr(GError) error = NULL;
    if (subject->has_failed[SYMBOLS])
        return;
    if (subject->binary->kind == BINARY_KERNEL)
        kernel_naming_add(naming->kernel, subject->binary, queries);
    else if (subject->binary->kind == BINARY_JIT)
        jit_naming_add(subject->jit, naming->workers[SYMBOLS], queries, &error);
    else if (subject->binary->kind == BINARY_ELF)
        name_elf_symbols(naming, subject, queries, &error);
    subject->has_failed[SYMBOLS] = error != NULL;
    if (error)
        warn(naming, "cannot read names from %s: %s.", subject->binary->path, error->message);
}

static void stop_downloads(Naming *naming, const char *reason)
{
    if (g_atomic_int_compare_and_exchange(&naming->may_download, true, false)) {
        warn(naming,
             "stopped fetching debug files from DEBUGINFOD_URLS: %s. 'sonde symbolize' "
             "can fetch the rest.",
             reason);
    }
    worker_cancel(naming->fetcher);
}

static void download(void *item, GArray *queries, void *data)
{
    Naming *naming = data;
    Subject *subject = item;
    if (!subject->downloaded && g_atomic_int_get(&naming->may_download)) {
        g_autoptr(GError) error = NULL;
        subject->downloaded = debug_files_download(subject->files, naming->workers[DOWNLOADS],
                                                   naming->fetcher, &error);
        if (error)
            stop_downloads(naming, error->message);
    }
    const DebugFiles *files = subject->downloaded;
    if (files && (files->debug_fd >= 0 || files->alternate_fd >= 0))
        lane_push(naming->lanes[SOURCES], subject, queries);
}

static void name_sources(void *item, GArray *queries, void *data)
{
    Naming *naming = data;
    Subject *subject = item;
    if (subject->has_failed[SOURCES])
        return;
    g_autoptr(GError) error = NULL;
    SymbolRequest request =
        debug_files_request(subject->downloaded ? subject->downloaded : subject->files, true);
    if (!symbols_name(naming->workers[SOURCES], &request, queries, store, naming->writer, &error)) {
        subject->has_failed[SOURCES] = true;
        warn(naming, "cannot read lines and inlined functions for %s: %s.", subject->binary->path,
             error->message);
    }
}

static void subject_free(void *data)
{
    Subject *subject = data;
    g_clear_pointer(&subject->jit, jit_naming_free);
    g_clear_pointer(&subject->files, debug_files_free);
    g_clear_pointer(&subject->downloaded, debug_files_free);
    binary_unref(subject->binary);
    g_free(subject);
}

Naming *naming_new(StoreWriter *writer, Sink *warnings)
{
    static const LaneFunction functions[LANE_COUNT] = {name_symbols, download, name_sources};
    Naming *naming = g_new(Naming, 1);
    *naming = (Naming){
        .writer = writer,
        .warnings = warnings,
        .host_root_fd = open("/", O_PATH | O_CLOEXEC),
        .subjects = g_hash_table_new_full(NULL, NULL, NULL, subject_free),
        .jit_subjects = g_ptr_array_new(),
        .kernel = kernel_naming_new(writer, warnings),
        .fetcher = worker_new(DEBUGINFOD_SERVICE),
        .may_download = true,
    };
    for (size_t i = 0; i < LANE_COUNT; i++) {
        naming->workers[i] = worker_new(SYMBOLS_SERVICE);
        naming->lanes[i] = lane_new(functions[i], naming, i == SOURCES ? SOURCES_DELAY_NS : 0);
    }
    return naming;
}

void naming_adopt(Naming *naming, EarlySymbols *early)
{
    kernel_naming_adopt(naming->kernel, early);
}

void naming_free(Naming *naming)
{
    if (!naming)
        return;
    g_atomic_int_set(&naming->is_stopping, true);
    worker_cancel(naming->fetcher);
    for (size_t i = 0; i < LANE_COUNT; i++)
        worker_cancel(naming->workers[i]);
    for (size_t i = 0; i < LANE_COUNT; i++) {
        lane_free(naming->lanes[i]);
        worker_free(naming->workers[i]);
    }
    worker_free(naming->fetcher);
    kernel_naming_free(naming->kernel);
    g_ptr_array_unref(naming->jit_subjects);
    g_hash_table_unref(naming->subjects);
    descriptor_clear(&naming->host_root_fd);
    g_free(naming);
}

static Subject *subject_of(Naming *naming, Binary *binary)
{
    Subject *subject = g_hash_table_lookup(naming->subjects, binary);
    if (subject)
        return subject;
    subject = g_new0(Subject, 1);
    subject->binary = binary_ref(binary);
    g_hash_table_insert(naming->subjects, binary, subject);
    if (binary->kind == BINARY_JIT) {
        subject->jit = jit_naming_new(naming->writer, binary);
        g_ptr_array_add(naming->jit_subjects, subject);
    }
    return subject;
}

static void recheck_perf_maps(Naming *naming)
{
    g_autoptr(GArray) none = g_array_new(FALSE, FALSE, sizeof(SymbolQuery));
    for (size_t i = 0; i < naming->jit_subjects->len; i++)
        lane_push(naming->lanes[SYMBOLS], naming->jit_subjects->pdata[i], none);
}

static int compare_binaries(const void *left, const void *right)
{
    uint32_t a = ((const StoredFrame *)left)->frame.binary->id;
    uint32_t b = ((const StoredFrame *)right)->frame.binary->id;
    return (a > b) - (a < b);
}

void naming_add(Naming *naming, GArray *frames, int64_t deadline_ns)
{
    g_array_sort(frames, compare_binaries);
    g_autoptr(GArray) queries = g_array_new(FALSE, FALSE, sizeof(SymbolQuery));
    for (size_t i = 0; i < frames->len; i++) {
        const StoredFrame *stored = &g_array_index(frames, StoredFrame, i);
        SymbolQuery query = {.position = stored->frame.offset, .frame_id = stored->id};
        g_array_append_val(queries, query);
        if (i + 1 == frames->len || stored[1].frame.binary != stored->frame.binary) {
            lane_push(naming->lanes[SYMBOLS], subject_of(naming, stored->frame.binary), queries);
            g_array_set_size(queries, 0);
        }
    }
    g_array_unref(frames);
    recheck_perf_maps(naming);
    lane_wait(naming->lanes[SYMBOLS], deadline_ns);
}

bool naming_finish(Naming *naming, int64_t deadline_ns)
{
    if (!naming->downloads_deadline_ns) {
        naming->downloads_deadline_ns = clock_now_ns() + DOWNLOAD_GRACE_NS;
        recheck_perf_maps(naming);
    }
    if (!lane_wait(naming->lanes[SYMBOLS], deadline_ns))
        return false;
    if (naming->downloads_deadline_ns <= deadline_ns &&
        !lane_wait(naming->lanes[DOWNLOADS], naming->downloads_deadline_ns))
        stop_downloads(naming, "the recording ended before the server had sent them");
    return lane_wait(naming->lanes[DOWNLOADS], deadline_ns) &&
           lane_wait(naming->lanes[SOURCES], deadline_ns);
}
