/* Names the frames of one process's generated code from its perf map. A JIT may write a line late,
 * or only as it exits, so frames without a name are kept and tried again when the map changes. */
#pragma once

#include "elf/worker.h"
#include "store/writer.h"

typedef struct JitNaming JitNaming;

/* Borrows both. */
JitNaming *jit_naming_new(StoreWriter *writer, const Binary *binary);
void jit_naming_free(JitNaming *naming);

/* `queries`, an array of SymbolQuery, may be empty and may be changed. `worker` is one of
 * SYMBOLS_SERVICE. */
bool jit_naming_add(JitNaming *naming, Worker *worker, GArray *queries, GError **error);
