#include "store/file.h"

#include <fcntl.h>
#include <inttypes.h>
#include <sys/stat.h>

#include "base/cursor.h"
#include "base/error.h"

/* The fields of SQLite's file header that matter here; they are big-endian. */
typedef struct {
    bool is_sqlite;
    bool uses_log;
    uint32_t version;
    uint32_t application_id;
    int64_t size_bytes;
} Header;

#define HEADER_BYTES 100

static uint32_t field_at(Cursor *cursor, size_t position)
{
    cursor_seek(cursor, position);
    return __builtin_bswap32(cursor_u32(cursor));
}

static Header parse_header(const char bytes[HEADER_BYTES])
{
    Cursor cursor = cursor_over(bytes, HEADER_BYTES);
    uint32_t page_size_and_modes = field_at(&cursor, 16);
    return (Header){
        .is_sqlite = memcmp(bytes, "SQLite format 3", 16) == 0,
        .uses_log = (page_size_and_modes & 0xff) == 2,
        .version = field_at(&cursor, 60),
        .application_id = field_at(&cursor, 68),
        .size_bytes = (int64_t)(page_size_and_modes >> 16) * field_at(&cursor, 28),
    };
}

bool store_file_fail_damaged(const StoreFile *file, const char *reason, GError **error)
{
    return fail(error, ERROR_INPUT,
                "cannot read %s: the recording is damaged (%s). Copy it again from where it was "
                "made, or record again.",
                file->path, reason);
}

bool store_file_fail_reading(const StoreFile *file, GError **error)
{
    int result = sqlite3_errcode(file->database);
    if (result == SQLITE_BUSY || result == SQLITE_CANTOPEN) {
        return fail(error, ERROR_INPUT,
                    "cannot read %s: %s. Check that its -wal and -shm files are readable and that "
                    "no other program holds it.",
                    file->path, sqlite3_errmsg(file->database));
    }
    return store_file_fail_damaged(file, sqlite3_errmsg(file->database), error);
}

static bool fail_opening(const char *path, GError **error)
{
    if (errno == ENOENT) {
        return fail(error, ERROR_INPUT,
                    "cannot read %s: there is no such file. Name a recording, or make one with "
                    "'sonde record'.",
                    path);
    }
    if (errno == EACCES) {
        return fail(error, ERROR_PERMISSION,
                    "cannot read %s: permission denied. Ask its owner for access, or use sudo.",
                    path);
    }
    return fail_errno(error, "cannot read %s", path);
}

static bool refuse(const StoreFile *file, const char *cause_and_remedy, GError **error)
{
    return fail(error, ERROR_INPUT, "cannot read %s: %s", file->path, cause_and_remedy);
}

static bool check_header(const StoreFile *file, bool has_log, Header *header, GError **error)
{
    struct stat status;
    if (fstat(file->fd, &status) < 0 || !S_ISREG(status.st_mode))
        return refuse(file, "it is not a regular file. Name a file made by 'sonde record'.", error);
    if (status.st_size == 0)
        return refuse(file, "the file is empty. Copy it again, or record again.", error);
    char bytes[HEADER_BYTES] = {0};
    if (pread(file->fd, bytes, sizeof bytes, 0) < 0)
        return fail_opening(file->path, error);

    *header = parse_header(bytes);
    if (memcmp(bytes, "PERFILE2", 8) == 0) {
        return refuse(file,
                      "it is perf's data, not a Sonde recording. Read it with 'perf report', or "
                      "record again with 'sonde record'.",
                      error);
    }
    if (header->is_sqlite && status.st_size < HEADER_BYTES)
        return refuse(file, "the file is truncated. Copy it again, or record again.", error);
    if (!header->is_sqlite || header->application_id != RECORDING_APPLICATION_ID) {
        return fail(error, ERROR_INPUT,
                    "cannot read %s: it is %snot a Sonde recording. Name a file made by 'sonde "
                    "record'.",
                    file->path, header->is_sqlite ? "an SQLite database, but " : "");
    }
    if (header->version > RECORDING_FORMAT_VERSION) {
        return fail(error, ERROR_INPUT,
                    "cannot read %s: it was made by a newer Sonde (format %u; this one reads up "
                    "to %d). Upgrade Sonde.",
                    file->path, header->version, RECORDING_FORMAT_VERSION);
    }
    if (!has_log && status.st_size < header->size_bytes) {
        return fail(error, ERROR_INPUT,
                    "cannot read %s: the file is truncated (%" PRId64 " of %" PRId64 " bytes). "
                    "Copy it again, or record again.",
                    file->path, (int64_t)status.st_size, header->size_bytes);
    }
    return true;
}

static bool has_companion(const char *real_path, const char *suffix)
{
    g_autofree char *path = g_strconcat(real_path, suffix, NULL);
    return g_file_test(path, G_FILE_TEST_IS_REGULAR);
}

/* Even a read-only connection would create or rewrite the -wal and -shm files, unless told:
 * - with both there, to use the index read-only (it falls back to memory if no writer is alive);
 * - with only the log, to keep the index in memory, which needs exclusive mode and so no locks;
 * - with no log although the header names one, that the file cannot change. */
static bool connect_read_only(StoreFile *file, const char *real_path, bool uses_log)
{
    bool has_log = has_companion(real_path, "-wal");
    bool index_in_memory = has_log && !has_companion(real_path, "-shm");
    const char *option = index_in_memory ? "vfs=unix-none"
                         : has_log       ? "readonly_shm=1"
                         : uses_log      ? "immutable=1"
                                         : "";
    g_autofree char *escaped = g_uri_escape_string(real_path, "/", FALSE);
    g_autofree char *uri = g_strdup_printf("file://%s?%s", escaped, option);
    if (sqlite3_open_v2(uri, &file->database, SQLITE_OPEN_READONLY | SQLITE_OPEN_URI, NULL))
        return false;
    sqlite3_db_config(file->database, SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, 1, NULL);
    sqlite3_busy_timeout(file->database, 2000);
    if (index_in_memory && !database_execute(file->database, "PRAGMA locking_mode = EXCLUSIVE"))
        return false;
    database_distrust(file->database);
    return database_execute(file->database,
                            "SELECT 1 FROM sqlite_master LIMIT 1; PRAGMA temp_store = MEMORY");
}

static bool open_checked(StoreFile *file, GError **error)
{
    g_autofree char *real_path = realpath(file->path, NULL);
    file->fd = open(file->path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    if (file->fd < 0)
        return fail_opening(file->path, error);
    Header header = {0};
    if (!check_header(file, real_path && has_companion(real_path, "-wal"), &header, error))
        return false;
    if (!real_path)
        return refuse(file, "it has no name on disk. Save it to a file first.", error);
    if (!connect_read_only(file, real_path, header.uses_log))
        return store_file_fail_reading(file, error);
    return schema_is_intact(file->database) ||
           store_file_fail_damaged(file, "its tables are not those that Sonde writes", error);
}

StoreFile *store_file_open(const char *path, GError **error)
{
    g_autoptr(StoreFile) file = g_new0(StoreFile, 1);
    file->path = g_strdup(path);
    return open_checked(file, error) ? g_steal_pointer(&file) : NULL;
}
