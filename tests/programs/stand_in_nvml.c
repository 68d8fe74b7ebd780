/* Stands in for libnvidia-ml.so.1, with two GPUs. The first answers everything. The second refuses
 * all but its name and the old call for memory.
 *
 * The process $GPU_PID holds 2 GB on the first and keeps it $GPU_LOAD percent busy, and a stranger
 * holds 1 GB and does nothing. Starting leaves the file nvml-started in the current folder. */
#include <stdio.h>
#include <stdlib.h>

enum {
    SUCCESS = 0,
    NOT_SUPPORTED = 3,
    NOT_FOUND = 6,
    INSUFFICIENT_SIZE = 7,
    VERSION_MISMATCH = 25,
};

#define GB (1ULL << 30)
#define STRANGER 4194303

typedef const int *Device;
typedef struct {
    unsigned pid;
    unsigned long long used;
    unsigned gpu_instance, compute_instance;
} Process;
typedef struct {
    unsigned pid;
    unsigned long long time_us;
    unsigned sm, memory, encoder, decoder;
} Sample;
typedef struct {
    unsigned version;
    unsigned long long total, reserved, free, used;
} Memory2;

static const int devices[] = {0, 1};

static unsigned setting(const char *name)
{
    const char *value = getenv(name);
    return value ? strtoul(value, NULL, 10) : 0;
}

static int answer(Device device, unsigned *out, unsigned value)
{
    *out = *device ? 0 : value;
    return *device ? NOT_SUPPORTED : SUCCESS;
}

int nvmlInit_v2(void)
{
    return fclose(fopen("nvml-started", "w"));
}

int nvmlShutdown(void)
{
    return SUCCESS;
}

int nvmlDeviceGetCount_v2(unsigned *count)
{
    return answer(devices, count, 2);
}

int nvmlDeviceGetHandleByIndex_v2(unsigned index, Device *device)
{
    *device = &devices[index];
    return SUCCESS;
}

int nvmlDeviceGetName(Device device, char *name, unsigned size)
{
    snprintf(name, size, "Stand-in %d", *device);
    return SUCCESS;
}

int nvmlDeviceGetUtilizationRates(Device device, unsigned *gpu_and_memory)
{
    gpu_and_memory[1] = 40;
    return answer(device, gpu_and_memory, setting("GPU_LOAD"));
}

int nvmlDeviceGetEncoderUtilization(Device device, unsigned *percent, unsigned *period_us)
{
    *period_us = 167000;
    return answer(device, percent, 11);
}

int nvmlDeviceGetDecoderUtilization(Device device, unsigned *percent, unsigned *period_us)
{
    *period_us = 167000;
    return answer(device, percent, 22);
}

int nvmlDeviceGetMemoryInfo_v2(Device device, Memory2 *memory)
{
    if (*device || memory->version != 0x02000028)
        return VERSION_MISMATCH;
    *memory = (Memory2){memory->version, 80 * GB, GB, 76 * GB, 3 * GB};
    return SUCCESS;
}

int nvmlDeviceGetMemoryInfo(Device device, unsigned long long *total_free_used)
{
    total_free_used[0] = 8 * GB;
    total_free_used[1] = 3 * GB;
    total_free_used[2] = (4 + *device) * GB;
    return SUCCESS;
}

int nvmlDeviceGetClockInfo(Device device, int clock, unsigned *mhz)
{
    return answer(device, mhz, clock == 0 ? 1980 : clock == 2 ? 2619 : 1);
}

int nvmlDeviceGetTemperature(Device device, int sensor, unsigned *degrees)
{
    return answer(device, degrees, sensor == 0 ? 71 : 1);
}

int nvmlDeviceGetPowerUsage(Device device, unsigned *milliwatts)
{
    return answer(device, milliwatts, 349500);
}

int nvmlDeviceGetEnforcedPowerLimit(Device device, unsigned *milliwatts)
{
    return answer(device, milliwatts, 350000);
}

int nvmlDeviceGetCurrentClocksThrottleReasons(Device device, unsigned long long *reasons)
{
    *reasons = setting("GPU_LOAD") ? 0x4 : 0x1 | 0x4;
    return *device ? NOT_SUPPORTED : SUCCESS;
}

int nvmlDeviceGetComputeRunningProcesses_v3(Device device, unsigned *count, Process *processes)
{
    if (*count < 2)
        return INSUFFICIENT_SIZE;
    processes[0] = (Process){STRANGER, GB, -1, -1};
    processes[1] = (Process){setting("GPU_PID"), 2 * GB, -1, -1};
    return answer(device, count, 2);
}

int nvmlDeviceGetGraphicsRunningProcesses_v2(Device device, unsigned *count, Process *processes)
{
    processes[0] = (Process){setting("GPU_PID"), 2 * GB, -1, -1};
    return answer(device, count, 1);
}

int nvmlDeviceGetProcessUtilization(Device device, Sample *samples, unsigned *count,
                                    unsigned long long since_us)
{
    unsigned load = setting("GPU_LOAD");
    samples[0] = (Sample){setting("GPU_PID"), since_us + 1, load - 2, 0, 0, 0};
    samples[1] = (Sample){setting("GPU_PID"), since_us + 2, load + 2, 0, 0, 0};
    return load ? answer(device, count, 2) : NOT_FOUND;
}
