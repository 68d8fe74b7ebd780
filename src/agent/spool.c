#include "agent/spool.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/stat.h>

#include "base/descriptor.h"
#include "base/error.h"
#include "base/random.h"

#define BLOCK_BYTES 4096
#define MAX_UNSAVED_BYTES (8 << 20)
#define NAME_FORMAT "%016" PRIx64 "-%016" PRIx64 ".batch"
#define ID_OFFSET 17
#define PARTIAL_NAME "partial"

static char *path_of(const Spool *spool, const SpoolEntry *entry)
{
    return g_strdup_printf("%s/" NAME_FORMAT, spool->path, entry->sequence, entry->id);
}

static int64_t in_blocks(int64_t size_bytes)
{
    return (size_bytes + BLOCK_BYTES - 1) / BLOCK_BYTES * BLOCK_BYTES;
}

static int by_sequence(const void *first, const void *second, G_GNUC_UNUSED void *data)
{
    const SpoolEntry *a = first, *b = second;
    return (a->sequence > b->sequence) - (a->sequence < b->sequence);
}

/* Files with other names are not ours, and are left alone. */
static void find_entry(Spool *spool, const char *name)
{
    if (!g_regex_match_simple("^[0-7][0-9a-f]{15}-[0-9a-f]{16}\\.batch$", name, G_REGEX_RAW, 0))
        return;
    g_autofree SpoolEntry *entry = g_new0(SpoolEntry, 1);
    entry->sequence = g_ascii_strtoull(name, NULL, 16);
    entry->id = g_ascii_strtoull(name + ID_OFFSET, NULL, 16);
    g_autofree char *path = path_of(spool, entry);
    struct stat status;
    if (lstat(path, &status) < 0 || !S_ISREG(status.st_mode))
        return;
    entry->size_bytes = status.st_size;
    spool->saved_bytes += in_blocks(entry->size_bytes);
    spool->next_sequence = MAX(spool->next_sequence, entry->sequence + 1);
    g_queue_push_tail(&spool->entries, g_steal_pointer(&entry));
}

Spool *spool_open(const char *path, int64_t max_bytes, GError **error)
{
    /* A disk that is full now may have room later. */
    if (g_mkdir_with_parents(path, 0700) < 0 && errno != ENOSPC && errno != EDQUOT) {
        error_set_errno(error, "cannot make the spool '%s'", path);
        return NULL;
    }
    Spool *spool = g_new(Spool, 1);
    *spool = (Spool){.path = g_strdup(path), .max_bytes = max_bytes};
    g_autoptr(GDir) folder = g_dir_open(path, 0, NULL);
    for (const char *name; folder && (name = g_dir_read_name(folder));)
        find_entry(spool, name);
    g_queue_sort(&spool->entries, by_sequence, NULL);
    return spool;
}

static void free_entry(void *data)
{
    SpoolEntry *entry = data;
    g_clear_pointer(&entry->unsaved, g_bytes_unref);
    g_free(entry);
}

void spool_free(Spool *spool)
{
    g_queue_clear_full(&spool->entries, free_entry);
    g_free(spool->path);
    g_free(spool);
}

void spool_add(Spool *spool, GBytes *bytes)
{
    SpoolEntry *entry = g_new(SpoolEntry, 1);
    *entry = (SpoolEntry){
        .sequence = spool->next_sequence++,
        .id = random_id(),
        .size_bytes = (int64_t)g_bytes_get_size(bytes),
        .unsaved = g_bytes_ref(bytes),
    };
    spool->unsaved_bytes += entry->size_bytes;
    g_queue_push_tail(&spool->entries, entry);
}

static bool write_durably(const char *path, GBytes *bytes)
{
    size_t left_bytes;
    const char *at = g_bytes_get_data(bytes, &left_bytes);
    g_auto(Descriptor) fd = open(path, O_WRONLY | O_CREAT | O_TRUNC | O_NOFOLLOW | O_CLOEXEC, 0600);
    while (fd >= 0 && left_bytes) {
        ssize_t written_bytes = write(fd, at, left_bytes);
        if (written_bytes < 0)
            return false;
        at += written_bytes;
        left_bytes -= written_bytes;
    }
    return fd >= 0 && fsync(fd) == 0;
}

static bool save(Spool *spool, SpoolEntry *entry, GError **error)
{
    g_autofree char *partial = g_build_filename(spool->path, PARTIAL_NAME, NULL);
    g_autofree char *path = path_of(spool, entry);
    if (g_mkdir_with_parents(spool->path, 0700) < 0 || !write_durably(partial, entry->unsaved) ||
        rename(partial, path) < 0) {
        error_set_errno(error, "cannot write to the spool '%s'", spool->path);
        unlink(partial);
        return false;
    }
    g_auto(Descriptor) folder = open(spool->path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (folder >= 0)
        fsync(folder);
    g_clear_pointer(&entry->unsaved, g_bytes_unref);
    spool->unsaved_bytes -= entry->size_bytes;
    spool->saved_bytes += in_blocks(entry->size_bytes);
    return true;
}

bool spool_save(Spool *spool, GError **error)
{
    for (GList *link = spool->entries.tail; link && spool->unsaved_bytes; link = link->prev) {
        SpoolEntry *entry = link->data;
        if (entry->unsaved && !save(spool, entry, error))
            return false;
    }
    return true;
}

int spool_trim(Spool *spool)
{
    int dropped_count = 0;
    for (GList *link = spool->entries.head, *next; link && link->next; link = next) {
        SpoolEntry *entry = link->data;
        bool lacks_memory = spool->unsaved_bytes > MIN(spool->max_bytes, MAX_UNSAVED_BYTES);
        bool lacks_disk = spool->saved_bytes > spool->max_bytes;
        if (!lacks_memory && !lacks_disk)
            break;
        next = link->next;
        if (!entry->is_held && (entry->unsaved ? lacks_memory : lacks_disk)) {
            spool_remove(spool, entry);
            dropped_count++;
        }
    }
    return dropped_count;
}

GBytes *spool_read(const Spool *spool, const SpoolEntry *entry, GError **error)
{
    if (entry->unsaved)
        return g_bytes_ref(entry->unsaved);
    g_autofree char *path = path_of(spool, entry);
    char *content;
    size_t size_bytes;
    return g_file_get_contents(path, &content, &size_bytes, error)
               ? g_bytes_new_take(content, size_bytes)
               : NULL;
}

/* If a crash undoes the deletion, the entry is only delivered again. */
void spool_remove(Spool *spool, SpoolEntry *entry)
{
    if (entry->unsaved) {
        spool->unsaved_bytes -= entry->size_bytes;
    } else {
        g_autofree char *path = path_of(spool, entry);
        unlink(path);
        spool->saved_bytes -= in_blocks(entry->size_bytes);
    }
    g_queue_remove(&spool->entries, entry);
    free_entry(entry);
}
