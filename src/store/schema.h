/* The recording's tables and limits, shared by its writer and reader (docs/recording.md). */
#pragma once

#include <glib.h>
#include <sqlite3.h>
#include <stdbool.h>

#define RECORDING_APPLICATION_ID 0x534f4e44 /* "SOND" */
#define RECORDING_FORMAT_VERSION 1

#define RECORDING_MAX_NAME_BYTES 65536
#define RECORDING_MAX_NAME_BLOCK_BYTES (1 << 20)
#define RECORDING_MAX_VALUE_BYTES (16 << 20)

G_DEFINE_AUTOPTR_CLEANUP_FUNC(sqlite3, sqlite3_close_v2)
G_DEFINE_AUTOPTR_CLEANUP_FUNC(sqlite3_stmt, sqlite3_finalize)

static inline bool database_execute(sqlite3 *database, const char *sql)
{
    return sqlite3_exec(database, sql, NULL, NULL, NULL) == SQLITE_OK;
}

/* NULL on failure, which sqlite3_step() then refuses. */
sqlite3_stmt *database_prepare(sqlite3 *database, const char *sql);

/* Turns off what would let a file's own schema run code or exhaust memory. */
void database_distrust(sqlite3 *database);

/* Creates the tables and stamps the file as a recording. */
bool schema_create(sqlite3 *database);

/* Adds the tables that an older recording lacks, so that it can be written to. */
bool schema_complete(sqlite3 *database);

/* A new copy of a reader's SQL, in which each "main.TABLE" that the file lacks reads as empty. */
char *schema_redirect(sqlite3 *database, const char *sql);

/* True if each of our tables that it has is exactly as we make it, and all else is a plain table or
 * an index on one of those, as a later version may add. */
bool schema_is_intact(sqlite3 *database);

/* A writer holds a lock on its descriptor, which ends with it, however it dies. */
bool recording_lock(int fd);
bool recording_is_locked(int fd);
