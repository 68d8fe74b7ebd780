/* Errors are GErrors. A message says what failed, why and what to do next; it starts in lower
 * case, since cli/ puts "sonde: " before it. */
#pragma once

#include <glib.h>
#include <stdbool.h>

typedef enum {
    ERROR_USAGE,       /* the command line is wrong */
    ERROR_INPUT,       /* a file or a target is missing, malformed or past a limit */
    ERROR_PERMISSION,  /* more privilege would help */
    ERROR_UNSUPPORTED, /* this kernel, machine or build cannot do it */
    ERROR_SYSTEM,      /* anything else that the system refused */
} ErrorCode;

#define SONDE_ERROR sonde_error_quark()
GQuark sonde_error_quark(void);

/* Sets *error from a printf format. */
void error_set(GError **error, ErrorCode code, const char *format, ...) G_GNUC_PRINTF(3, 4);

/* The same, with ": " and errno's text appended and the code chosen by errno. */
void error_set_errno(GError **error, const char *format, ...) G_GNUC_PRINTF(2, 3);

/* For `return fail(...)`. Macros, so that static analysis sees the constant result. */
#define fail(...) (error_set(__VA_ARGS__), false)
#define fail_errno(...) (error_set_errno(__VA_ARGS__), false)
