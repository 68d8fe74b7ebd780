#include "capture/memory/cuda.h"

/* With the form for programs that are built with a default stream for each thread. */
#define STREAMED(name, suffix, shape, argument)                                                    \
    {name, shape, argument},                                                                       \
    {                                                                                              \
        name suffix, shape, argument                                                               \
    }

const KnownFunction cuda_functions[] = {
    {"cuMemAlloc_v2", CUDA_ALLOCATE, 0},
    {"cuMemAllocManaged", CUDA_ALLOCATE_MANAGED, 0},
    {"cuMemAllocPitch_v2", CUDA_ALLOCATE_PITCHED, 0},
    STREAMED("cuMemAllocAsync", "_ptsz", CUDA_ALLOCATE_ASYNC, 0),
    STREAMED("cuMemAllocFromPoolAsync", "_ptsz", CUDA_ALLOCATE_ASYNC, 2),
    {"cuMemFree_v2", CUDA_FREE, 0},
    STREAMED("cuMemFreeAsync", "_ptsz", CUDA_FREE, 0),
    {"cuMemCreate", CUDA_CREATE, 0},
    {"cuMemRelease", CUDA_RELEASE, 0},
    {"cuMemRetainAllocationHandle", CUDA_RETAIN, 0},
    {"cuMemMap", CUDA_MAP, 0},
    {"cuMemUnmap", CUDA_UNMAP, 0},
    {"cuMemAllocHost_v2", CUDA_ALLOCATE_HOST, 0},
    {"cuMemHostAlloc", CUDA_ALLOCATE_HOST, 0},
    {"cuMemHostRegister_v2", CUDA_REGISTER_HOST, 0},
    {"cuMemFreeHost", CUDA_FREE_HOST, 0},
    {"cuMemHostUnregister", CUDA_FREE_HOST, 0},

    {"cuCtxCreate_v2", CUDA_CONTEXT_CREATE, 2},
    {"cuCtxCreate_v3", CUDA_CONTEXT_CREATE, 4},
    {"cuCtxCreate_v4", CUDA_CONTEXT_CREATE, 3},
    {"cuCtxDestroy", CUDA_CONTEXT_DESTROY, 0},
    {"cuCtxDestroy_v2", CUDA_CONTEXT_DESTROY, 0},
    {"cuCtxSetCurrent", CUDA_CONTEXT_SET, 0},
    {"cuCtxPushCurrent_v2", CUDA_CONTEXT_PUSH, 0},
    {"cuCtxPopCurrent_v2", CUDA_CONTEXT_POP, 0},
    {"cuDevicePrimaryCtxRetain", CUDA_PRIMARY_RETAIN, 0},
    {"cuDevicePrimaryCtxRelease", CUDA_PRIMARY_RELEASE, 0},
    {"cuDevicePrimaryCtxRelease_v2", CUDA_PRIMARY_RELEASE, 0},
    {"cuDevicePrimaryCtxReset", CUDA_PRIMARY_RESET, 0},
    {"cuDevicePrimaryCtxReset_v2", CUDA_PRIMARY_RESET, 0},
    {"cuDeviceGetDefaultMemPool", CUDA_POOL_OF_DEVICE, 0},
    {"cuDeviceGetMemPool", CUDA_POOL_OF_DEVICE, 0},
    {"cuMemPoolCreate", CUDA_POOL_CREATE, 0},

    {"cuCtxSynchronize", CUDA_WAIT, 0},
    {"cuCtxSynchronize_v2", CUDA_WAIT, 0},
    {"cuEventSynchronize", CUDA_WAIT, 0},
    STREAMED("cuStreamSynchronize", "_ptsz", CUDA_WAIT, 0),
    STREAMED("cuMemcpy", "_ptds", CUDA_WAIT, 2),
    STREAMED("cuMemcpyHtoD_v2", "_ptds", CUDA_WAIT, 2),
    STREAMED("cuMemcpyDtoH_v2", "_ptds", CUDA_WAIT, 2),
    STREAMED("cuMemcpyDtoD_v2", "_ptds", CUDA_WAIT, 2),
    STREAMED("cuMemcpyPeer", "_ptds", CUDA_WAIT, 4),
    STREAMED("cuMemcpy2D_v2", "_ptds", CUDA_WAIT, 0),
    STREAMED("cuMemcpy2DUnaligned_v2", "_ptds", CUDA_WAIT, 0),
    STREAMED("cuMemcpy3D_v2", "_ptds", CUDA_WAIT, 0),
    /* It blocks unless the host's memory is pinned. */
    STREAMED("cuMemcpyDtoHAsync_v2", "_ptsz", CUDA_WAIT, 2),

    STREAMED("cuLaunchKernel", "_ptsz", CUDA_LAUNCH, 0),
    STREAMED("cuLaunchKernelEx", "_ptsz", CUDA_LAUNCH, 0),
    STREAMED("cuLaunchCooperativeKernel", "_ptsz", CUDA_LAUNCH, 0),
    STREAMED("cuGraphLaunch", "_ptsz", CUDA_LAUNCH, 0),

    /* The runtime's count only where they did not reach one of the driver's. */
    {"cudaMalloc", CUDA_ALLOCATE, 0},
    {"cudaMallocManaged", CUDA_ALLOCATE_MANAGED, 0},
    {"cudaMallocPitch", CUDA_ALLOCATE_PITCHED, 0},
    STREAMED("cudaMallocAsync", "_ptsz", CUDA_ALLOCATE_ASYNC, 0),
    STREAMED("cudaMallocFromPoolAsync", "_ptsz", CUDA_ALLOCATE_ASYNC, 2),
    {"cudaFree", CUDA_FREE, 0},
    STREAMED("cudaFreeAsync", "_ptsz", CUDA_FREE, 0),
    {"cudaMallocHost", CUDA_ALLOCATE_HOST, 0},
    {"cudaHostAlloc", CUDA_ALLOCATE_HOST, 0},
    {"cudaFreeHost", CUDA_FREE_HOST, 0},
    {"cudaSetDevice", CUDA_SET_DEVICE, 0},
    {"cudaDeviceReset", CUDA_DEVICE_RESET, 0},
    {0},
};
