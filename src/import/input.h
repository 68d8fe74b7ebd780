/* The file that is being imported, gzipped or not: as bytes, or as lines without what editors and
 * terminals add. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

#define INPUT_MAX_LINE_BYTES (4 << 20)
#define INPUT_MAX_TEXT_BYTES (INT64_C(16) << 30)
#define INPUT_MAX_EXPANSION 400 /* of gzipped text past its first 64 MB */

typedef struct Input Input;

/* Takes the descriptor. `name` is for messages, and is borrowed. */
Input *input_new(int fd, const char *name, GError **error);
void input_free(Input *input);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Input, input_free)

/* Whether it begins as no text does. */
bool input_is_binary(const Input *input);

/* Its first lines that are not blank, ending with NULL. Reading does not use them up. */
const char *const *input_head(const Input *input);

/* All of it, in place of any line; NULL past the limit. */
GBytes *input_read_all(Input *input, size_t limit_bytes, GError **error);

typedef struct {
    char *text; /* may be changed, and lasts until the next; NULL at the end */
    size_t length;
    int64_t number;
    bool is_unended; /* it is the last, and may have been cut off */
} Line;

/* Gives the next that is not blank, without colour codes or trailing space. */
bool input_next_line(Input *input, Line *line, GError **error);
