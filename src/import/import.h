/* Turns another tool's output into a recording. */
#pragma once

#include "import/importer.h"

typedef struct {
    const Importer *importer;
    int64_t count;
    GPtrArray *warnings; /* strings, which the caller frees with the array */
} ImportResult;

/* Recognises the input, unless the options name its format, and reads it into the sink. */
const Importer *import_read(Import *import, GError **error);

/* `input_path` may be "-". Nothing is written unless all is read; an existing file is then kept as
 * PATH.old. */
bool import_file(const char *input_path, const char *path, const ImportOptions *options,
                 ImportResult *result, GError **error);
