/* `sonde doctor` examines this machine, and changes nothing on it.
 *
 * To add a check: call check_add() from one of the examinations below. */
#pragma once

#include <glib.h>

typedef enum {
    HEALTH_OK,
    HEALTH_LIMITED, /* it works, but not wholly */
    HEALTH_BROKEN,
    HEALTH_ABSENT, /* hardware or software that this machine does not have, and need not */
} Health;

typedef struct {
    const char *name; /* "perf-events" */
    Health health;
    char *detail; /* what was found, and what follows from it; in any bytes */
    char *remedy; /* NULL where there is none */
} Check;

/* Appends to an array of Check, and copies the remedy. */
void check_add(GArray *checks, const char *name, Health health, const char *remedy,
               const char *format, ...) G_GNUC_PRINTF(5, 6);

const char *health_name(Health health); /* "ok", "limited", "broken", "absent" */

void examine_kernel(GArray *checks);
void examine_installation(GArray *checks);
/* `python` is an interpreter whose PyTorch to look at; with NULL, any python3 on the PATH. */
void examine_gpu(GArray *checks, const char *python);

/* All of them, as a new array. */
GArray *doctor_examine(const char *python);
