/* Uses the stand-in driver as a program with a static runtime does: it loads the library late, and
 * finds its functions by cuGetProcAddress. gpu_support.py has what each scenario plants. */
#include <dlfcn.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "stand_in_cuda.h"

#define PLANTED __attribute__((noinline, used))
#define MB (UINT64_C(1) << 20)

static volatile int sink;

static void *find(const char *name)
{
    static __typeof__(cuGetProcAddress_v2) *get_address;
    if (!get_address)
        get_address = dlsym(dlopen("libcuda.so.1", RTLD_NOW), "cuGetProcAddress_v2");
    void *function = NULL;
    if (get_address(name, &function, 13000, 0, NULL) != 0)
        abort();
    return function;
}

#define CALL(name, ...) (sink = ((__typeof__(name) *)find(#name))(__VA_ARGS__))

static void release_primary(void)
{
    CALL(cuDevicePrimaryCtxRelease_v2, 0);
}

/* The runtime, as far as it is needed. */
static void start_runtime(void)
{
    static Context primary;
    if (!primary) {
        CALL(cuDevicePrimaryCtxRetain, &primary, 0);
        atexit(release_primary);
    }
    CALL(cuCtxSetCurrent, primary);
}

PLANTED static int cudaMalloc(Pointer *pointer, size_t size)
{
    start_runtime();
    return CALL(cuMemAlloc_v2, pointer, size);
}

PLANTED static int cudaFree(Pointer pointer)
{
    return CALL(cuMemFree_v2, pointer);
}

/* Each of these allocates three blocks and keeps one. */
#define FORM(name, allocation, release)                                                            \
    PLANTED static void name(void)                                                                 \
    {                                                                                              \
        for (int i = 0; i < 3; i++) {                                                              \
            Pointer pointer = 0;                                                                   \
            (allocation);                                                                          \
            if (i)                                                                                 \
                (release);                                                                         \
        }                                                                                          \
    }

static size_t pitch;
static Pool pool;

FORM(by_runtime, cudaMalloc(&pointer, 1 * MB), cudaFree(pointer))
FORM(by_driver, CALL(cuMemAlloc_v2, &pointer, 2 * MB), CALL(cuMemFree_v2, pointer))
FORM(by_managed, CALL(cuMemAllocManaged, &pointer, 3 * MB, 1), CALL(cuMemFree_v2, pointer))
FORM(by_pitch, CALL(cuMemAllocPitch_v2, &pointer, &pitch, 1000, 4096, 4),
     CALL(cuMemFree_v2, pointer))
FORM(by_async, CALL(cuMemAllocAsync, &pointer, 5 * MB, NULL), CALL(cuMemFreeAsync, pointer, NULL))
FORM(by_tail_call, CALL(cuMemAllocAsync_ptsz, &pointer, 6 * MB, NULL),
     CALL(cuMemFreeAsync, pointer, NULL))
FORM(by_pool, CALL(cuMemAllocFromPoolAsync, &pointer, 7 * MB, pool, NULL),
     CALL(cuMemFreeAsync, pointer, NULL))
FORM(by_pinning, CALL(cuMemHostAlloc, (void **)&pointer, 9 * MB, 0),
     CALL(cuMemFreeHost, (void *)pointer))

/* Each handle is released at once, and its memory lasts until it is unmapped. */
PLANTED static void by_create(void)
{
    for (Pointer address = 1024 * MB, handle; address < 1048 * MB; address += 8 * MB) {
        CALL(cuMemCreate, &handle, 8 * MB, &(Properties){1, 0, 1, 1}, 0);
        CALL(cuMemMap, address, 8 * MB, 0, handle, 0);
        CALL(cuMemRelease, handle);
    }
    CALL(cuMemUnmap, 1032 * MB, 16 * MB);
}

#define KEEP(name, size)                                                                           \
    PLANTED static void name(void)                                                                 \
    {                                                                                              \
        CALL(cuMemAlloc_v2, &(Pointer){0}, size);                                                  \
    }

KEEP(on_second_device, 10 * MB)
KEEP(in_destroyed_context, 11 * MB)
KEEP(in_released_context, 12 * MB)
KEEP(back_on_first_device, 13 * MB)
KEEP(too_much, 9000 * MB)
KEEP(in_worker, 100 * MB)
KEEP(in_parent, 20 * MB)

static void contexts(void)
{
    Context kept, destroyed, primary;
    CALL(cuCtxCreate_v2, &kept, 0, 1);
    CALL(cuCtxCreate_v2, &destroyed, 0, 0);
    in_destroyed_context();
    CALL(cuCtxDestroy_v2, destroyed);
    on_second_device();
    CALL(cuDevicePrimaryCtxRetain, &primary, 1);
    CALL(cuCtxSetCurrent, primary);
    in_released_context();
    CALL(cuCtxPopCurrent_v2, &primary);
    CALL(cuDevicePrimaryCtxRelease_v2, 1);
    back_on_first_device();
}

PLANTED static void launch_kernels(int count)
{
    __typeof__(cuLaunchKernel) *launch = find("cuLaunchKernel");
    for (int i = 0; i < count; i++)
        sink = launch(NULL);
}

static void forms(void)
{
    by_runtime();
    CALL(cuMemPoolCreate, &pool, &(Properties){1, 0, 1, 1});
    by_driver(), by_managed(), by_pitch(), by_async(), by_tail_call(), by_pool(), by_create();
    by_pinning(), contexts(), too_much();
    CALL(cuMemFree_v2, 0x1234); /* never allocated */
    launch_kernels(25);
    CALL(cuStreamSynchronize, (void *)3000);
    CALL(cuEventSynchronize, (void *)4000);
    CALL(cuCtxSynchronize);
    CALL(cuMemcpyDtoH_v2, NULL, 0, 4321);
}

static void worker(void)
{
    start_runtime();
    in_worker();
}

/* One after the other: a fork that loads the library, a fork that has it, and a new program. */
static void workers(void)
{
    for (int i = 0; i < 3; i++) {
        if (fork() == 0) {
            if (i == 2)
                execl("/proc/self/exe", "gpu", "worker", NULL);
            worker();
            exit(0);
        }
        wait(NULL);
        if (i == 0)
            start_runtime(), in_parent();
    }
}

PLANTED static void fetch_result(uintptr_t wait_us)
{
    CALL(cuStreamSynchronize, (void *)wait_us);
}

PLANTED static void frame(int number)
{
    launch_kernels(1);
    fetch_result(number % 10 == 5 ? 150000 : 100);
    sink = 0;
}

static void frames(void)
{
    for (int i = 0; i < 30; i++)
        frame(i);
}

static void storm(void)
{
    launch_kernels(1000000);
    worker();
}

static void later(void)
{
    Pointer old;
    cudaMalloc(&old, 50 * MB);
    puts("ready");
    fflush(stdout);
    getchar();
    cudaFree(old);
    by_driver();
}

int main(int argc, char **argv)
{
    const char *name = argc > 1 ? argv[1] : "";
    void (*run)(void) = !strcmp(name, "forms")     ? forms
                        : !strcmp(name, "worker")  ? worker
                        : !strcmp(name, "workers") ? workers
                        : !strcmp(name, "frames")  ? frames
                        : !strcmp(name, "storm")   ? storm
                                                   : later;
    run();
    return 0;
}
