#include "base/error.h"

#include <errno.h>

G_DEFINE_QUARK(sonde_error, sonde_error)

void error_set(GError **error, ErrorCode code, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *message = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    g_set_error_literal(error, SONDE_ERROR, (int)code, message);
}

void error_set_errno(GError **error, const char *format, ...)
{
    int number = errno;
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *message = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    ErrorCode code = number == EACCES || number == EPERM ? ERROR_PERMISSION : ERROR_SYSTEM;
    error_set(error, code, "%s: %s", message, g_strerror(number));
    errno = number;
}
