/* Reads the small files in which sysfs and tracefs describe events. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

/* The names in it, sorted; none if it cannot be read. */
GPtrArray *folder_list(const char *path);

/* A new string without the last newline, or NULL. */
char *folder_read(const char *path_format, ...) G_GNUC_PRINTF(1, 2);

/* In `base`, unless it starts with "0x". */
bool number_parse(const char *text, guint base, uint64_t *number);
