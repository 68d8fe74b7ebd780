#include "symbols/debug_files.h"

#include <fcntl.h>

#include "base/descriptor.h"
#include "base/error.h"
#include "elf/target_file.h"
#include "symbols/debuginfod.h"

#define DEBUG_FOLDER "/usr/lib/debug"

static GPtrArray *paths_by_build_id(const char *id)
{
    GPtrArray *paths = g_ptr_array_new_with_free_func(g_free);
    if (id) {
        g_ptr_array_add(paths,
                        g_strdup_printf(DEBUG_FOLDER "/.build-id/%.2s/%s.debug", id, id + 2));
        g_ptr_array_add(paths, g_strdup_printf("/.build-id/%.2s/%s.debug", id, id + 2));
    }
    return paths;
}

/* GDB's places, and the top of the root, which for --symfs may be a plain folder of files. */
static GPtrArray *debug_paths(const char *binary_path, const FileFacts *facts)
{
    GPtrArray *paths = paths_by_build_id(facts->build_id);
    g_autofree char *folder = g_path_get_dirname(binary_path);
    g_autofree char *base = g_path_get_basename(binary_path);
    g_autofree char *usual_name = g_strconcat(base, ".debug", NULL);
    const char *name =
        facts->link_name && !strchr(facts->link_name, '/') ? facts->link_name : usual_name;
    g_ptr_array_add(paths, g_build_filename(folder, name, NULL));
    g_ptr_array_add(paths, g_build_filename(folder, ".debug", name, NULL));
    g_ptr_array_add(paths, g_build_filename(DEBUG_FOLDER, folder, name, NULL));
    g_ptr_array_add(paths, g_build_filename(DEBUG_FOLDER, folder, base, NULL));
    g_ptr_array_add(paths, g_strdup(name));
    g_ptr_array_add(paths, g_strdup(base));
    return paths;
}

/* Opens in turn each path that exists, under one root and then under the other. */
typedef struct {
    const DebugPlaces *places;
    GPtrArray *paths;
    size_t tried_count;
    const char *path; /* of the last one opened */
} Candidates;

static int next_candidate(Candidates *candidates)
{
    size_t path_count = candidates->paths->len;
    while (candidates->tried_count < path_count * G_N_ELEMENTS(candidates->places->root_fds)) {
        int root_fd = candidates->places->root_fds[candidates->tried_count / path_count];
        candidates->path = candidates->paths->pdata[candidates->tried_count++ % path_count];
        int fd = root_fd < 0 ? -1 : target_file_open(root_fd, candidates->path);
        if (fd >= 0)
            return fd;
    }
    return -1;
}

static FileFacts *facts_if_built_as(Worker *worker, int fd, const char *build_id)
{
    g_autoptr(FileFacts) facts = fd < 0 ? NULL : symbols_describe(worker, fd, 0, NULL);
    return facts && g_strcmp0(facts->build_id, build_id) == 0 ? g_steal_pointer(&facts) : NULL;
}

static int find_built_as(Worker *worker, Candidates *candidates, const char *build_id,
                         FileFacts **facts)
{
    for (int fd; (fd = next_candidate(candidates)) >= 0; close(fd)) {
        *facts = facts_if_built_as(worker, fd, build_id);
        if (*facts)
            return fd;
    }
    return -1;
}

int debug_files_find_binary(Worker *worker, const DebugPlaces *places, const char *build_id,
                            FileFacts **facts)
{
    g_autoptr(GPtrArray) paths = g_ptr_array_new_with_free_func(g_free);
    g_ptr_array_add(paths, g_strdup(places->path));
    g_ptr_array_add(paths, g_path_get_basename(places->path));
    return find_built_as(worker, &(Candidates){.places = places, .paths = paths}, build_id, facts);
}

static FileFacts *facts_if_debug_file(Worker *worker, int fd, const FileFacts *binary)
{
    if (binary->build_id)
        return facts_if_built_as(worker, fd, binary->build_id);
    g_autoptr(FileFacts) facts =
        binary->link_name ? symbols_describe(worker, fd, DESCRIBE_CRC, NULL) : NULL;
    return facts && facts->crc == binary->link_crc ? g_steal_pointer(&facts) : NULL;
}

static void expect_dwarf(DebugFiles *files, const FileFacts *facts)
{
    files->has_dwarf = facts->has_dwarf;
    g_free(files->alternate_id);
    files->alternate_id = g_strdup(facts->alternate_id);
}

/* Takes the descriptor if the file has more to offer than those so far. */
static void offer_debug_file(DebugFiles *files, Descriptor *fd, const FileFacts *facts)
{
    if (facts->has_dwarf || (facts->has_symtab && files->debug_fd < 0)) {
        descriptor_clear(&files->debug_fd);
        files->debug_fd = descriptor_steal(fd);
        expect_dwarf(files, facts);
    }
}

/* A relative link counts from the folder of the file that has it. */
static void find_alternate(DebugFiles *files, Worker *worker, const DebugPlaces *places,
                           const char *linking_path, const char *link)
{
    if (!files->alternate_id || !link)
        return;
    g_autoptr(GPtrArray) paths = paths_by_build_id(files->alternate_id);
    g_autofree char *folder = g_path_get_dirname(g_path_is_absolute(link) ? "/" : linking_path);
    g_ptr_array_add(paths, g_build_filename(folder, link, NULL));
    g_ptr_array_add(paths, g_path_get_basename(link));
    g_autoptr(FileFacts) facts = NULL;
    files->alternate_fd = find_built_as(worker, &(Candidates){.places = places, .paths = paths},
                                        files->alternate_id, &facts);
}

DebugFiles *debug_files_find(Worker *worker, const DebugPlaces *places, int binary_fd,
                             const FileFacts *facts)
{
    DebugFiles *files = g_new(DebugFiles, 1);
    *files = (DebugFiles){
        .key = symbols_new_key(),
        .label = g_path_get_basename(facts->soname ? facts->soname : places->path),
        .build_id = g_strdup(facts->build_id),
        .binary_fd = binary_fd,
        .debug_fd = -1,
        .alternate_fd = -1,
    };
    if (facts->has_dwarf) {
        expect_dwarf(files, facts);
        find_alternate(files, worker, places, places->path, facts->alternate_path);
    }
    g_autoptr(GPtrArray) paths = debug_paths(places->path, facts);
    Candidates candidates = {.places = places, .paths = paths};
    while (!files->has_dwarf) {
        g_auto(Descriptor) fd = next_candidate(&candidates);
        if (fd < 0)
            break;
        g_autoptr(FileFacts) found = facts_if_debug_file(worker, fd, facts);
        if (found)
            offer_debug_file(files, &fd, found);
        if (found && found->has_dwarf)
            find_alternate(files, worker, places, candidates.path, found->alternate_path);
    }
    return files;
}

static int copy_descriptor(int fd)
{
    return fd < 0 ? -1 : fcntl(fd, F_DUPFD_CLOEXEC, 0);
}

DebugFiles *debug_files_of_mapped(Worker *worker, const DebugPlaces *places, int binary_fd,
                                  GError **error)
{
    if (binary_fd < 0) {
        error_set(error, ERROR_INPUT,
                  "it could not be opened, as it was already gone or is not readable");
        return NULL;
    }
    g_autoptr(FileFacts) facts = symbols_describe(worker, binary_fd, 0, error);
    return facts ? debug_files_find(worker, places, binary_fd, facts) : NULL;
}

DebugFiles *debug_files_download(const DebugFiles *files, Worker *worker, Worker *fetcher,
                                 GError **error)
{
    g_autoptr(DebugFiles) copy = g_new(DebugFiles, 1);
    *copy = (DebugFiles){
        .key = symbols_new_key(),
        .label = g_strdup(files->label),
        .build_id = g_strdup(files->build_id),
        .binary_fd = files->binary_fd,
        .debug_fd = copy_descriptor(files->debug_fd),
        .alternate_fd = copy_descriptor(files->alternate_fd),
        .has_dwarf = files->has_dwarf,
        .alternate_id = g_strdup(files->alternate_id),
    };
    if (!copy->has_dwarf && copy->build_id) {
        g_auto(Descriptor) fd = -1;
        if (!debuginfod_fetch(fetcher, copy->build_id, &fd, error))
            return NULL;
        g_autoptr(FileFacts) facts = facts_if_built_as(worker, fd, copy->build_id);
        if (facts)
            offer_debug_file(copy, &fd, facts);
    }
    if (copy->alternate_id && copy->alternate_fd < 0) {
        g_auto(Descriptor) fd = -1;
        if (!debuginfod_fetch(fetcher, copy->alternate_id, &fd, error))
            return NULL;
        g_autoptr(FileFacts) facts = facts_if_built_as(worker, fd, copy->alternate_id);
        copy->alternate_fd = facts ? descriptor_steal(&fd) : -1;
    }
    return g_steal_pointer(&copy);
}

void debug_files_free(DebugFiles *files)
{
    descriptor_clear(&files->debug_fd);
    descriptor_clear(&files->alternate_fd);
    g_free(files->label);
    g_free(files->build_id);
    g_free(files->alternate_id);
    g_free(files);
}

bool debug_files_have_sources(const DebugFiles *files)
{
    return files->has_dwarf && (!files->alternate_id || files->alternate_fd >= 0);
}

SymbolRequest debug_files_request(const DebugFiles *files, bool with_sources)
{
    return (SymbolRequest){
        .kind = REQUEST_NAME_ELF,
        .key = files->key,
        .with_sources = with_sources && debug_files_have_sources(files),
        .fds = {files->binary_fd, files->debug_fd, files->alternate_fd},
        .label = files->label,
    };
}
