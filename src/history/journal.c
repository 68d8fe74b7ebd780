#include "history/journal.h"

#include <fcntl.h>
#include <sys/stat.h>

#include "base/clock.h"
#include "base/error.h"
#include "history/adder.h"
#include "history/segment.h"

#define MAX_NAMES_BYTES (3 << 20)
#define SYNC_INTERVAL_NS (5 * NS_PER_S)

typedef struct {
    GBytes *block;
    bool begins_file;
} Pending;

struct Journal {
    Descriptor folder_fd;
    /* Of the file that digests are encoded for. */
    Names *names; /* NULL before the first */
    int64_t period;
    int64_t encoded_bytes;
    /* Of the one that is being written, which lags behind while the disk is full. */
    Descriptor fd;
    int64_t offset_bytes;
    int64_t synced_ns;
    GQueue pending;
    int64_t pending_bytes;
    JournalTotals totals;
};

int journal_open_store(const char *data_path, GError **error)
{
    g_auto(Descriptor) data_fd = open(data_path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    struct stat data;
    int fd = -1;
    if (data_fd >= 0 && fstat(data_fd, &data) == 0 &&
        (mkdirat(data_fd, STORE_FOLDER, 0700) == 0 || errno == EEXIST))
        fd = openat(data_fd, STORE_FOLDER, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    if (fd < 0)
        error_set_errno(error, "cannot make a store in %s", data_path);
    else if (fchown(fd, data.st_uid, data.st_gid) == 0)
        fchmod(fd, data.st_mode & S_IRGRP ? 0750 : 0700);
    return fd;
}

Journal *journal_new(int folder_fd)
{
    Journal *journal = g_new(Journal, 1);
    *journal = (Journal){.folder_fd = fcntl(folder_fd, F_DUPFD_CLOEXEC, 0), .fd = -1};
    return journal;
}

static void free_pending(void *pending)
{
    g_bytes_unref(((Pending *)pending)->block);
    g_free(pending);
}

static void end_file(Journal *journal)
{
    if (journal->fd >= 0)
        fdatasync(journal->fd);
    descriptor_clear(&journal->fd);
}

void journal_free(Journal *journal)
{
    end_file(journal);
    descriptor_clear(&journal->folder_fd);
    g_clear_pointer(&journal->names, names_free);
    g_queue_clear_full(&journal->pending, free_pending);
    g_free(journal);
}

/* A step of the clock ends a file as any other change of period does. */
bool journal_add(Journal *journal, const Digest *digest, const Retention *retention)
{
    if (journal->pending_bytes >= JOURNAL_MAX_PENDING_BYTES) {
        journal->totals.dropped_count++;
        return false;
    }
    int64_t period =
        step_number(digest->start_ns / 2 + digest->end_ns / 2, upkeep_journal_ns(retention));
    bool begins_file = !journal->names || period != journal->period ||
                       journal->encoded_bytes >= upkeep_journal_bytes(retention) ||
                       names_memory_bytes(journal->names) > MAX_NAMES_BYTES;
    if (begins_file) {
        g_clear_pointer(&journal->names, names_free);
        journal->names = names_new();
        journal->period = period;
        journal->encoded_bytes = 0;
    }
    g_autoptr(Rows) rows = rows_of_digest(digest, journal->names);
    Pending *pending = g_new(Pending, 1);
    *pending = (Pending){block_encode(journal->names, rows), begins_file};
    g_queue_push_tail(&journal->pending, pending);
    journal->encoded_bytes += (int64_t)g_bytes_get_size(pending->block);
    journal->pending_bytes += (int64_t)g_bytes_get_size(pending->block);
    return true;
}

static bool begin_file(Journal *journal)
{
    end_file(journal);
    g_autoptr(GArray) segments = segments_list(journal->folder_fd, NULL);
    if (!segments)
        return false;
    uint32_t serial =
        segments->len ? g_array_index(segments, Segment, segments->len - 1).last_serial + 1 : 1;
    journal->fd = segment_create(journal->folder_fd, segment_of(serial, serial, 0).name);
    if (journal->fd < 0)
        return false;
    fsync(journal->folder_fd);
    journal->offset_bytes = 0;
    journal->totals.file_count++;
    return true;
}

/* A block that was cut off is written again in the same place, so no reader sees bytes change. */
bool journal_write(Journal *journal)
{
    for (Pending *next; (next = g_queue_peek_head(&journal->pending));) {
        if (next->begins_file && !begin_file(journal))
            return false;
        next->begins_file = false;
        if (!segment_write(journal->fd, next->block, journal->offset_bytes))
            return false;
        int64_t size_bytes = (int64_t)g_bytes_get_size(next->block);
        journal->offset_bytes += size_bytes;
        journal->pending_bytes -= size_bytes;
        journal->totals.written_bytes += size_bytes;
        journal->totals.written_count++;
        free_pending(g_queue_pop_head(&journal->pending));
    }
    if (journal->fd < 0 || clock_now_ns() - journal->synced_ns < SYNC_INTERVAL_NS)
        return true;
    journal->synced_ns = clock_now_ns();
    return fdatasync(journal->fd) == 0;
}

JournalTotals journal_totals(const Journal *journal)
{
    JournalTotals totals = journal->totals;
    totals.pending_count = journal->pending.length;
    return totals;
}
