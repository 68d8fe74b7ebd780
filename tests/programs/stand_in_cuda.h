/* As much of CUDA's driver interface as stand_in_libcuda.c has. */
#pragma once

#include <stddef.h>
#include <stdint.h>

#define STAND_IN_DEVICE_BYTES (UINT64_C(8) << 30)
#define STAND_IN_PITCH 512

typedef uint64_t Pointer; /* on a device; also a handle */
typedef struct Object *Context, *Pool;

/* The start of both CUmemAllocationProp and CUmemPoolProps. */
typedef struct {
    int type, handle_types, location_type, location_id;
} Properties;

int cuGetProcAddress_v2(const char *name, void **function, int version, uint64_t flags, int *found);
int cuCtxCreate_v2(Context *context, unsigned flags, int device);
int cuCtxDestroy_v2(Context context);
int cuCtxSetCurrent(Context context);
int cuCtxPushCurrent_v2(Context context);
int cuCtxPopCurrent_v2(Context *context);
int cuDevicePrimaryCtxRetain(Context *context, int device);
int cuDevicePrimaryCtxRelease_v2(int device);
int cuMemAlloc_v2(Pointer *pointer, size_t size);
int cuMemAllocManaged(Pointer *pointer, size_t size, unsigned flags);
int cuMemAllocPitch_v2(Pointer *pointer, size_t *pitch, size_t width, size_t height, unsigned item);
int cuMemAllocAsync(Pointer *pointer, size_t size, void *stream);
int cuMemAllocAsync_ptsz(Pointer *pointer, size_t size, void *stream);
int cuMemAllocFromPoolAsync(Pointer *pointer, size_t size, Pool pool, void *stream);
int cuMemPoolCreate(Pool *pool, const Properties *properties);
int cuMemFree_v2(Pointer pointer);
int cuMemFreeAsync(Pointer pointer, void *stream);
int cuMemCreate(Pointer *handle, size_t size, const Properties *properties, uint64_t flags);
int cuMemMap(Pointer pointer, size_t size, size_t offset, Pointer handle, uint64_t flags);
int cuMemUnmap(Pointer pointer, size_t size);
int cuMemRelease(Pointer handle);
int cuMemHostAlloc(void **pointer, size_t size, unsigned flags);
int cuMemHostRegister_v2(void *pointer, size_t size, unsigned flags);
int cuMemFreeHost(void *pointer);
int cuLaunchKernel(void *function);
int cuMemcpyDtoH_v2(void *to, Pointer from, size_t size);

/* These take as many microseconds as their argument says. */
int cuStreamSynchronize(void *stream);
int cuEventSynchronize(void *event);
int cuCtxSynchronize(void);
