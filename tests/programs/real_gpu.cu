// Known sizes through the real runtime, which nvcc links statically. Prints the pitch that it got.
#include <cstdio>
#include <cstdlib>
#include <cuda_runtime.h>

#define PLANTED extern "C" __attribute__((noinline))
#define CHECK(call) ((call) == cudaSuccess ? (void)0 : (std::puts(#call), std::exit(1)))

constexpr size_t MB = 1 << 20;

// Each of these allocates three blocks and keeps one.
#define FORM(name, allocation, release)                                                            \
    PLANTED void name()                                                                            \
    {                                                                                              \
        for (int i = 0; i < 3; i++) {                                                              \
            void *pointer;                                                                         \
            CHECK(allocation);                                                                     \
            if (i)                                                                                 \
                CHECK(release);                                                                    \
        }                                                                                          \
    }

static size_t pitch;

FORM(by_malloc, cudaMalloc(&pointer, 16 * MB), cudaFree(pointer))
FORM(by_managed, cudaMallocManaged(&pointer, 24 * MB), cudaFree(pointer))
FORM(by_pitch, cudaMallocPitch(&pointer, &pitch, 1000, 4096), cudaFree(pointer))
FORM(by_async, cudaMallocAsync(&pointer, 40 * MB, 0), cudaFreeAsync(pointer, 0))
FORM(by_pinning, cudaMallocHost(&pointer, 8 * MB), cudaFreeHost(pointer))

__global__ void idle()
{
}

PLANTED void launch_kernels()
{
    for (int i = 0; i < 25; i++)
        idle<<<1, 1>>>();
    CHECK(cudaDeviceSynchronize());
}

PLANTED void too_much()
{
    void *pointer;
    if (cudaMalloc(&pointer, MB << 22) != cudaErrorMemoryAllocation)
        std::exit(1);
}

int main()
{
    by_malloc(), by_managed(), by_pitch(), by_async(), by_pinning(), launch_kernels(), too_much();
    std::printf("%zu\n", pitch);
}
