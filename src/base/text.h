/* Names come from targets and strangers' files, and may hold any bytes. */
#pragma once

#include <stdbool.h>

#define UTF8_BOM "\xef\xbb\xbf"

/* A new copy of `bytes` that is valid UTF-8 and inert in a terminal and in XML's character set.
 * Control characters, line and direction overrides and invalid bytes become \xNN, so different
 * names stay different. Applying it twice changes nothing. */
char *text_printable(const char *bytes);

/* Undoes that in place, for a name that comes back as it was shown. */
void text_restore(char *printable);

/* A new printable string that a shell reads back as exactly these words, which end with NULL.
 * A word that is not printable takes the $'...' form of bash, zsh and POSIX.1-2024. */
char *text_shell_words(const char *const *words);

/* In any letter case. NULL has none. */
bool text_has_extension(const char *path, const char *extension);
