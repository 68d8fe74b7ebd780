/* Durations and sizes as people type and read them. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

/* Reads 100ns, 50us, 2ms, 1.5s, 10m, 2h or 7d. A bare number is seconds. */
bool units_parse_duration(const char *text, int64_t *duration_ns, GError **error);

/* Reads 4096, 512K, 64M or 2G, in powers of 1,024. */
bool units_parse_size(const char *text, int64_t *size_bytes, GError **error);

/* Text returned by value, so that `units_duration(ns).text` can be a printf argument. */
typedef struct {
    char text[32];
} UnitsText;

UnitsText units_duration(int64_t duration_ns); /* "15.6 ms" */
UnitsText units_size(int64_t size_bytes);      /* "1.20 MB" */
UnitsText units_count(int64_t count);          /* "4,000" */
UnitsText units_bit_rate(int64_t bits_per_s);  /* "2.05 Mb/s" */

/* "2 ms" rather than "2.00 ms", for a figure that somebody chose. */
UnitsText units_round_duration(int64_t duration_ns);

/* The same below a minute; then "10 min", "3 h 20 min" or "7 d 2 h", rounded down. */
UnitsText units_long_duration(int64_t duration_ns);
