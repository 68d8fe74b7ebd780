#include "doctor/check.h"

void check_add(GArray *checks, const char *name, Health health, const char *remedy,
               const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    Check check = {name, health, g_strdup_vprintf(format, arguments), g_strdup(remedy)};
    va_end(arguments);
    g_array_append_val(checks, check);
}

const char *health_name(Health health)
{
    return (const char *[]){"ok", "limited", "broken", "absent"}[health];
}

static void check_clear(void *data)
{
    Check *check = data;
    g_free(check->detail);
    g_free(check->remedy);
}

GArray *doctor_examine(const char *python)
{
    GArray *checks = g_array_new(FALSE, FALSE, sizeof(Check));
    g_array_set_clear_func(checks, check_clear);
    examine_kernel(checks);
    examine_installation(checks);
    examine_gpu(checks, python);
    return checks;
}
