/* The CUDA functions that --gpu probes, and what their arguments mean. Each returns 0 on success.
 * The runtime finds the driver's functions by cuGetProcAddress, which gives the exported ones. */
#pragma once

#include <stdint.h>

#include "capture/memory/known_function.h"

/* In the order of attaching: nothing is counted before its release and its device are known. `#` is
 * the argument that a function's row names. */
typedef enum {
    CUDA_FREE,             /* (pointer) */
    CUDA_FREE_HOST,        /* (pointer) */
    CUDA_RELEASE,          /* (handle) */
    CUDA_UNMAP,            /* (pointer, size) */
    CUDA_MAP,              /* (pointer, size, offset, handle) */
    CUDA_RETAIN,           /* (*handle) */
    CUDA_CONTEXT_CREATE,   /* (*context, ..., # device) */
    CUDA_CONTEXT_DESTROY,  /* (context) */
    CUDA_CONTEXT_SET,      /* (context) */
    CUDA_CONTEXT_PUSH,     /* (context) */
    CUDA_CONTEXT_POP,      /* () */
    CUDA_PRIMARY_RETAIN,   /* (*context, device) */
    CUDA_PRIMARY_RELEASE,  /* (device) */
    CUDA_PRIMARY_RESET,    /* (device) */
    CUDA_SET_DEVICE,       /* (device), of the runtime */
    CUDA_DEVICE_RESET,     /* (), of the runtime */
    CUDA_POOL_OF_DEVICE,   /* (*pool, device) */
    CUDA_POOL_CREATE,      /* (*pool, properties) */
    CUDA_ALLOCATE,         /* (*pointer, size) */
    CUDA_ALLOCATE_MANAGED, /* (*pointer, size) */
    CUDA_ALLOCATE_PITCHED, /* (*pointer, *pitch, width, height) */
    CUDA_ALLOCATE_ASYNC,   /* (*pointer, size), and then # a pool, if that is not 0 */
    CUDA_ALLOCATE_HOST,    /* (*pointer, size) */
    CUDA_REGISTER_HOST,    /* (pointer, size) */
    CUDA_CREATE,           /* (*handle, size, properties) */
    CUDA_WAIT,             /* blocks; # is the bytes that it copies, if that is not 0 */
    CUDA_LAUNCH,
} CudaShape;

extern const KnownFunction cuda_functions[];

/* A CUmemLocation lies 8 bytes into both kinds of properties. It is a type, then a number. */
#define CUDA_LOCATION_IS_DEVICE(word) ((uint32_t)(word) == 1)
#define CUDA_LOCATION_NUMBER(word) ((int32_t)((word) >> 32))
