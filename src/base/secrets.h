/* Keeps passwords out of recordings. */
#pragma once

#include <stdbool.h>

#define SECRET_MARK "***"

/* True for the name of a setting such as "user-pw", "passphrase" or "access_token". */
bool secret_is_name(const char *name);

/* A new copy of a word or a value, with SECRET_MARK for the password or RTMP stream key in each
 * URI, and for the value in each NAME=VALUE with such a name. If the text starts with that name,
 * all the rest is its value. So is all that follows "PRIVATE KEY". */
char *secrets_hide(const char *text);

/* The same for a word of a command, which is all secret after an option such as --password.
 * `previous` is NULL for the first. */
char *secrets_hide_word(const char *previous, const char *word);

/* The same for each word of a command, quoted as by text_shell_words(). */
char *secrets_hide_command(const char *const *words);
