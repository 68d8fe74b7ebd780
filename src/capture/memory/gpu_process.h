/* What one process's CUDA calls have set up: its contexts, pools and handles. No call that
 * allocates names its device, so that follows from these. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

typedef struct GpuProcess GpuProcess;

typedef struct {
    uint64_t context; /* never 0 where the device is known */
    int32_t device;   /* as the process numbers them, or MEMORY_NO_DEVICE */
} GpuPlace;

typedef struct {
    GArray *contexts; /* its stack of them, as uint64_t */
    int32_t runtime_device;
    /* When the last call of each kind returned. One that began before then lay around it. */
    int64_t allocation_ns;
    int64_t release_ns;
    int64_t wait_ns;
    bool is_idle; /* private */
} GpuThread;

/* `is_whole` if all of its calls are seen, from its start. */
GpuProcess *gpu_process_new(int32_t pid, bool is_whole);
void gpu_process_free(GpuProcess *process);

GpuThread *gpu_process_thread(GpuProcess *process, uint32_t thread_id);

/* Where the thread's next allocation goes. */
GpuPlace gpu_process_place(const GpuProcess *process, const GpuThread *thread);

/* The machine's number for a device, by the process's CUDA_VISIBLE_DEVICES. */
int32_t gpu_process_machine_device(const GpuProcess *process, int32_t device);

/* Contexts and pools belong to a device. An unknown one gives `otherwise`. */
void gpu_process_assign(GpuProcess *process, uint64_t object, int32_t device);
void gpu_process_forget(GpuProcess *process, uint64_t object);
int32_t gpu_process_device_of(const GpuProcess *process, uint64_t object, int32_t otherwise);

void gpu_process_retain_primary(GpuProcess *process, int32_t device, uint64_t context);
uint64_t gpu_process_primary(const GpuProcess *process, int32_t device);

/* True if that was certainly the last reference, which destroys the context. */
bool gpu_process_release_primary(GpuProcess *process, int32_t device);

/* The memory of cuMemCreate lasts while its handle is retained or mapped. */
void gpu_process_create_handle(GpuProcess *process, uint64_t handle);
void gpu_process_retain_handle(GpuProcess *process, uint64_t handle);
void gpu_process_map(GpuProcess *process, uint64_t address, uint64_t handle);

/* These append the handles whose memory is gone to `freed`, an array of uint64_t. */
void gpu_process_release_handle(GpuProcess *process, uint64_t handle, GArray *freed);
void gpu_process_unmap(GpuProcess *process, uint64_t address, uint64_t size_bytes, GArray *freed);
