/* A stand-in for NVIDIA's driver library, libcuda.so.1. It has the real names and signatures, hands
 * out made-up addresses, and computes nothing. */
#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif
#include "stand_in_cuda.h"

#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

#define OUT_OF_MEMORY 2
#define NOT_FOUND 500

static uint64_t next_address = UINT64_C(0x7f0000000000);
static volatile int calls;

/* Every function has code of its own, as in the real library. */
#define DONE (calls += __LINE__, 0)

static int hand_out(void *result, size_t size)
{
    if (size > STAND_IN_DEVICE_BYTES)
        return OUT_OF_MEMORY;
    *(uint64_t *)result = __atomic_fetch_add(&next_address, size + 512, __ATOMIC_RELAXED);
    return 0;
}

#pragma GCC diagnostic ignored "-Wunused-parameter"
// NOLINTBEGIN(misc-unused-parameters,readability-non-const-parameter)
#define GIVES(result, size)                                                                        \
    {                                                                                              \
        return hand_out(result, size) ?: DONE;                                                     \
    }
#define SUCCEEDS                                                                                   \
    {                                                                                              \
        return DONE;                                                                               \
    }

/* clang-format off */
int cuCtxCreate_v2(Context *context, unsigned flags, int device) GIVES(context, 0)
int cuCtxDestroy_v2(Context context) SUCCEEDS
int cuCtxSetCurrent(Context context) SUCCEEDS
int cuCtxPushCurrent_v2(Context context) SUCCEEDS
int cuCtxPopCurrent_v2(Context *context) SUCCEEDS
int cuDevicePrimaryCtxRelease_v2(int device) SUCCEEDS
int cuMemAlloc_v2(Pointer *pointer, size_t size) GIVES(pointer, size)
int cuMemAllocManaged(Pointer *pointer, size_t size, unsigned flags) GIVES(pointer, size)
int cuMemAllocAsync(Pointer *pointer, size_t size, void *stream) GIVES(pointer, size)
int cuMemAllocFromPoolAsync(Pointer *pointer, size_t size, Pool pool, void *stream) GIVES(pointer, size)
int cuMemPoolCreate(Pool *pool, const Properties *properties) GIVES(pool, 0)
int cuMemFree_v2(Pointer pointer) SUCCEEDS
int cuMemFreeAsync(Pointer pointer, void *stream) SUCCEEDS
int cuMemCreate(Pointer *handle, size_t size, const Properties *properties, uint64_t flags) GIVES(handle, size)
int cuMemMap(Pointer pointer, size_t size, size_t offset, Pointer handle, uint64_t flags) SUCCEEDS
int cuMemUnmap(Pointer pointer, size_t size) SUCCEEDS
int cuMemRelease(Pointer handle) SUCCEEDS
int cuMemHostAlloc(void **pointer, size_t size, unsigned flags) GIVES(pointer, size)
int cuMemHostRegister_v2(void *pointer, size_t size, unsigned flags) SUCCEEDS
int cuMemFreeHost(void *pointer) SUCCEEDS
int cuLaunchKernel(void *function) SUCCEEDS
int cuMemcpyDtoH_v2(void *to, Pointer from, size_t size) SUCCEEDS
int cuCtxSynchronize(void) SUCCEEDS
    /* clang-format on */

    int cuDevicePrimaryCtxRetain(Context *context, int device)
{
    *context = (Context)(0x50000 + (uintptr_t)device * 64);
    return 0;
}

/* One entry point that calls another. */
int cuMemAllocPitch_v2(Pointer *pointer, size_t *pitch, size_t width, size_t height, unsigned item)
{
    *pitch = (width + STAND_IN_PITCH - 1) / STAND_IN_PITCH * STAND_IN_PITCH;
    return cuMemAlloc_v2(pointer, *pitch * height) ?: DONE;
}

/* One that ends in a jump through a pointer. */
int cuMemAllocAsync_ptsz(Pointer *pointer, size_t size, void *stream)
{
    static int (*volatile next)(void *, size_t) = hand_out;
    return next(pointer, size);
}

/* The real library spins by default. */
int cuStreamSynchronize(void *stream)
{
    struct timespec start, now;
    clock_gettime(CLOCK_MONOTONIC, &start);
    do
        clock_gettime(CLOCK_MONOTONIC, &now);
    while ((now.tv_sec - start.tv_sec) * 1000000 + (now.tv_nsec - start.tv_nsec) / 1000 <=
           (intptr_t)stream);
    return 0;
}

int cuEventSynchronize(void *event)
{
    return usleep((uintptr_t)event) ?: DONE;
}

/* It gives the newest version of a function. */
int cuGetProcAddress_v2(const char *name, void **function, int version, uint64_t flags, int *found)
{
    void *self = dlopen("libcuda.so.1", RTLD_LAZY | RTLD_NOLOAD);
    char versioned[128];
    snprintf(versioned, sizeof versioned, "%s_v2", name);
    *function = dlsym(self, versioned) ?: dlsym(self, name);
    return *function ? 0 : NOT_FOUND;
}
// NOLINTEND(misc-unused-parameters,readability-non-const-parameter)
