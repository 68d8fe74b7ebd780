#include "store/file.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>

#include "base/descriptor.h"
#include "base/error.h"
#include "base/output.h"

/* Packing rewrites the file through memory, and gains little once timelines are its bulk. */
#define MAX_PACKED_BYTES (16 << 20)

static const char *const companions[] = {"-wal", "-shm", "-journal"};

bool store_file_fail_writing(const StoreFile *file, int result, GError **error)
{
    int number = sqlite3_system_errno(file->database);
    if (result == SQLITE_FULL || result == SQLITE_IOERR_SHMSIZE || number == ENOSPC ||
        number == EDQUOT) {
        return fail(error, ERROR_SYSTEM,
                    "cannot write %s: the disk is full. What was saved before is kept. Free some "
                    "space, or choose another disk with -o.",
                    file->path);
    }
    return fail(
        error, ERROR_SYSTEM, "cannot write %s: %s. What was saved before is kept.", file->path,
        (result & 0xff) == SQLITE_IOERR && number ? g_strerror(number) : sqlite3_errstr(result));
}

static bool fail_in_use(const char *path, GError **error)
{
    return fail(error, ERROR_INPUT,
                "cannot write %s: another sonde is writing it. Wait for that to end, or choose "
                "another file.",
                path);
}

static bool move_recording(const char *path, const char *new_path)
{
    if (rename(path, new_path) < 0)
        return false;
    /* A log holds the last commits of its own file, and would damage any other. */
    for (size_t i = 0; i < G_N_ELEMENTS(companions); i++) {
        g_autofree char *from = g_strconcat(path, companions[i], NULL);
        g_autofree char *to = g_strconcat(new_path, companions[i], NULL);
        if (rename(from, to) < 0)
            unlink(to);
    }
    return true;
}

static bool keep_as_old(const char *path, GError **error)
{
    struct stat status;
    if (lstat(path, &status) < 0)
        return true;
    if (!S_ISREG(status.st_mode)) {
        const char *kind = S_ISDIR(status.st_mode)   ? "a folder"
                           : S_ISLNK(status.st_mode) ? "a symbolic link"
                                                     : "a device, pipe or socket";
        return fail(error, ERROR_INPUT,
                    "cannot record to %s: it is %s. Name a regular file with -o.", path, kind);
    }
    g_auto(Descriptor) fd = open(path, O_RDONLY | O_NONBLOCK | O_NOFOLLOW | O_CLOEXEC);
    if (fd >= 0 && recording_is_locked(fd))
        return fail_in_use(path, error);

    g_autofree char *old = g_strconcat(path, ".old", NULL);
    return move_recording(path, old) ||
           fail_errno(error, "cannot keep the existing %s as %s", path, old);
}

/* Takes `fd`. As root, SQLite gives the -wal and -shm files the owner and mode of the main one. */
static StoreFile *open_for_writing(const char *path, int fd, GError **error)
{
    g_autoptr(StoreFile) file = g_new0(StoreFile, 1);
    file->path = g_strdup(path);
    file->fd = fd;
    if (!recording_lock(fd) && errno == EAGAIN) {
        fail_in_use(path, error);
        return NULL;
    }
    /* The name of the very file that was opened: absolute, so never a URI, and free of links. */
    g_autofree char *link = g_strdup_printf("/proc/self/fd/%d", fd);
    g_autofree char *real_path = g_file_read_link(link, error);
    if (!real_path)
        return NULL;
    int result = sqlite3_open_v2(real_path, &file->database,
                                 SQLITE_OPEN_READWRITE | SQLITE_OPEN_NOFOLLOW, NULL);
    if (result == SQLITE_OK) {
        sqlite3_extended_result_codes(file->database, 1);
        sqlite3_busy_timeout(file->database, 2000);
        database_distrust(file->database);
        /* Small pages waste little on a dozen short tables. Starting does not wait for the disk. */
        result = sqlite3_exec(file->database,
                              "PRAGMA page_size = 2048; PRAGMA synchronous = OFF;"
                              "PRAGMA journal_mode = WAL; PRAGMA temp_store = MEMORY",
                              NULL, NULL, NULL);
    }
    if (result != SQLITE_OK) {
        store_file_fail_writing(file, result, error);
        return NULL;
    }
    return g_steal_pointer(&file);
}

static StoreFile *create(const char *path, GError **error)
{
    int fd = output_create(path, 0600, error);
    if (fd < 0)
        return NULL;
    g_autoptr(StoreFile) file = open_for_writing(path, fd, error);
    /* The checkpoint puts the stamp in the main file, which is then known without its log. */
    if (file && database_execute(file->database, "BEGIN") && schema_create(file->database) &&
        database_execute(file->database,
                         "COMMIT; PRAGMA wal_checkpoint; PRAGMA synchronous = NORMAL"))
        return g_steal_pointer(&file);

    if (file)
        store_file_fail_writing(file, sqlite3_extended_errcode(file->database), error);
    g_clear_pointer(&file, store_file_free);
    unlink(path);
    for (size_t i = 0; i < G_N_ELEMENTS(companions); i++) {
        g_autofree char *companion = g_strconcat(path, companions[i], NULL);
        unlink(companion);
    }
    return NULL;
}

StoreFile *store_file_create_in_memory(const char *name, GError **error)
{
    g_autoptr(StoreFile) file = g_new(StoreFile, 1);
    *file = (StoreFile){g_strdup(name), .fd = -1};
    if (sqlite3_open(":memory:", &file->database) == SQLITE_OK &&
        database_execute(file->database, "PRAGMA journal_mode = OFF; PRAGMA temp_store = MEMORY") &&
        schema_create(file->database)) {
        database_distrust(file->database);
        return g_steal_pointer(&file);
    }
    store_file_fail_writing(file, sqlite3_errcode(file->database), error);
    return NULL;
}

static bool bring_back_old(const char *path)
{
    g_autofree char *old = g_strconcat(path, ".old", NULL);
    return move_recording(old, path);
}

StoreFile *store_file_create(const char *path, GError **error)
{
    bool displaces = access(path, F_OK) == 0;
    if (!keep_as_old(path, error))
        return NULL;
    StoreFile *file = create(path, error);
    if (file)
        file->has_displaced = displaces;
    else if (displaces && access(path, F_OK) < 0)
        bring_back_old(path);
    return file;
}

StoreFile *store_file_reopen(const char *path, GError **error)
{
    int fd = open(path, O_RDWR | O_CLOEXEC);
    if (fd < 0) {
        error_set_errno(error, "cannot write %s", path);
        return NULL;
    }
    g_autoptr(StoreFile) file = open_for_writing(path, fd, error);
    if (!file)
        return NULL;
    database_execute(file->database, "PRAGMA synchronous = NORMAL");
    if (!schema_complete(file->database)) {
        store_file_fail_writing(file, sqlite3_errcode(file->database), error);
        return NULL;
    }
    return g_steal_pointer(&file);
}

static bool is_nearly_all_timelines(StoreFile *file)
{
    g_autoptr(sqlite3_stmt) row = database_prepare(
        file->database, "SELECT total(length(data)) > 0.9 * page_count * page_size "
                        "FROM chunks, pragma_page_count, pragma_page_size");
    return sqlite3_step(row) == SQLITE_ROW && sqlite3_column_int(row, 0);
}

void store_file_consolidate(StoreFile *file)
{
    /* Naming makes rows grow, which leaves pages part empty. */
    if (store_file_size_bytes(file) < MAX_PACKED_BYTES && !is_nearly_all_timelines(file))
        database_execute(file->database, "VACUUM");
    database_execute(file->database, "PRAGMA journal_mode = DELETE");
}

bool store_file_rename(StoreFile *file, const char *path, GError **error)
{
    return keep_as_old(path, error) &&
           (move_recording(file->path, path) || fail_errno(error, "cannot write %s", path));
}

void store_file_withdraw(StoreFile *file)
{
    if (!file->has_displaced || !bring_back_old(file->path))
        unlink(file->path);
}

int64_t store_file_size_bytes(const StoreFile *file)
{
    if (file->fd < 0) {
        g_autoptr(sqlite3_stmt) row = database_prepare(
            file->database,
            "SELECT page_count * page_size FROM pragma_page_count, pragma_page_size");
        return sqlite3_step(row) == SQLITE_ROW ? sqlite3_column_int64(row, 0) : 0;
    }
    g_autofree char *log = g_strconcat(sqlite3_db_filename(file->database, "main"), "-wal", NULL);
    struct stat status;
    int64_t size_bytes = fstat(file->fd, &status) == 0 ? status.st_size : 0;
    return size_bytes + (stat(log, &status) == 0 ? status.st_size : 0);
}

void store_file_free(StoreFile *file)
{
    sqlite3_close_v2(file->database);
    descriptor_clear(&file->fd);
    g_free(file->path);
    g_free(file);
}
