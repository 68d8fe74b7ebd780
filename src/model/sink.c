#include "model/sink.h"

void sink_warn(Sink *sink, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *message = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    sink->warning(sink, message);
}
