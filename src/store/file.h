/* Opens the SQLite file under a recording, and says what is wrong with one. Private to store/. */
#pragma once

#include <stdint.h>

#include "store/schema.h"

typedef struct {
    char *path; /* as the user gave it */
    sqlite3 *database;
    int fd;             /* closed after the database, since any close drops SQLite's locks */
    bool has_displaced; /* what was at its path became PATH.old */
} StoreFile;

/* A new recording with empty tables. An existing regular file becomes PATH.old. */
StoreFile *store_file_create(const char *path, GError **error);

/* The same in memory, with `name` for its path. */
StoreFile *store_file_create_in_memory(const char *name, GError **error);

/* Opens a recording whose stamp and schema are ours. Neither it nor its folder is changed. */
StoreFile *store_file_open(const char *path, GError **error);

/* Opens for writing a file that store_file_open() has accepted. */
StoreFile *store_file_reopen(const char *path, GError **error);

/* Packs the file and folds its log into it, as far as disk space and readers allow. What was
 * committed is readable either way. */
void store_file_consolidate(StoreFile *file);

/* Moves a consolidated file. An existing one is kept as PATH.old. */
bool store_file_rename(StoreFile *file, const char *path, GError **error);

/* Undoes store_file_create(), once the file is consolidated. */
void store_file_withdraw(StoreFile *file);

/* With its log. */
int64_t store_file_size_bytes(const StoreFile *file);

void store_file_free(StoreFile *file);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(StoreFile, store_file_free)

/* Each sets *error and returns false. `result` is an SQLite result code. */
bool store_file_fail_writing(const StoreFile *file, int result, GError **error);
bool store_file_fail_reading(const StoreFile *file, GError **error);
bool store_file_fail_damaged(const StoreFile *file, const char *reason, GError **error);
