#include "capture/probes/function_names.h"

#include <fcntl.h>
#include <sys/stat.h>

#include "base/descriptor.h"
#include "base/error.h"
#include "elf/target_file.h"
#include "symbols/debug_files.h"

typedef struct {
    int fd;
    DebugFiles *files;     /* NULL if the binary is unreadable */
    GHashTable *functions; /* FunctionName by file offset */
} NamedBinary;

struct FunctionNames {
    Worker *worker;
    GHashTable *binaries; /* by inode and path */
    GStringChunk *texts;
};

static void named_binary_free(NamedBinary *binary)
{
    g_clear_pointer(&binary->files, debug_files_free);
    descriptor_clear(&binary->fd);
    g_hash_table_unref(binary->functions);
    g_free(binary);
}

FunctionNames *function_names_new(void)
{
    FunctionNames *names = g_new(FunctionNames, 1);
    *names = (FunctionNames){.worker = worker_new(SYMBOLS_SERVICE),
                             .binaries = g_hash_table_new_full(g_str_hash, g_str_equal, g_free,
                                                               (GDestroyNotify)named_binary_free),
                             .texts = g_string_chunk_new(4096)};
    return names;
}

void function_names_free(FunctionNames *names)
{
    worker_free(names->worker);
    g_hash_table_unref(names->binaries);
    g_string_chunk_free(names->texts);
    g_free(names);
}

/* Takes `fd`, and gives it back only if it is the file that the target mapped. */
static int keep_if_inode(int fd, uint64_t inode)
{
    struct stat status;
    if (fd >= 0 && (fstat(fd, &status) != 0 || status.st_ino != inode))
        descriptor_clear(&fd);
    return fd;
}

static NamedBinary *open_binary(FunctionNames *names, const FunctionPlace *place)
{
    g_autofree char *root_link = g_strdup_printf("/proc/%d/root", place->pid);
    g_autofree char *program_link = g_strdup_printf("/proc/%d/exe", place->pid);
    g_auto(Descriptor) their_root = open(root_link, O_PATH | O_DIRECTORY | O_CLOEXEC);
    g_auto(Descriptor) our_root = open("/", O_PATH | O_DIRECTORY | O_CLOEXEC);
    int fd = keep_if_inode(target_file_open_link(program_link), place->inode);
    if (fd < 0) {
        int root = their_root >= 0 ? their_root : our_root;
        fd = keep_if_inode(target_file_open(root, place->path), place->inode);
    }
    NamedBinary *binary = g_new(NamedBinary, 1);
    *binary = (NamedBinary){.fd = fd, .functions = g_hash_table_new_full(NULL, NULL, NULL, g_free)};
    g_autoptr(FileFacts) facts = fd >= 0 ? symbols_describe(names->worker, fd, 0, NULL) : NULL;
    DebugPlaces places = {.path = place->path, .root_fds = {their_root, our_root}};
    if (facts)
        binary->files = debug_files_find(names->worker, &places, fd, facts);
    return binary;
}

typedef struct {
    GStringChunk *texts;
    FunctionName *name;
} Answer;

static void receive(const SymbolQuery *query, const FrameNaming *naming, void *data)
{
    (void)query;
    Answer *answer = data;
    if (naming->level < NAMING_SYMBOL || !naming->name_count)
        return;
    answer->name->function =
        g_string_chunk_insert(answer->texts, naming->names[naming->name_count - 1].function);
    if (naming->symbol)
        answer->name->symbol = g_string_chunk_insert(answer->texts, naming->symbol);
}

static FunctionName *ask(FunctionNames *names, NamedBinary *binary, uint64_t file_offset)
{
    Answer answer = {names->texts, g_new0(FunctionName, 1)};
    SymbolRequest request = debug_files_request(binary->files, false);
    g_autoptr(GArray) queries = g_array_new(FALSE, FALSE, sizeof(SymbolQuery));
    SymbolQuery query = {.position = file_offset};
    g_array_append_val(queries, query);
    /* A file that stalls the worker gets to do so once. */
    if (!symbols_name(names->worker, &request, queries, receive, &answer, NULL))
        g_clear_pointer(&binary->files, debug_files_free);
    return answer.name;
}

const FunctionName *function_names_find(FunctionNames *names, const FunctionPlace *place,
                                        GError **error)
{
    g_autofree char *key = g_strdup_printf("%" G_GUINT64_FORMAT " %s", place->inode, place->path);
    NamedBinary *binary = g_hash_table_lookup(names->binaries, key);
    if (!binary) {
        binary = open_binary(names, place);
        g_hash_table_insert(names->binaries, g_steal_pointer(&key), binary);
    }
    void *offset = GSIZE_TO_POINTER(place->file_offset);
    FunctionName *name = g_hash_table_lookup(binary->functions, offset);
    if (!name && binary->files) {
        name = ask(names, binary, place->file_offset);
        g_hash_table_insert(binary->functions, offset, name);
    }
    if (name && name->function)
        return name;
    error_set(error, ERROR_INPUT, "--trace cannot match some instrumented functions of %s: %s",
              *place->path ? place->path : "a process without /proc",
              binary->files ? "they have no symbols. Use a build that is not stripped."
                            : "the file is unreadable, or was replaced.");
    return NULL;
}
