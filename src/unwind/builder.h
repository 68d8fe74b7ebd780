/* Builds a file's unwind table, one chunk at a time. It parses the file, so it runs in a worker. */
#pragma once

#include "elf/image.h"
#include "unwind/canvas.h"

typedef struct TableBuilder TableBuilder;

/* Takes the descriptor. NULL unless it is an ELF file for this machine. */
TableBuilder *table_builder_new(int fd);
void table_builder_free(TableBuilder *builder);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(TableBuilder, table_builder_free)

/* Paints the code at file offsets from `chunk * UNWIND_CHUNK_BYTES`. */
void table_builder_paint(TableBuilder *builder, uint32_t chunk, Canvas *canvas);
