/* Creates the files that Sonde writes, so that under sudo they belong to the invoking user. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <sys/types.h>

/* True under sudo, with the ids of the user who ran it. */
bool output_invoking_user(uid_t *uid, gid_t *gid);

/* Creates `path`, which must not exist, not even as a link. Returns a descriptor or -1. */
int output_create(const char *path, mode_t mode, GError **error);

/* The same, but an existing file is emptied and keeps its owner. */
int output_overwrite(const char *path, GError **error);
