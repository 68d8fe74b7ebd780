#include "history/segment.h"

#include <dirent.h>
#include <fcntl.h>
#include <sys/stat.h>

#include "base/clock.h"

#define MAX_LISTINGS 100

Segment segment_of(uint32_t first_serial, uint32_t last_serial, int64_t step_ns)
{
    Segment segment = {first_serial, last_serial,           step_ns,
                       .fd = -1,     .start_ns = INT64_MAX, .end_ns = INT64_MIN};
    if (step_ns) {
        g_snprintf(segment.name, sizeof segment.name, "%08u-%08u.%us", first_serial, last_serial,
                   (unsigned)(step_ns / NS_PER_S));
    } else {
        g_snprintf(segment.name, sizeof segment.name, "%08u.journal", first_serial);
    }
    return segment;
}

static bool parse_name(const char *name, Segment *segment)
{
    char *rest;
    uint32_t first = g_ascii_strtoull(name, &rest, 10), last = first, step_s = 0;
    if (*rest == '-') {
        last = g_ascii_strtoull(rest + 1, &rest, 10);
        step_s = g_ascii_strtoull(rest + (*rest != 0), NULL, 10);
    }
    *segment = segment_of(first, last, step_s * NS_PER_S);
    return first <= last && last < UINT32_MAX && g_str_equal(name, segment->name);
}

/* One that replaces others comes before them. */
static int compare_segments(const void *left, const void *right)
{
    const Segment *a = left, *b = right;
    if (a->first_serial != b->first_serial)
        return a->first_serial < b->first_serial ? -1 : 1;
    if (a->last_serial != b->last_serial)
        return a->last_serial > b->last_serial ? -1 : 1;
    return (a->step_ns < b->step_ns) - (a->step_ns > b->step_ns);
}

static void close_segment(void *segment)
{
    descriptor_clear(&((Segment *)segment)->fd);
}

static GArray *list_once(int folder_fd)
{
    g_auto(Descriptor) fd = openat(folder_fd, ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    DIR *folder = fd < 0 ? NULL : fdopendir(fd);
    if (!folder)
        return NULL;
    descriptor_steal(&fd);
    GArray *segments = g_array_new(FALSE, FALSE, sizeof(Segment));
    g_array_set_clear_func(segments, close_segment);
    for (const struct dirent *entry; (entry = readdir(folder));) {
        Segment segment;
        if (parse_name(entry->d_name, &segment))
            g_array_append_val(segments, segment);
    }
    closedir(folder);
    g_array_sort(segments, compare_segments);
    return segments;
}

static bool are_same(const GArray *a, const GArray *b)
{
    for (guint i = 0; a->len == b->len && i < a->len; i++) {
        if (compare_segments(&g_array_index(a, Segment, i), &g_array_index(b, Segment, i)))
            return false;
    }
    return a->len == b->len;
}

/* A listing that a merge overtakes can miss both the old files and the new. The next differs. */
static GArray *list_steadily(int folder_fd)
{
    g_autoptr(GArray) before = NULL;
    for (int i = 0; i < MAX_LISTINGS; i++) {
        GArray *now = list_once(folder_fd);
        if (!now || (before && are_same(before, now)))
            return now;
        g_clear_pointer(&before, g_array_unref);
        before = now;
    }
    errno = EAGAIN;
    return NULL;
}

GArray *segments_list(int folder_fd, GPtrArray *replaced)
{
    GArray *segments = list_steadily(folder_fd);
    if (!segments)
        return NULL;
    Segment *all = (Segment *)segments->data;
    guint kept = 0;
    for (guint i = 0; i < segments->len; i++) {
        if (!kept || all[i].last_serial > all[kept - 1].last_serial)
            all[kept++] = all[i];
        else if (replaced)
            g_ptr_array_add(replaced, g_strdup(all[i].name));
    }
    return g_array_set_size(segments, kept);
}

/* False at the end. A journal may end in a block that is unfinished, or after a power cut in
 * zeros; neither is damage. */
static bool read_header(const Segment *segment, int64_t offset_bytes, BlockHeader *header,
                        BlockVerdict *verdict)
{
    static const char zeros[BLOCK_HEADER_BYTES];
    char bytes[BLOCK_HEADER_BYTES];
    int64_t left_bytes = segment->size_bytes - offset_bytes;
    bool is_finished = left_bytes ? false : offset_bytes > 0;
    *verdict = segment->step_ns && !is_finished ? BLOCK_DAMAGED : BLOCK_SOUND;
    if (left_bytes < BLOCK_HEADER_BYTES)
        return false;
    bool is_read = pread(segment->fd, bytes, sizeof bytes, offset_bytes) == sizeof bytes;
    if (is_read && memcmp(bytes, zeros, sizeof bytes) == 0)
        return false;
    BlockVerdict own = block_read_header(is_read ? bytes : NULL, header);
    if (own == BLOCK_SOUND && (int64_t)block_size_bytes(header) > left_bytes)
        return false;
    *verdict = own;
    return own == BLOCK_SOUND;
}

bool segment_open(Segment *segment, int folder_fd)
{
    descriptor_clear(&segment->fd);
    segment->fd = openat(folder_fd, segment->name, O_RDONLY | O_NONBLOCK | O_NOFOLLOW | O_CLOEXEC);
    struct stat status;
    if (segment->fd < 0 || fstat(segment->fd, &status) < 0)
        return false;
    if (!S_ISREG(status.st_mode)) {
        errno = EINVAL;
        return false;
    }
    segment->size_bytes = status.st_size;
    BlockHeader header;
    for (int64_t offset_bytes = 0; read_header(segment, offset_bytes, &header, &segment->verdict);
         offset_bytes += (int64_t)block_size_bytes(&header)) {
        segment->start_ns = MIN(segment->start_ns, header.start_ns);
        segment->end_ns = MAX(segment->end_ns, header.end_ns);
    }
    return true;
}

int segment_create(int folder_fd, const char *name)
{
    struct stat folder;
    if (fstat(folder_fd, &folder) < 0)
        return -1;
    int fd = openat(folder_fd, name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (fd >= 0 && fchown(fd, folder.st_uid, folder.st_gid) == 0)
        fchmod(fd, 0600 | (folder.st_mode & S_IRGRP));
    return fd;
}

bool segment_write(int fd, GBytes *block, int64_t offset_bytes)
{
    gsize size_bytes;
    const char *bytes = g_bytes_get_data(block, &size_bytes);
    for (size_t done = 0; done < size_bytes;) {
        ssize_t count = pwrite(fd, bytes + done, size_bytes - done, offset_bytes + (off_t)done);
        if (count < 0 && errno != EINTR)
            return false;
        done += MAX(count, 0);
    }
    return true;
}

Rows *segment_next(SegmentReader *reader, int64_t from_ns, int64_t to_ns)
{
    const Segment *segment = reader->segment;
    BlockHeader header;
    BlockVerdict verdict;
    while (read_header(segment, reader->offset_bytes, &header, &verdict)) {
        bool is_wanted =
            header.start_ns < to_ns && MAX(header.end_ns, header.start_ns + 1) > from_ns;
        size_t size_bytes = header.names.size_bytes + (is_wanted ? header.rows.size_bytes : 0);
        g_autofree char *bytes = g_malloc(size_bytes + 1);
        ssize_t count =
            pread(segment->fd, bytes, size_bytes, reader->offset_bytes + BLOCK_HEADER_BYTES);
        reader->error_number = count < 0 ? errno : 0;
        if (count != (ssize_t)size_bytes || !block_decode_names(&header, bytes, reader->names)) {
            verdict = BLOCK_DAMAGED;
            break;
        }
        reader->offset_bytes += (int64_t)block_size_bytes(&header);
        if (!is_wanted)
            continue;
        Rows *rows = block_decode_rows(&header, bytes + header.names.size_bytes, reader->names);
        if (rows)
            return rows;
        reader->has_met_damage = true;
    }
    reader->has_met_damage |= verdict != BLOCK_SOUND;
    return NULL;
}
