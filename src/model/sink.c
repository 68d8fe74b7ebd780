#include "model/sink.h"

void sink_warn(Sink *sink, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *message = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    sink->warning(sink, message);
}

void sink_set_number(Sink *sink, const char *key, int64_t value)
{
    g_autofree char *text = g_strdup_printf("%" G_GINT64_FORMAT, value);
    sink->property(sink, key, text);
}
