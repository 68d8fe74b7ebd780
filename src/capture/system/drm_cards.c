/* AMD's and Intel's GPUs, from sysfs. */
#include "base/clock.h"
#include "capture/system/gpu_use.h"

typedef struct {
    MetricId metric;
    const char *file;
    double factor;
} Level;

/* Where a driver keeps its readings, under the card's folder. Lists end with an empty item. */
typedef struct {
    const char *uevent; /* its line in device/uevent */
    const char *name;
    Level levels[5];
    Level monitor_levels[6]; /* under device/hwmon/hwmonN */
    const char *asleep_ms;
    const char *throttle_prefix;
} Driver;

static const Driver drivers[] = {
    {"DRIVER=amdgpu\n",
     "AMD (amdgpu)",
     {{GPU_LOAD, "device/gpu_busy_percent", 10},
      {GPU_MEMORY_LOAD, "device/mem_busy_percent", 10},
      {GPU_MEMORY_USED, "device/mem_info_vram_used", 1},
      {GPU_MEMORY_TOTAL, "device/mem_info_vram_total", 1}},
     {{GPU_TEMPERATURE, "temp1_input", 1},
      {GPU_POWER_LIMIT, "power1_cap", 1e-3},
      {GPU_FREQUENCY, "freq1_input", 1e-3},
      {GPU_MEMORY_FREQUENCY, "freq2_input", 1e-3}},
     NULL,
     NULL},
    {"DRIVER=i915\n",
     "Intel (i915)",
     {{GPU_FREQUENCY, "gt_act_freq_mhz", 1e3}},
     {{GPU_TEMPERATURE, "temp1_input", 1}},
     "power/rc6_residency_ms",
     "gt/gt0/throttle_reason_"},
    {"DRIVER=xe\n",
     "Intel (xe)",
     {{GPU_FREQUENCY, "device/tile0/gt0/freq0/act_freq", 1e3}},
     {{GPU_TEMPERATURE, "temp2_input", 1}},
     "device/tile0/gt0/gtidle/idle_residency_ms",
     "device/tile0/gt0/freq0/throttle/reason_"},
};

static void read_levels(Round *round, const SeriesSubject *gpu, const char *folder,
                        const Level *levels)
{
    for (const Level *level = levels; level->file; level++)
        round_add_file(round, gpu, level->metric, level->factor, folder, level->file);
}

/* A card gives an average, or else a moment's power, or else the energy that it has used. */
static void read_power(Round *round, const SeriesSubject *gpu, const char *monitor)
{
    int64_t number, microjoules;
    if (system_files_number(round->files, &number, "%s/power1_average", monitor) ||
        system_files_number(round->files, &number, "%s/power1_input", monitor))
        round_add(round, gpu, GPU_POWER, number / 1000);
    else if (system_files_number(round->files, &number, "%s/energy1_input", monitor) &&
             round_advance(round, gpu, GPU_POWER, number, &microjoules) && microjoules >= 0)
        round_add(round, gpu, GPU_POWER,
                  (int64_t)((double)microjoules * 1e6 / (double)(round->end_ns - round->start_ns)));
}

/* Intel's drivers give no load, only the time in deep sleep. */
static void read_wakefulness(Round *round, const SeriesSubject *gpu, const char *card,
                             const char *file)
{
    int64_t total_ms, asleep_ms;
    if (system_files_number(round->files, &total_ms, "%s/%s", card, file) &&
        round_advance(round, gpu, GPU_AWAKE, total_ms, &asleep_ms) &&
        (asleep_ms = growth_in_32_bits(asleep_ms)) >= 0) {
        double share = (double)asleep_ms * NS_PER_MS / (double)(round->end_ns - round->start_ns);
        round_add(round, gpu, GPU_AWAKE, 1000 - (int64_t)(1000 * MIN(share, 1)));
    }
}

static void read_throttling(Round *round, const SeriesSubject *gpu, const char *card,
                            const char *prefix)
{
    static const struct {
        const char *label;
        const char *reasons[3];
    } causes[] = {{THROTTLE_POWER, {"pl1", "pl2", "pl4"}},
                  {THROTTLE_THERMAL, {"thermal", "prochot", "ratl"}}};
    for (size_t i = 0; i < G_N_ELEMENTS(causes); i++) {
        int64_t flag, highest = -1;
        for (size_t j = 0; j < G_N_ELEMENTS(causes[i].reasons); j++) {
            if (system_files_number(round->files, &flag, "%s/%s%s", card, prefix,
                                    causes[i].reasons[j]))
                highest = MAX(highest, flag != 0);
        }
        if (highest >= 0)
            round_add(round, &(SeriesSubject){SUBJECT_GPU, gpu->instance, causes[i].label},
                      GPU_THROTTLED, highest);
    }
}

static void read_card(Round *round, const char *card, const Driver *driver)
{
    SeriesSubject gpu = {SUBJECT_GPU, strrchr(card, '/') + 1, NULL};
    round_add_state(round, &gpu, GPU_NAME, driver->name);
    /* Any other file would wake it. */
    const char *state = system_files_text(round->files, "%s/device/power/runtime_status", card);
    if (g_strcmp0(state, "suspended") == 0) {
        round_add(round, &gpu, driver->asleep_ms ? GPU_AWAKE : GPU_LOAD, 0);
        return;
    }
    read_levels(round, &gpu, card, driver->levels);
    const GPtrArray *monitors = round_find(round, "%s/device/hwmon/hwmon*", card);
    if (monitors->len) {
        read_levels(round, &gpu, monitors->pdata[0], driver->monitor_levels);
        read_power(round, &gpu, monitors->pdata[0]);
    }
    if (driver->asleep_ms)
        read_wakefulness(round, &gpu, card, driver->asleep_ms);
    if (driver->throttle_prefix)
        read_throttling(round, &gpu, card, driver->throttle_prefix);
}

bool read_drm_cards(Round *round)
{
    bool has_any = false;
    const GPtrArray *cards = round_find(round, DRM_CARDS);
    for (guint i = 0; i < cards->len; i++) {
        const char *card = cards->pdata[i];
        g_autofree char *uevent =
            g_strdup(system_files_text(round->files, "%s/device/uevent", card));
        for (size_t j = 0; uevent && j < G_N_ELEMENTS(drivers); j++) {
            if (strstr(uevent, drivers[j].uevent)) {
                read_card(round, card, &drivers[j]);
                has_any = true;
            }
        }
    }
    return has_any;
}
