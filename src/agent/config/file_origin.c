#include <fcntl.h>
#include <sys/stat.h>

#include "agent/config/document.h"
#include "agent/config/origin.h"
#include "base/descriptor.h"
#include "base/error.h"

/* Of the file that the path leads to, so it also changes with a rename or a swapped link. */
typedef struct {
    int64_t device, inode, size_bytes, changed_s, changed_ns;
} Stamp;

typedef struct {
    Origin origin;
    char *path;
    bool is_pipe;
    Stamp seen;
    int64_t seen_ns; /* since when */
    Stamp taken;
} FileOrigin;

static Stamp stamp_of(const char *path)
{
    struct stat file;
    if (stat(path, &file) < 0)
        return (Stamp){.size_bytes = -1};
    return (Stamp){(int64_t)file.st_dev, (int64_t)file.st_ino, file.st_size, file.st_ctim.tv_sec,
                   file.st_ctim.tv_nsec};
}

static bool is_same(Stamp one, Stamp other)
{
    return memcmp(&one, &other, sizeof one) == 0;
}

GBytes *origin_read_file(const char *path, size_t limit_bytes, bool may_wait, GError **error)
{
    g_autoptr(GByteArray) bytes = g_byte_array_new();
    g_auto(Descriptor) fd =
        open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY | (may_wait ? 0 : O_NONBLOCK));
    while (bytes->len <= limit_bytes) {
        guint8 block[16 << 10];
        ssize_t length = fd < 0 ? -1 : TEMP_FAILURE_RETRY(read(fd, block, sizeof block));
        if (length == 0)
            return g_byte_array_free_to_bytes(g_steal_pointer(&bytes));
        if (length < 0) {
            error_set_errno(error, "cannot read the configuration %s", path);
            return NULL;
        }
        g_byte_array_append(bytes, block, length);
    }
    error_set(error, ERROR_INPUT, "%s is over %zu MB, the limit of a configuration.", path,
              limit_bytes >> 20);
    return NULL;
}

static GBytes *poll_file(Origin *origin, bool is_asked, GError **error)
{
    FileOrigin *file = (FileOrigin *)origin;
    if (file->is_pipe) {
        if (is_asked)
            error_set(error, ERROR_INPUT, "%s is not a file, so it cannot be read again.",
                      file->path);
        return NULL;
    }
    Stamp stamp = stamp_of(file->path);
    int64_t now_ns = clock_now_ns();
    if (!is_same(stamp, file->seen)) {
        file->seen = stamp;
        file->seen_ns = now_ns;
    }
    bool has_settled = now_ns - file->seen_ns >= ORIGIN_SETTLING_NS;
    if (!is_asked && (!has_settled || is_same(stamp, file->taken)))
        return NULL;
    g_autoptr(GBytes) text = origin_read_file(file->path, DOCUMENT_MAX_BYTES, false, error);
    if (!is_same(stamp, stamp_of(file->path)))
        return NULL;
    file->taken = stamp;
    return g_steal_pointer(&text);
}

static void free_file(Origin *origin)
{
    g_free(((FileOrigin *)origin)->path);
    g_free(origin);
}

Origin *file_origin_new(const char *path, GBytes **text, GError **error)
{
    Stamp stamp = stamp_of(path);
    *text = origin_read_file(path, DOCUMENT_MAX_BYTES, true, error);
    if (!*text)
        return NULL;
    /* `taken` stays unset: a write within the same tick of the clock leaves the stamp as it was. */
    FileOrigin *file = g_new(FileOrigin, 1);
    *file = (FileOrigin){.origin = {.poll = poll_file, .free = free_file},
                         .path = g_strdup(path),
                         .is_pipe = !g_file_test(path, G_FILE_TEST_IS_REGULAR),
                         .seen = stamp,
                         .seen_ns = clock_now_ns()};
    return &file->origin;
}
