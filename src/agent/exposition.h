/* A bounded set of Prometheus series, and its text. One thread uses it at a time. */
#pragma once

#include <glib.h>
#include <stdint.h>
#include <stdio.h>

/* In a family. Past it a counter's, summary's or histogram's growth goes to the one series
 * {overflow="true"}, and a gauge is left out. */
#define EXPOSITION_MAX_SERIES 2000
#define EXPOSITION_MAX_HISTOGRAMS 500
#define EXPOSITION_MAX_LABEL_BYTES 256 /* of a value, whose rest is cut off */

typedef enum {
    FAMILY_COUNTER,
    FAMILY_GAUGE,
    FAMILY_SUMMARY,   /* without quantiles */
    FAMILY_HISTOGRAM, /* of seconds */
} FamilyType;

typedef struct {
    const char *name;
    FamilyType type;
    const char *help;
} Family;

typedef struct {
    const char *labels;  /* from labels_append(); NULL for none */
    const char *state;   /* more of those, which replace the last and do not make a new series */
    double value;        /* a gauge's level or part of it; otherwise the growth, of the sum */
    double count;        /* of a summary's or histogram's observations, which are about equal */
    int64_t lifetime_ns; /* how long the series outlasts its round without another point */
} Point;

/* A value is in any bytes. An empty one is no label, as for Prometheus. */
void labels_append(GString *labels, const char *name, const char *value);

typedef struct Exposition Exposition;

Exposition *exposition_new(void);
void exposition_free(Exposition *exposition);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Exposition, exposition_free)

/* Both are borrowed. A gauge is the sum of its points' values in the last round that had any, over
 * that of their counts if they have those. */
void exposition_add(Exposition *exposition, const Family *family, const Point *point);

/* Forgets the series that have outlived their last point, or whose room is needed. */
void exposition_end_round(Exposition *exposition, int64_t now_ns);

/* In the text format, version 0.0.4. */
void exposition_write(const Exposition *exposition, FILE *stream);
