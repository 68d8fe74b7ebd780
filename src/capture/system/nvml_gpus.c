/* NVIDIA's GPUs. Any call may be unsupported by a card or a driver, and then gives no reading. */
#include "base/clock.h"
#include "capture/system/gpu_use.h"
#include "capture/system/nvml.h"

#define MAX_GPUS 64
#define MAX_PROCESSES 1024

/* Layouts and codes of NVML's interface. */
typedef struct NvmlDevice *Device;

enum {
    CLOCK_GRAPHICS = 0,
    CLOCK_MEMORY = 2,
    SENSOR_DIE = 0,
};

enum {
    REASON_IDLE = 0x1,
    REASON_CLOCK_SETTING = 0x2,
    REASON_POWER_CAP = 0x4,
    REASON_HARDWARE = 0x8,
    REASON_SYNC_BOOST = 0x10,
    REASON_THERMAL = 0x20 | 0x40,
    REASON_POWER_BRAKE = 0x80,
};

typedef struct {
    uint32_t version;
    uint64_t total, reserved, free, used;
} MemoryV2;

typedef struct {
    uint32_t pid;
    uint64_t memory_bytes; /* all ones if unknown */
    uint32_t instances[2];
} ProcessInfo;

typedef struct {
    uint32_t pid;
    uint64_t wall_us;
    uint32_t compute_percent, memory_percent, encoder_percent, decoder_percent;
} ProcessSample;

typedef struct {
    const Nvml *nvml;
    Round *round;
    Device device;
    SeriesSubject subject;
    bool is_idle; /* it is known to have had no load */
} Gpu;

#define ANSWERS(gpu, name, types, ...)                                                             \
    (NVML_CALL((gpu)->nvml, name, types, (gpu)->device, __VA_ARGS__) == NVML_SUCCESS)

static void add(const Gpu *gpu, MetricId metric, uint64_t amount)
{
    round_add(gpu->round, &gpu->subject, metric, (int64_t)amount);
}

static void read_loads(Gpu *gpu)
{
    uint32_t percents[2], period_us;
    if (ANSWERS(gpu, "nvmlDeviceGetUtilizationRates", (Device, uint32_t *), percents)) {
        add(gpu, GPU_LOAD, percents[0] * UINT64_C(10));
        add(gpu, GPU_MEMORY_LOAD, percents[1] * UINT64_C(10));
        gpu->is_idle = percents[0] == 0;
    }
    static const char *const codecs[] = {"nvmlDeviceGetEncoderUtilization",
                                         "nvmlDeviceGetDecoderUtilization"};
    for (size_t i = 0; i < G_N_ELEMENTS(codecs); i++) {
        if (ANSWERS(gpu, codecs[i], (Device, uint32_t *, uint32_t *), percents, &period_us))
            add(gpu, GPU_ENCODER_LOAD + i, percents[0] * UINT64_C(10));
    }
}

/* The first version counts the driver's reserve as used, which nvidia-smi does not. */
static void read_memory_use(const Gpu *gpu)
{
    MemoryV2 memory = {.version = sizeof memory | 2 << 24};
    uint64_t total_free_used[3];
    if (ANSWERS(gpu, "nvmlDeviceGetMemoryInfo_v2", (Device, MemoryV2 *), &memory)) {
        add(gpu, GPU_MEMORY_USED, memory.used);
        add(gpu, GPU_MEMORY_TOTAL, memory.total);
    } else if (ANSWERS(gpu, "nvmlDeviceGetMemoryInfo", (Device, uint64_t *), total_free_used)) {
        add(gpu, GPU_MEMORY_USED, total_free_used[2]);
        add(gpu, GPU_MEMORY_TOTAL, total_free_used[0]);
    }
}

static void read_conditions(const Gpu *gpu)
{
    static const struct {
        const char *function;
        int which;
        MetricId metric;
    } thousands[] = {
        {"nvmlDeviceGetClockInfo", CLOCK_GRAPHICS, GPU_FREQUENCY},
        {"nvmlDeviceGetClockInfo", CLOCK_MEMORY, GPU_MEMORY_FREQUENCY},
        {"nvmlDeviceGetTemperature", SENSOR_DIE, GPU_TEMPERATURE},
    };
    uint32_t number;
    for (size_t i = 0; i < G_N_ELEMENTS(thousands); i++) {
        if (ANSWERS(gpu, thousands[i].function, (Device, int, uint32_t *), thousands[i].which,
                    &number))
            add(gpu, thousands[i].metric, number * UINT64_C(1000));
    }
    if (ANSWERS(gpu, "nvmlDeviceGetPowerUsage", (Device, uint32_t *), &number))
        add(gpu, GPU_POWER, number);
    if (ANSWERS(gpu, "nvmlDeviceGetEnforcedPowerLimit", (Device, uint32_t *), &number))
        add(gpu, GPU_POWER_LIMIT, number);
    char name[96];
    if (ANSWERS(gpu, "nvmlDeviceGetName", (Device, char *, uint32_t), name, sizeof name))
        round_add_state(gpu->round, &gpu->subject, GPU_NAME, name);
}

static void read_throttling(const Gpu *gpu)
{
    static const struct {
        const char *label;
        uint64_t bits;
    } causes[] = {
        {THROTTLE_POWER, REASON_POWER_CAP | REASON_POWER_BRAKE},
        {THROTTLE_THERMAL, REASON_THERMAL},
        {"hardware", REASON_HARDWARE},
        {"clock-setting", REASON_CLOCK_SETTING},
        {"sync-boost", REASON_SYNC_BOOST},
    };
    uint64_t reasons;
    if (!ANSWERS(gpu, "nvmlDeviceGetCurrentClocksEventReasons", (Device, uint64_t *), &reasons) &&
        !ANSWERS(gpu, "nvmlDeviceGetCurrentClocksThrottleReasons", (Device, uint64_t *), &reasons))
        return;
    /* A GPU that has nothing to do is not held back. */
    for (size_t i = 0; i < G_N_ELEMENTS(causes); i++) {
        round_add(gpu->round, &(SeriesSubject){SUBJECT_GPU, gpu->subject.instance, causes[i].label},
                  GPU_THROTTLED, !(reasons & REASON_IDLE) && reasons & causes[i].bits);
    }
}

static void list_processes(const Gpu *gpu, const char *kind, GArray *uses)
{
    g_autofree char *newer = g_strdup_printf("nvmlDeviceGet%sRunningProcesses_v3", kind);
    g_autofree char *older = g_strdup_printf("nvmlDeviceGet%sRunningProcesses_v2", kind);
    const char *function = nvml_function(gpu->nvml, newer) ? newer : older;
    g_autofree ProcessInfo *infos = g_new(ProcessInfo, MAX_PROCESSES);
    uint32_t count = MAX_PROCESSES;
    if (!ANSWERS(gpu, function, (Device, uint32_t *, ProcessInfo *), &count, infos))
        return;
    for (uint32_t i = 0; i < MIN(count, MAX_PROCESSES); i++) {
        GpuUse *use = gpu_use_claim(uses, (int32_t)infos[i].pid, gpu->subject.instance);
        /* One that both computes and draws is in both lists, with all its memory. */
        use->memory_bytes = MAX(use->memory_bytes, (int64_t)infos[i].memory_bytes);
        use->computes |= g_str_equal(kind, "Compute");
    }
}

/* The driver keeps samples only of processes that did something, about one a second. */
static void read_process_loads(const Gpu *gpu, GArray *uses, guint first_use)
{
    int64_t window_ns = MAX(gpu->round->end_ns - gpu->round->start_ns, NS_PER_S);
    uint64_t since_us = (clock_read_ns(CLOCK_REALTIME) - window_ns) / NS_PER_US;
    g_autofree ProcessSample *samples = g_new(ProcessSample, MAX_PROCESSES);
    uint32_t count = MAX_PROCESSES;
    int result = NVML_CALL(gpu->nvml, "nvmlDeviceGetProcessUtilization",
                           (Device, ProcessSample *, uint32_t *, uint64_t), gpu->device, samples,
                           &count, since_us);
    if (result != NVML_SUCCESS && !gpu->is_idle)
        return;
    count = result == NVML_SUCCESS ? MIN(count, MAX_PROCESSES) : 0;
    for (guint i = first_use; i < uses->len; i++) {
        GpuUse *use = &g_array_index(uses, GpuUse, i);
        int64_t sum = 0, own_count = 0;
        for (const ProcessSample *sample = samples; sample < samples + count; sample++) {
            if (sample->pid != (uint32_t)use->pid)
                continue;
            sum +=
                MAX(sample->compute_percent, MAX(sample->encoder_percent, sample->decoder_percent));
            own_count++;
        }
        use->load_per_mille = own_count ? 10 * sum / own_count : 0;
    }
}

bool read_nvml(const Nvml *nvml, Round *round, GArray *uses)
{
    uint32_t count = 0;
    NVML_CALL(nvml, "nvmlDeviceGetCount_v2", (uint32_t *), &count);
    for (uint32_t i = 0; i < MIN(count, MAX_GPUS); i++) {
        g_autofree char *instance = g_strdup_printf("%u", i);
        Gpu gpu = {.nvml = nvml, .round = round, .subject = {SUBJECT_GPU, instance, NULL}};
        if (NVML_CALL(nvml, "nvmlDeviceGetHandleByIndex_v2", (uint32_t, Device *), i,
                      &gpu.device) != NVML_SUCCESS)
            continue;
        read_loads(&gpu);
        read_memory_use(&gpu);
        read_conditions(&gpu);
        read_throttling(&gpu);
        guint first_use = uses->len;
        list_processes(&gpu, "Compute", uses);
        list_processes(&gpu, "Graphics", uses);
        if (uses->len > first_use)
            read_process_loads(&gpu, uses, first_use);
    }
    return count > 0;
}
