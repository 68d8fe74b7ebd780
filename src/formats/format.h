/* The formats that a profile can be exported to.
 *
 * To add one: write its file, declare its Format here and list it in format.c. */
#pragma once

#include <stdio.h>

#include "store/profile.h"

typedef struct {
    const char *name;
    const char *extensions[4]; /* those that choose it, ending with NULL */
    bool is_binary;
    /* The caller checks the stream for write errors. */
    bool (*write)(const Profile *profile, FILE *stream, GError **error);
} Format;

extern const Format format_folded;
extern const Format format_svg;
extern const Format format_pprof;

/* The format called `name` or, if that is NULL, the one that `path`'s extension implies. */
const Format *format_find(const char *name, const char *path, GError **error);
