/* Times of the wall clock as people type and read them, in nanoseconds since 1970. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

/* Reads RFC 3339, of which the seconds, the zone, and the time or the date may be left out. The
 * zone is then the local one. A time alone is the last such up to `latest_ns`; or, unless
 * `after_ns` is INT64_MIN, the first after that. The error also names offsets, which callers try
 * first. */
bool wall_time_parse(const char *text, int64_t latest_ns, int64_t after_ns, int64_t *time_ns,
                     GError **error);

/* A new string in RFC 3339, to the second, in the local zone. */
char *wall_time_local(int64_t time_ns);
