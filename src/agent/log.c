#include "agent/log.h"

#include "base/clock.h"

#define REPEAT_INTERVAL_NS (600 * NS_PER_S)

static void (*line_writer)(const char *line);

void agent_log_to(void (*write_line)(const char *line))
{
    line_writer = write_line;
}

void agent_say(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *line = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    if (line_writer)
        line_writer(line);
}

void trouble_report(Trouble *trouble, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *message = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    int64_t now_ns = clock_now_ns();
    if (g_strcmp0(message, trouble->message) == 0 && now_ns - trouble->said_ns < REPEAT_INTERVAL_NS)
        return;
    agent_say("warning: %s", message);
    g_free(trouble->message);
    *trouble = (Trouble){g_steal_pointer(&message), now_ns};
}

void trouble_end(Trouble *trouble, const char *relief)
{
    if (trouble->message && relief)
        agent_say("%s", relief);
    g_clear_pointer(&trouble->message, g_free);
}
