/* The formats that `sonde import` reads, and what they share.
 *
 * To add one: write its file, declare its Importer here, list it in import.c, and give
 * tests/fuzz/corpus a sample. */
#pragma once

#include "import/input.h"
#include "import/stacks.h"
#include "model/metrics.h"

/* Where an import's time begins. Figures for the second before it still have a time. */
#define IMPORT_START_NS INT64_C(10000000000)
/* No time in an input may be later, counted from there. */
#define IMPORT_MAX_NS (INT64_C(1) << 60)

/* What a format does not say, and the user may. */
typedef struct {
    const char *format;  /* NULL to recognise it */
    ProfileType type;    /* of folded stacks */
    const char *process; /* for folded stacks that do not begin with theirs */
    int frequency_hz;    /* of folded stacks; 0 where unknown */
    int64_t interval_ns; /* between a log's rows; 0 where unknown */
    int cpu_count;       /* of vmstat's machine; 0 where unknown */
} ImportOptions;

typedef struct {
    const ImportOptions *options;
    const char *name; /* the input's */
    Input *input;
    Sink *sink;
    ImportedStacks *stacks;
    int64_t count;   /* of the samples or rows so far */
    int64_t end_ns;  /* the latest time so far */
    int64_t wall_ns; /* the wall clock at IMPORT_START_NS; 0 where unknown */
} Import;

typedef struct {
    const char *name;
    const char *unit; /* what Import.count counts */
    /* Given the first lines. NULL for the one binary format. */
    bool (*recognises)(const char *const *head);
    bool (*read)(Import *import, GError **error);
} Importer;

extern const Importer importer_folded;
extern const Importer importer_gstreamer;
extern const Importer importer_perf;
extern const Importer importer_pprof;
extern const Importer importer_tegrastats;
extern const Importer importer_vmstat;

/* Returns what is wrong with the line, as a phrase; or NULL, having taken it. */
typedef const char *(*LineReader)(void *state, Line *line);

/* Reads every line. A problem is an error, unless it is in a last line that was cut off. */
bool import_lines(Import *import, LineReader read, void *state, GError **error);

/* Compiles the pattern into *regex on first use. Gives the groups of a match as a new vector that
 * has `count` of them, empty where they took no part; or NULL. */
char **import_match(GRegex **regex, const char *pattern, const char *text, guint count);

/* False unless all of the text is a whole number from 0 to `limit`. */
bool import_number(const char *text, int64_t limit, int64_t *number);

/* Reads "12.5", with up to nine digits on each side, as billionths. */
bool import_billionths(const char *text, int64_t *billionths);

/* Makes that profile type the one that readers show unasked. */
void import_prefer_type(Import *import, const char *name);

void import_reach(Import *import, int64_t time_ns);
