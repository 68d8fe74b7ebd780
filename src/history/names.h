/* The dictionaries that stored rows refer to. Entries are numbered from 1 in the order in which
 * they came, and refer only to earlier ones. Id 0 stands for an entry of zeros, and for "". */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

/* What a column holds. */
typedef enum {
    NAMES_TEXTS,
    NAMES_TASKS,
    NAMES_FRAMES,
    NAMES_STACKS,
    NAMES_SERIES,
    NAMES_KIND_COUNT,
    HOLDS_WINDOW = NAMES_KIND_COUNT, /* a position in its rows' windows */
    HOLDS_NUMBER,
} Holds;

/* What is subtracted from a value before it is stored. */
typedef enum {
    LESS_NOTHING,
    LESS_PREVIOUS, /* the value in the row before */
    LESS_OWN_ID,
} Subtrahend;

#define LAYOUT_MAX_COLUMNS 10

/* Describes a struct whose members are all of one width. The store's format follows from these. */
typedef struct {
    size_t row_bytes;
    size_t cell_bytes; /* 4 or 8 */
    struct {
        Holds holds;
        Subtrahend subtrahend;
    } columns[LAYOUT_MAX_COLUMNS];
} Layout;

/* The unsigned members of these are ids, of texts unless their names say otherwise. */
typedef struct {
    uint32_t host, process, container, pod, command_line, thread;
    int32_t pid, tid;
} TaskEntry;

typedef struct {
    uint32_t binary, function, file;
    int32_t kind, level, is_inlined;
} FrameEntry;

/* Stacks form a tree, whose roots have only an end. */
typedef struct {
    uint32_t caller_id, frame_id;
    int32_t end;
} StackEntry;

typedef struct {
    uint32_t name, unit, instance, label;
    int32_t kind, exponent, subject_kind, cpu;
} SeriesEntry;

extern const Layout name_layouts[NAMES_KIND_COUNT]; /* a text's entry is a pointer */

typedef struct {
    GArray *entries;       /* by id */
    uint32_t stored_count; /* how many of them, with id 0, are in blocks */
    uint32_t *slots;       /* an open-addressed set of ids */
    size_t slot_count;
} NameTable;

typedef struct {
    NameTable tables[NAMES_KIND_COUNT];
    GStringChunk *texts;
    size_t text_bytes;
} Names;

Names *names_new(void);
void names_free(Names *names);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Names, names_free)

/* These give the id of an equal entry, having added a copy if there was none. */
uint32_t names_intern(Names *names, Holds kind, const void *entry);
uint32_t names_intern_text(Names *names, const char *text);

/* For a decoder, whose names are never interned into. */
void names_append_text(Names *names, const char *text);

size_t names_memory_bytes(const Names *names);

static inline const void *names_entry(const Names *names, Holds kind, uint32_t id)
{
    return names->tables[kind].entries->data + id * name_layouts[kind].row_bytes;
}

static inline const char *names_text(const Names *names, uint32_t id)
{
    return *(const char *const *)names_entry(names, NAMES_TEXTS, id);
}

/* Turns the ids of one Names into those of another, which gains only what is asked for. The source
 * may grow meanwhile. */
typedef struct Translation Translation;
Translation *translation_new(const Names *source, Names *target);
uint32_t translate(Translation *translation, Holds kind, uint32_t id);
/* Starts to load what the translation of a stack will read. */
void translation_prefetch(const Translation *translation, uint32_t stack_id);
void translation_free(Translation *translation);
