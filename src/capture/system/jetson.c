#include "capture/system/jetson.h"

#include "capture/system/gpu_use.h"

#define JETSON_GPU (&(SeriesSubject){SUBJECT_GPU, "0", NULL})
#define RAILS_PER_MONITOR 3

/* "# R36 (release), REVISION: 4.3, GCID: ..." */
char *jetson_release(SystemFiles *files)
{
    const char *text = system_files_text_once(files, "etc/nv_tegra_release");
    const char *minor = text ? strstr(text, "REVISION: ") : NULL;
    if (!minor || !g_str_has_prefix(text, "# R"))
        return NULL;
    minor += strlen("REVISION: ");
    return g_strdup_printf("%.*s.%.*s", (int)strcspn(text + 2, " "), text + 2,
                           (int)strspn(minor, "0123456789."), minor);
}

/* The status is "pmode:0002 fmode:quiet", and a mode begins "< POWER_MODEL ID=2 NAME=MODE_15W >".
 */
char *jetson_power_mode(SystemFiles *files)
{
    uint64_t mode;
    if (!scan_field(system_files_text_once(files, "var/lib/nvpmodel/status"), "pmode:", &mode))
        return NULL;
    g_autofree char *start = g_strdup_printf("< POWER_MODEL ID=%u NAME=", (unsigned)mode);
    for (char *text = system_files_text(files, "etc/nvpmodel.conf"), *line;
         (line = scan_line(&text));) {
        if (g_str_has_prefix(line, start)) {
            line += strlen(start);
            return g_strdup_printf("%.*s (%u)", (int)strcspn(line, " >"), line, (unsigned)mode);
        }
    }
    return g_strdup_printf("%u", (unsigned)mode);
}

static bool first_number(Round *round, const char *pattern, int64_t *number)
{
    const GPtrArray *paths = round_find(round, "%s", pattern);
    return paths->len && system_files_number(round->files, number, "%s", (char *)paths->pdata[0]);
}

/* The activity is the clock, in kHz, that would just suffice. One far above the clock has some
 * other scale, and is left out. */
static void read_memory_controller(Round *round)
{
    int64_t clock_hz, activity_khz;
    if (!first_number(round,
                      "sys/kernel/debug/{bpmp/debug/clk/emc/rate,clk/emc/clk_rate,"
                      "clk/override.emc/clk_rate}",
                      &clock_hz) ||
        clock_hz < 1000)
        return;
    int64_t clock_khz = clock_hz / 1000;
    round_add(round, MACHINE, MEMORY_FREQUENCY, clock_khz);
    if (first_number(round,
                     "sys/kernel/{actmon_avg_activity/mc_all,debug/cactmon/mc_all,"
                     "debug/bpmp/debug/actmon/mc_all_avg_activity}",
                     &activity_khz) &&
        activity_khz >= 0 && activity_khz <= clock_khz + clock_khz / 4)
        round_add(round, MACHINE, MEMORY_CONTROLLER_LOAD,
                  MIN(activity_khz, clock_khz) * 1000 / clock_khz);
}

static void add_rail(Round *round, const char *name, int64_t milliwatts)
{
    if (name && !g_str_equal(name, "NC")) /* not connected */
        round_add(round, &(SeriesSubject){SUBJECT_SENSOR, name, NULL}, SENSOR_POWER, milliwatts);
}

static void read_rails(Round *round)
{
    SystemFiles *files = round->files;
    int64_t milliwatts, millivolts, milliamps;
    const GPtrArray *old = round_find(round, "sys/bus/i2c/drivers/ina3221x/*/iio:device*");
    for (guint i = 0; i < old->len * RAILS_PER_MONITOR; i++) {
        const char *folder = old->pdata[i / RAILS_PER_MONITOR];
        guint rail = i % RAILS_PER_MONITOR;
        if (system_files_number(files, &milliwatts, "%s/in_power%u_input", folder, rail))
            add_rail(round, system_files_text(files, "%s/rail_name_%u", folder, rail), milliwatts);
    }
    const GPtrArray *new = round_find(round, "sys/bus/i2c/drivers/ina3221/*/hwmon/hwmon*");
    for (guint i = 0; i < new->len *RAILS_PER_MONITOR; i++) {
        const char *folder = new->pdata[i / RAILS_PER_MONITOR];
        guint rail = i % RAILS_PER_MONITOR + 1;
        if (system_files_number(files, &millivolts, "%s/in%u_input", folder, rail) &&
            system_files_number(files, &milliamps, "%s/curr%u_input", folder, rail))
            add_rail(round, system_files_text(files, "%s/in%u_label", folder, rail),
                     millivolts * milliamps / 1000);
    }
}

static void read_power_state(Round *round)
{
    g_autofree char *mode = jetson_power_mode(round->files);
    round_add_state(round, MACHINE, POWER_MODE, mode);
    const GPtrArray *alarms = round_find(round, "sys/class/hwmon/hwmon*/oc?_event_cnt");
    int64_t sum = 0, count;
    for (guint i = 0; i < alarms->len; i++) {
        if (!system_files_number(round->files, &count, "%s", (char *)alarms->pdata[i]))
            return;
        sum += count;
    }
    if (alarms->len)
        round_count(round, MACHINE, POWER_OVERCURRENTS, sum);
}

/* jetson_clocks raises each lowest frequency to the highest. */
static void read_lock(Round *round, const char *gpu)
{
    static const char cpu[] = "sys/devices/system/cpu/cpu0/cpufreq";
    int64_t gpu_min, gpu_max, cpu_min, cpu_max;
    if (system_files_number(round->files, &gpu_min, "%s/min_freq", gpu) &&
        system_files_number(round->files, &gpu_max, "%s/max_freq", gpu) &&
        system_files_number(round->files, &cpu_min, "%s/scaling_min_freq", cpu) &&
        system_files_number(round->files, &cpu_max, "%s/scaling_max_freq", cpu))
        round_add(round, MACHINE, POWER_CLOCKS_LOCKED, gpu_min == gpu_max && cpu_min == cpu_max);
}

/* "user   NAME   PID   SIZEK", where the name may hold spaces. */
static void read_clients(Round *round, GArray *uses)
{
    for (char *text = system_files_text(round->files, "sys/kernel/debug/nvmap/iovmm/clients"),
              *line;
         (line = scan_line(&text));) {
        if (!g_str_equal(scan_word(&line), "user"))
            continue;
        char *pid = NULL, *size = NULL;
        for (char *word; *(word = scan_word(&line)); size = word)
            pid = size;
        uint64_t number, kib;
        if (pid && scan_numbers(&pid, &number, 1) && scan_numbers(&size, &kib, 1) && *size == 'K') {
            GpuUse *use = gpu_use_claim(uses, (int32_t)number, JETSON_GPU->instance);
            use->memory_bytes = MAX(use->memory_bytes, 0) + (int64_t)(kib * 1024);
        }
    }
}

bool read_jetson(Round *round, GArray *uses)
{
    /* Other engines have a load too. A container may lack the release's file, and Thor the load. */
    const GPtrArray *loads =
        round_find(round, "sys/class/devfreq/*.{gpu,gp10b,gv11b,ga10b}/device/load");
    if (!loads->len && !round_find(round, "etc/nv_tegra_release")->len)
        return false;
    read_memory_controller(round);
    read_rails(round);
    read_power_state(round);
    if (!loads->len)
        return false;
    g_autofree char *gpu =
        g_strndup(loads->pdata[0], strlen(loads->pdata[0]) - strlen("/device/load"));
    round_add_file(round, JETSON_GPU, GPU_LOAD, 1, gpu, "device/load");
    round_add_file(round, JETSON_GPU, GPU_FREQUENCY, 1e-3, gpu, "cur_freq");
    const char *model = system_files_text(round->files, "sys/firmware/devicetree/base/model");
    round_add_state(round, JETSON_GPU, GPU_NAME, model ? model : "Jetson");
    read_lock(round, gpu);
    read_clients(round, uses);
    return true;
}
