/* Carries out a CUDA call that allocates or frees memory, or that decides where memory goes. */
#pragma once

#include "capture/memory/cuda.h"
#include "capture/memory/gpu_process.h"
#include "capture/memory/prober.h"

typedef struct {
    Prober *prober;
    const ProbedCall *call;
    const KnownFunction *function;
    GpuProcess *process;
    GpuThread *thread;
    int64_t time_ns;
    Stack stack;
} GpuCall;

static inline bool gpu_call_has_succeeded(const BpfCall *record)
{
    return (uint32_t)record->result == 0;
}

static inline bool cuda_shape_allocates(CudaShape shape)
{
    return shape >= CUDA_ALLOCATE && shape <= CUDA_CREATE;
}

/* What a call that allocates asked for. */
uint64_t gpu_call_size_bytes(const GpuCall *call);

void gpu_memory_allocate(const GpuCall *call);

/* For any other call that has succeeded, up to CUDA_POOL_CREATE. */
void gpu_memory_apply(const GpuCall *call);
