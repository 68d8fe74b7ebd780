/* An origin gives the text of a configuration, and gives it again when it may have changed. An
 * implementation embeds an Origin as its first member. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

#include "base/clock.h"

typedef struct Origin Origin;
struct Origin {
    /* Never waits for a network. NULL without an error if there is nothing new. `is_asked` has it
     * look at once. */
    GBytes *(*poll)(Origin *origin, bool is_asked, GError **error);
    /* Optional. Hears that a text was good, and how often that asks to be fetched again. */
    void (*approve)(Origin *origin, GBytes *text, int64_t interval_ns);
    void (*free)(Origin *origin);
};

/* A change counts once the file has stayed the same for this long, so that one that is being
 * written is not read. */
#define ORIGIN_SETTLING_NS (400 * NS_PER_MS)

/* A pipe is read only once. */
Origin *file_origin_new(const char *path, GBytes **text, GError **error);

/* One read, which fails past `limit_bytes` and waits only if asked to. */
GBytes *origin_read_file(const char *path, size_t limit_bytes, bool may_wait, GError **error);

/* Fetches on a thread, from the first poll on, and keeps what is approved in the data folder. */
Origin *url_origin_new(const char *url, const char *data_path, GError **error);

/* These two are for before the first poll. The second gives NULL if no copy of this URL is kept. */
GBytes *url_origin_fetch(Origin *origin, GError **error);
GBytes *url_origin_recall(Origin *origin);
