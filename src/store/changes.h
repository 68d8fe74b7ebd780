/* Rows that wait in memory for a commit. Private to store/. */
#pragma once

#include "store/schema.h"

/* Each kind's values are listed with its statement in changes.c. */
typedef enum {
    CHANGE_RECORDING,
    CHANGE_END,
    CHANGE_FINISHED,
    CHANGE_ANCHOR,
    CHANGE_CLEAR_ANCHORS,
    CHANGE_PROPERTY,
    CHANGE_WARNING,
    CHANGE_LOSS,
    CHANGE_PROCESS,
    CHANGE_LABELS,
    CHANGE_THREAD,
    CHANGE_PROBE,
    CHANGE_ELEMENT,
    CHANGE_LINK,
    CHANGE_STREAM,
    CHANGE_BINARY,
    CHANGE_BUILD_ID,
    CHANGE_FRAME,
    CHANGE_CLEAR_INLINES,
    CHANGE_CLEAR_HOMES,
    CHANGE_NAMING,
    CHANGE_INLINE,
    CHANGE_HOME,
    CHANGE_NAME_BLOCK,
    CHANGE_SERIES_BLOCK,
    CHANGE_TEXT,
    CHANGE_CHUNK,
    CHANGE_KIND_COUNT,
} ChangeKind;

typedef struct {
    int64_t integer;
    const char *text; /* if set, it is the value */
    GBytes *blob;     /* likewise */
    bool is_null;
} Value;

#define INTEGER(value) ((Value){.integer = (int64_t)(value)})
#define BLOB(value) ((Value){.blob = (value)})

static inline Value text_or_null(const char *text)
{
    return (Value){.text = text, .is_null = !text};
}

/* Appends a copy of one row to a queue. */
void changes_append(GByteArray *changes, ChangeKind kind, const Value *values, size_t count);
#define changes_add(changes, kind, ...)                                                            \
    changes_append(changes, kind, (Value[]){__VA_ARGS__},                                          \
                   sizeof((Value[]){__VA_ARGS__}) / sizeof(Value))

/* Runs a queue in order, inside the caller's transaction. Returns an SQLite result code. */
int changes_apply(const GByteArray *changes, sqlite3 *database);
