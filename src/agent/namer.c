#include "agent/namer.h"

#include <fcntl.h>
#include <inttypes.h>
#include <sys/stat.h>

#include "base/clock.h"
#include "base/descriptor.h"
#include "base/error.h"
#include "elf/target_file.h"
#include "model/script.h"
#include "symbols/debug_files.h"
#include "symbols/function_name.h"
#include "symbols/kernel_symbols.h"

#define MAX_PLACES 100000 /* in all; a binary that would pass it starts afresh */
#define KEEP_FILE_NS (600 * NS_PER_S)
#define KEEP_OTHER_NS (60 * NS_PER_S) /* these belong to one process */
#define MAX_KERNEL_READ_INTERVAL_NS (3600 * NS_PER_S)

/* The functions at some places of a binary, innermost first. */
typedef struct {
    NamingLevel level;
    uint32_t count;
    uint64_t round;             /* whose digest `frames` belong to */
    const DigestFrame **frames; /* `count` of them */
    char text[];                /* for each: the function and the file, each ending in NUL */
} Names;

typedef struct {
    Binary *binary;
    int64_t used_ns;
    GHashTable *places; /* Names by offset; NULL while it is wanted */
    GHashTable *names;  /* Names by a GBytes of their level and text */
    GArray *queries;    /* SymbolQuery */
    DebugFiles *files;
    bool has_failed;
    bool lacks_sources;
    uint32_t map_key; /* of a JIT's perf map, with its inode */
    ino_t map_inode;
} Subject;

struct Namer {
    Sink *warnings;
    Worker *worker;
    int host_root_fd;
    GHashTable *subjects; /* by Binary */
    Subject *last_subject;
    GPtrArray *frames; /* of the stack being converted */
    uint64_t round;
    int64_t round_ns;
    bool economises;
    KernelSymbols *kernel;
    /* An unknown address may be in a module that was loaded since. Reading takes a tenth of a
     * second and may not help, so it is repeated ever more rarely. */
    int64_t kernel_read_ns;
    int64_t kernel_read_interval_ns;
};

static void free_names(void *names)
{
    g_free(((Names *)names)->frames);
    g_free(names);
}

static void free_subject(void *data)
{
    g_autofree Subject *subject = data;
    g_hash_table_unref(subject->places);
    g_hash_table_unref(subject->names);
    g_array_unref(subject->queries);
    g_clear_pointer(&subject->files, debug_files_free);
    binary_unref(subject->binary);
}

Namer *namer_new(Sink *warnings)
{
    Namer *namer = g_new(Namer, 1);
    *namer = (Namer){
        .warnings = warnings,
        .worker = worker_new(SYMBOLS_SERVICE),
        .host_root_fd = open("/", O_PATH | O_CLOEXEC),
        .subjects = g_hash_table_new_full(NULL, NULL, NULL, free_subject),
        .frames = g_ptr_array_new(),
        .round = 1,
        .round_ns = clock_now_ns(),
        .kernel_read_interval_ns = 10 * NS_PER_S,
    };
    return namer;
}

void namer_free(Namer *namer)
{
    worker_free(namer->worker);
    descriptor_clear(&namer->host_root_fd);
    g_hash_table_unref(namer->subjects);
    g_ptr_array_unref(namer->frames);
    g_clear_pointer(&namer->kernel, kernel_symbols_free);
    g_free(namer);
}

static Subject *subject_of(Namer *namer, Binary *binary)
{
    if (namer->last_subject && namer->last_subject->binary == binary)
        return namer->last_subject;
    Subject *subject = g_hash_table_lookup(namer->subjects, binary);
    if (!subject) {
        subject = g_new(Subject, 1);
        *subject = (Subject){
            .binary = binary_ref(binary),
            .places = g_hash_table_new(NULL, NULL),
            .names = g_hash_table_new_full(g_bytes_hash, g_bytes_equal,
                                           (GDestroyNotify)g_bytes_unref, free_names),
            .queries = g_array_new(FALSE, FALSE, sizeof(SymbolQuery)),
        };
        g_hash_table_insert(namer->subjects, binary, subject);
    }
    /* One that failed is let go though in use, and so tried again: its worker may have been killed.
     */
    if (!subject->has_failed)
        subject->used_ns = namer->round_ns;
    return namer->last_subject = subject;
}

void namer_want(Namer *namer, const Stack *stack)
{
    for (const Frame *frame = stack->frames; frame < stack->frames + stack->frame_count; frame++) {
        Subject *subject = subject_of(namer, frame->binary);
        void *place = GSIZE_TO_POINTER(frame->offset);
        if (g_hash_table_contains(subject->places, place))
            continue;
        g_hash_table_insert(subject->places, place, NULL);
        g_array_append_vals(subject->queries, &(SymbolQuery){.position = frame->offset}, 1);
    }
}

static void remember(const SymbolQuery *query, const FrameNaming *naming, void *data)
{
    Subject *subject = data;
    if (!naming->name_count)
        return;
    GByteArray *text = g_byte_array_new();
    protocol_put(text, uint8_t, naming->level);
    for (const FrameName *name = naming->names; name < naming->names + naming->name_count; name++) {
        protocol_put_text(text, name->function);
        protocol_put_text(text, name->home ?: name->file);
    }
    size_t size = text->len - 1;
    g_autoptr(GBytes) key = g_byte_array_free_to_bytes(text);
    Names *names = g_hash_table_lookup(subject->names, key);
    if (!names) {
        names = g_malloc(sizeof *names + size);
        *names = (Names){naming->level, naming->name_count,
                         .frames = g_new(const DigestFrame *, naming->name_count)};
        memcpy(names->text, (const char *)g_bytes_get_data(key, NULL) + 1, size);
        g_hash_table_insert(subject->names, g_bytes_ref(key), names);
    }
    g_hash_table_insert(subject->places, GSIZE_TO_POINTER(query->position), names);
}

static bool look_up_in_file(Namer *namer, Subject *subject, GError **error)
{
    const Binary *binary = subject->binary;
    DebugPlaces places = {binary->path,
                          {binary->root ? binary->root->fd : -1, namer->host_root_fd}};
    if (!subject->files)
        subject->files = debug_files_of_mapped(namer->worker, &places, binary->fd, error);
    if (!subject->files)
        return false;
    /* A separate debug file's DWARF is compressed, and would stay unpacked in the worker. */
    if (debug_files_have_sources(subject->files) && subject->files->debug_fd < 0 &&
        !subject->lacks_sources && !namer->economises) {
        SymbolRequest request = debug_files_request(subject->files, true);
        g_autoptr(GError) cause = NULL;
        if (symbols_name(namer->worker, &request, subject->queries, remember, subject, &cause))
            return true;
        subject->lacks_sources = true;
        sink_warn(namer->warnings, "cannot read inlined functions for %s: %s.", binary->path,
                  cause->message);
    }
    SymbolRequest request = debug_files_request(subject->files, false);
    return symbols_name(namer->worker, &request, subject->queries, remember, subject, error);
}

static bool look_up_in_perf_map(Namer *namer, Subject *subject, GError **error)
{
    const Binary *binary = subject->binary;
    g_auto(Descriptor) fd = binary->root ? target_file_open(binary->root->fd, binary->path) : -1;
    struct stat map;
    if (fd < 0 || fstat(fd, &map) < 0)
        return true;
    if (!subject->map_key || map.st_ino != subject->map_inode)
        subject->map_key = symbols_new_key();
    subject->map_inode = map.st_ino;
    SymbolRequest request = {REQUEST_NAME_JIT, subject->map_key, .fds = {fd, -1, -1}};
    return symbols_name(namer->worker, &request, subject->queries, remember, subject, error);
}

static const char *find_in_kernel(Namer *namer, uint64_t address)
{
    const char *symbol = namer->kernel ? kernel_symbols_find(namer->kernel, address) : NULL;
    if (symbol || namer->round_ns < namer->kernel_read_ns)
        return symbol;
    g_autoptr(GError) error = NULL;
    g_clear_pointer(&namer->kernel, kernel_symbols_free);
    namer->kernel = kernel_symbols_read("/proc", &error);
    namer->kernel_read_ns = namer->round_ns + namer->kernel_read_interval_ns;
    namer->kernel_read_interval_ns =
        MIN(namer->kernel_read_interval_ns * 4, MAX_KERNEL_READ_INTERVAL_NS);
    if (namer->kernel)
        return kernel_symbols_find(namer->kernel, address);
    sink_warn(namer->warnings, "kernel frames have no names: %s.", error->message);
    return NULL;
}

/* For what no worker has named. A place that stays nameless is asked for again next time. */
static void name_here(Namer *namer, Subject *subject, const SymbolQuery *query)
{
    const Binary *binary = subject->binary;
    g_autofree char *made = NULL;
    FrameName name = {0};
    NamingLevel level = NAMING_SYMBOL;
    if (binary->kind == BINARY_SCRIPT) {
        name = script_frame_name(&(Frame){subject->binary, query->position});
        level = NAMING_SOURCE;
    } else if (binary->kind == BINARY_KERNEL) {
        const char *symbol = find_in_kernel(namer, query->position);
        made = symbol ? function_name_demangle(symbol) : NULL;
    } else if (binary->kind == BINARY_ELF) {
        g_autofree char *file = g_path_get_basename(binary->path);
        made = g_strdup_printf("%.255s+0x%" PRIx64, file, query->position);
        level = NAMING_BOUNDS;
    }
    name.function = name.function ?: made;
    if (name.function)
        remember(query, &(FrameNaming){level, .names = &name, .name_count = 1}, subject);
    else
        g_hash_table_remove(subject->places, GSIZE_TO_POINTER(query->position));
}

static void look_up_subject(Namer *namer, Subject *subject)
{
    g_autoptr(GError) error = NULL;
    if (!subject->has_failed && subject->binary->kind == BINARY_ELF)
        look_up_in_file(namer, subject, &error);
    else if (!subject->has_failed && subject->binary->kind == BINARY_JIT)
        look_up_in_perf_map(namer, subject, &error);
    if (error) {
        subject->has_failed = true;
        sink_warn(namer->warnings, "cannot read names from %s: %s.", subject->binary->path,
                  error->message);
    }
    for (guint i = 0; i < subject->queries->len; i++) {
        const SymbolQuery *query = &g_array_index(subject->queries, SymbolQuery, i);
        if (!g_hash_table_lookup(subject->places, GSIZE_TO_POINTER(query->position)))
            name_here(namer, subject, query);
    }
    g_array_unref(subject->queries);
    subject->queries = g_array_new(FALSE, FALSE, sizeof(SymbolQuery));
}

void namer_look_up(Namer *namer)
{
    GHashTableIter iterator;
    g_hash_table_iter_init(&iterator, namer->subjects);
    for (Subject *subject; g_hash_table_iter_next(&iterator, NULL, (void **)&subject);) {
        if (subject->queries->len)
            look_up_subject(namer, subject);
    }
}

static void add_frames(Namer *namer, Digest *digest, const Frame *frame)
{
    const Binary *binary = frame->binary;
    Names *names = g_hash_table_lookup(subject_of(namer, frame->binary)->places,
                                       GSIZE_TO_POINTER(frame->offset));
    /* A JIT's path has a PID in it, which would keep equal stacks apart. */
    DigestFrame named = {binary->kind == BINARY_JIT ? "[jit]" : binary->path, .kind = binary->kind};
    if (!names) {
        g_ptr_array_add(namer->frames, (void *)digest_frame(digest, &named));
        return;
    }
    const char *text = names->text;
    for (uint32_t i = 0; i < names->count; i++) {
        if (names->round != namer->round) {
            named.function = text;
            named.file = text + strlen(text) + 1;
            text = named.file + strlen(named.file) + 1;
            named.level = names->level;
            named.is_inlined = i + 1 < names->count;
            names->frames[i] = digest_frame(digest, &named);
        }
        g_ptr_array_add(namer->frames, (void *)names->frames[i]);
    }
    names->round = namer->round;
}

const DigestStack *namer_convert(Namer *namer, Digest *digest, const Stack *stack)
{
    g_ptr_array_set_size(namer->frames, 0);
    for (size_t i = 0; i < stack->frame_count; i++)
        add_frames(namer, digest, &stack->frames[i]);
    return digest_stack(digest, (const DigestFrame *const *)namer->frames->pdata,
                        namer->frames->len, stack->end);
}

static void forget_places(Subject *subject)
{
    g_hash_table_remove_all(subject->places);
    g_hash_table_remove_all(subject->names);
}

static bool is_deleted(const Subject *subject)
{
    struct stat file;
    return subject->files && fstat(subject->binary->fd, &file) == 0 && file.st_nlink == 0;
}

static void renew_worker(Namer *namer)
{
    worker_free(namer->worker);
    namer->worker = worker_new(SYMBOLS_SERVICE);
}

void namer_end_round(Namer *namer)
{
    namer->round++;
    namer->round_ns = clock_now_ns();
    namer->last_subject = NULL;
    size_t place_count = 0;
    bool worker_pins_deleted = false;
    GHashTableIter iterator;
    g_hash_table_iter_init(&iterator, namer->subjects);
    for (Subject *subject; g_hash_table_iter_next(&iterator, NULL, (void **)&subject);) {
        BinaryKind kind = subject->binary->kind;
        bool is_lasting = kind == BINARY_KERNEL || subject->files || subject->has_failed;
        /* Generated code is replaced at the same address. */
        if (kind == BINARY_JIT || place_count + g_hash_table_size(subject->places) > MAX_PLACES)
            forget_places(subject);
        place_count += g_hash_table_size(subject->places);
        if (namer->round_ns - subject->used_ns > (is_lasting ? KEEP_FILE_NS : KEEP_OTHER_NS)) {
            worker_pins_deleted |= is_deleted(subject);
            g_hash_table_iter_remove(&iterator);
        }
    }
    /* Its cache would keep each replaced release of a service on the disk. */
    if (worker_pins_deleted)
        renew_worker(namer);
}

void namer_economise(Namer *namer)
{
    namer->economises = true;
    g_hash_table_remove_all(namer->subjects);
    renew_worker(namer);
}
