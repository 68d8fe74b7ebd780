#include "recorder/listing.h"

#include <sys/stat.h>

#include "base/clock.h"
#include "base/descriptor.h"
#include "base/text.h"
#include "elf/target_file.h"
#include "symbols/disassembly.h"
#include "symbols/sorted.h"

#define MAX_SOURCE_BYTES (64 << 20)

static bool changed_after(const struct stat *status, const Recording *recording, int64_t time_ns)
{
    return status->st_mtim.tv_sec > INT64_MAX / NS_PER_S - 1 ||
           status->st_mtim.tv_sec * NS_PER_S + status->st_mtim.tv_nsec >
               recording_realtime_ns(recording, time_ns);
}

static char *check_binary(const DebugFiles *found, const Recording *recording,
                          const RecordedBinary *binary)
{
    struct stat status;
    if (fstat(found->binary_fd, &status) < 0) {
        return g_strdup_printf("%s is missing or was rebuilt. Give the recorded one with --symfs.",
                               binary->path);
    }
    if (!binary->build_id && changed_after(&status, recording, recording->start_ns))
        return g_strdup_printf("%s has no build id, and changed after the start.", binary->path);
    return NULL;
}

static bool add_functions(Listing *listing, Worker *worker, const SymbolRequest *request,
                          GArray *queries, GError **error)
{
    g_autoptr(GArray) code = g_array_new(FALSE, FALSE, sizeof(CodeLine));
    uint64_t end = 0;
    sorted_sort(queries);
    for (guint i = 0; i < queries->len; i++) {
        const SymbolQuery *query = &g_array_index(queries, SymbolQuery, i);
        if (query->position < end)
            continue;
        g_array_set_size(code, 0);
        if (!symbols_disassemble(worker, request, query, code, listing->texts, error))
            return false;
        for (guint j = 0; j < code->len; j++) {
            ListedInstruction instruction = {.code = g_array_index(code, CodeLine, j)};
            if (instruction.code.address < end)
                continue;
            end = instruction.code.address + instruction.code.size;
            g_array_append_val(listing->instructions, instruction);
        }
    }
    return true;
}

static const char *keep(Listing *listing, const char *text)
{
    return text ? g_string_chunk_insert_const(listing->texts, text) : NULL;
}

static void receive_names(const SymbolQuery *query, const FrameNaming *naming, void *data)
{
    Listing *listing = data;
    ListedInstruction *instruction =
        &g_array_index(listing->instructions, ListedInstruction, query->frame_id);
    instruction->names = g_new(FrameName, naming->name_count);
    instruction->name_count = naming->name_count;
    for (size_t i = 0; i < naming->name_count; i++) {
        const FrameName *name = &naming->names[i];
        instruction->names[i] =
            (FrameName){keep(listing, name->function), keep(listing, name->file), name->line, NULL};
    }
}

static bool add_names(Listing *listing, Worker *worker, const SymbolRequest *request,
                      GError **error)
{
    g_autoptr(GArray) queries = g_array_new(FALSE, FALSE, sizeof(SymbolQuery));
    for (guint i = 0; i < listing->instructions->len; i++) {
        uint64_t address = g_array_index(listing->instructions, ListedInstruction, i).code.address;
        g_array_append_vals(queries, &(SymbolQuery){address, true, i}, 1);
    }
    return symbols_name(worker, request, queries, receive_names, listing, error);
}

/* Returns the problem, if any. */
static char *fill(Listing *listing, RecordedFiles *files, const Recording *recording,
                  const GPtrArray *frames)
{
    const RecordedBinary *binary = ((const RecordedFrame *)frames->pdata[0])->binary;
    if (binary->kind == BINARY_SCRIPT || recording_is_imported(recording))
        return NULL;
    if (!recorded_files_cover(files, binary)) {
        return g_strdup(binary->kind == BINARY_KERNEL
                            ? "Give the kernel's image with --vmlinux."
                            : "This code was made at run time, and is in no file.");
    }
    for (guint i = 1; i < frames->len; i++) {
        if (g_strcmp0(((const RecordedFrame *)frames->pdata[i])->binary->build_id,
                      binary->build_id))
            return g_strdup("Several builds of this file ran. Choose one with --pid.");
    }
    if (!has_disassembler())
        return g_strdup("Capstone is not installed, or this sonde was built without it.");
    g_autofree char *fetch_failure = NULL;
    const DebugFiles *found = recorded_files_find(files, binary, &fetch_failure);
    char *problem = check_binary(found, recording, binary);
    if (problem)
        return problem;

    g_autoptr(GArray) queries = g_array_new(FALSE, FALSE, sizeof(SymbolQuery));
    for (guint i = 0; i < frames->len; i++) {
        SymbolQuery query = recorded_files_query(files, frames->pdata[i]);
        g_array_append_val(queries, query);
    }
    g_autoptr(GError) error = NULL;
    SymbolRequest request = debug_files_request(found, true);
    Worker *worker = recorded_files_worker(files);
    if (!add_functions(listing, worker, &request, queries, &error) ||
        !add_names(listing, worker, &request, &error))
        return g_strdup_printf("Cannot read %s: %s.", binary->path, error->message);
    if (!listing->instructions->len)
        return g_strdup("The function has no known bounds, is over 1 MB, or is 32-bit code.");
    return fetch_failure ? g_strdup_printf("Sonde %s.", fetch_failure) : NULL;
}

static void clear_instruction(void *instruction)
{
    g_free(((ListedInstruction *)instruction)->names);
}

Listing *listing_new(RecordedFiles *files, const Recording *recording, const GPtrArray *frames)
{
    Listing *listing = g_new(Listing, 1);
    listing->instructions = g_array_new(FALSE, FALSE, sizeof(ListedInstruction));
    g_array_set_clear_func(listing->instructions, clear_instruction);
    listing->texts = g_string_chunk_new(1 << 16);
    listing->problem = fill(listing, files, recording, frames);
    return listing;
}

void listing_free(Listing *listing)
{
    g_array_unref(listing->instructions);
    g_string_chunk_free(listing->texts);
    g_free(listing->problem);
    g_free(listing);
}

static int open_source(const char *path, const char *folder)
{
    for (const char *tail = path; folder && tail; tail = strchr(tail + 1, '/')) {
        g_autofree char *candidate = g_build_filename(folder, tail, NULL);
        int fd = target_file_open_link(candidate);
        if (fd >= 0)
            return fd;
    }
    return target_file_open_link(path);
}

char **listing_read_source(const Recording *recording, const char *path, const char *folder,
                           bool *is_newer)
{
    g_auto(Descriptor) fd = *path ? open_source(path, folder) : -1;
    struct stat status;
    if (fstat(fd, &status) < 0 || !status.st_size || status.st_size > MAX_SOURCE_BYTES)
        return NULL;
    g_autofree char *text = g_malloc0(status.st_size + 1);
    if (pread(fd, text, status.st_size, 0) < 0)
        return NULL;
    *is_newer = changed_after(&status, recording, recording->start_ns);
    char **lines =
        g_strsplit(text + (g_str_has_prefix(text, UTF8_BOM) ? strlen(UTF8_BOM) : 0), "\n", -1);
    for (char **line = lines; *line; line++)
        g_strchomp(*line);
    return lines;
}
