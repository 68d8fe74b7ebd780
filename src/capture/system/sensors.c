/* Temperatures, and the cooling devices that work by slowing a clock. */
#include "capture/system/round.h"

/* A Jetson's sensors read -256 degrees while their part is off, and some others absolute zero. */
#define LOWEST_MILLIDEGREES (-100000)

/* Names may repeat, as "acpitz" does: the second is then "acpitz.1". */
static const char *distinct_name(GPtrArray *taken, const char *name)
{
    char *candidate = g_strdup(name);
    for (int i = 1; g_ptr_array_find_with_equal_func(taken, candidate, g_str_equal, NULL); i++) {
        g_free(candidate);
        candidate = g_strdup_printf("%s.%d", name, i);
    }
    g_ptr_array_add(taken, candidate);
    return candidate;
}

static void read_temperature(Round *round, const char *name, const char *folder, const char *file)
{
    int64_t millidegrees;
    if (system_files_number(round->files, &millidegrees, "%s/%s", folder, file) &&
        millidegrees > LOWEST_MILLIDEGREES)
        round_add(round, &(SeriesSubject){SUBJECT_SENSOR, name, NULL}, SENSOR_TEMPERATURE,
                  millidegrees);
}

static void read_temperatures(Round *round)
{
    g_autoptr(GPtrArray) taken = g_ptr_array_new_with_free_func(g_free);
    const GPtrArray *zones = round_find(round, "sys/class/thermal/thermal_zone*");
    for (guint i = 0; i < zones->len; i++) {
        const char *type = system_files_text(round->files, "%s/type", (char *)zones->pdata[i]);
        if (type)
            read_temperature(round, distinct_name(taken, type), zones->pdata[i], "temp");
    }
    /* AMD's processors have no zone. Other monitors are left alone: reading one may wake a disk. */
    const GPtrArray *monitors = round_find(round, "sys/class/hwmon/hwmon*");
    for (guint i = 0; i < monitors->len; i++) {
        const char *name = system_files_text(round->files, "%s/name", (char *)monitors->pdata[i]);
        if (g_strcmp0(name, "k10temp") == 0)
            read_temperature(round, distinct_name(taken, name), monitors->pdata[i], "temp1_input");
    }
}

static bool slows_a_clock(const char *type)
{
    static const char *const parts[] = {"cpufreq", "devfreq", "-balanced", "Processor"};
    for (size_t i = 0; type && i < G_N_ELEMENTS(parts); i++) {
        if (strstr(type, parts[i]))
            return true;
    }
    return false;
}

static void read_cooling(Round *round)
{
    g_autoptr(GPtrArray) taken = g_ptr_array_new_with_free_func(g_free);
    const GPtrArray *devices = round_find(round, "sys/class/thermal/cooling_device*");
    for (guint i = 0; i < devices->len; i++) {
        const char *folder = devices->pdata[i];
        const char *type = system_files_text(round->files, "%s/type", folder);
        if (!slows_a_clock(type))
            continue;
        SeriesSubject device = {SUBJECT_SENSOR, distinct_name(taken, type), NULL};
        int64_t state;
        if (system_files_number(round->files, &state, "%s/cur_state", folder))
            round_add(round, &device, SENSOR_THROTTLING, state > 0);
    }
}

void read_sensors(Round *round)
{
    read_temperatures(round);
    read_cooling(round);
}
