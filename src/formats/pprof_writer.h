/* Writes pprof's gzipped protocol buffer, for whoever has the samples. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdio.h>

#define ZLIB_CONST
#include <zlib.h>

#include "formats/pprof.pb-c.h"

/* An item's id is its position in its list plus one. It must not move. */
typedef struct {
    ProtobufCBuffer buffer; /* compresses what protobuf-c packs into it */
    z_stream deflater;
    FILE *stream;
    GPtrArray *owned; /* every allocation that the messages point to */
    GPtrArray *strings;
    GPtrArray *mappings;
    GPtrArray *locations;
    GPtrArray *functions;
    GHashTable *string_positions;
    size_t size_bytes; /* at least what it would come to now, uncompressed */
} PprofWriter;

bool pprof_begin(PprofWriter *writer, FILE *stream, GError **error);

/* The position of the printable form of any bytes, or of "" for NULL. */
int64_t pprof_string(PprofWriter *writer, const char *bytes);

/* Each has its id, and is the writer's. The caller fills in the rest. */
Pprof__Mapping *pprof_add_mapping(PprofWriter *writer);
Pprof__Function *pprof_add_function(PprofWriter *writer);
Pprof__Location *pprof_add_location(PprofWriter *writer, size_t line_count);

void pprof_write_sample(PprofWriter *writer, Pprof__Sample *sample);

/* Adds the lists to `rest`, which has the measures and times, writes it, and frees the writer's. */
void pprof_finish(PprofWriter *writer, Pprof__Profile *rest);
