/* The formats that a recording can be exported to.
 *
 * To add one: write its file, declare its Format here and list it in format.c. */
#pragma once

#include <stdio.h>

#include "store/profile.h"

typedef struct {
    const Filter *filter;
    const ProfileType *type; /* NULL unless the user chose one, as is `table` */
    const char *table;
    FILE *stream;
} Export;

typedef struct {
    const char *name;
    const char *extensions[4]; /* those that choose it, ending with NULL */
    bool is_binary;
    /* It has one of these: for summed stacks, or for events. The caller checks the stream for write
     * errors. */
    bool (*write)(const Profile *profile, FILE *stream, GError **error);
    bool (*write_events)(const Export *export, GError **error);
} Format;

extern const Format format_folded;
extern const Format format_svg;
extern const Format format_pprof;
extern const Format format_perfetto;
extern const Format format_csv;
extern const Format format_dot;

/* The format called `name` or, if that is NULL, the one that `path`'s extension implies. */
const Format *format_find(const char *name, const char *path, GError **error);
