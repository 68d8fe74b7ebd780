// Each form of new allocates ten blocks and keeps three. It is also a plug-in for a C program.
#include <cstdint>
#include <cstdio>
#include <new>

#define PLANTED extern "C" __attribute__((noinline))

template <int size, int alignment = 8> struct alignas(alignment) Block {
    char bytes[size];
};

template <class T> static inline __attribute__((always_inline)) T use(T value)
{
    __asm__ volatile("" : "+r"(value) : : "memory");
    return value;
}

#define FORM(name, allocation, release)                                                            \
    PLANTED void name()                                                                            \
    {                                                                                              \
        for (int i = 0; i < 10; i++) {                                                             \
            auto *block = use(allocation);                                                         \
            if (i >= 3)                                                                            \
                release block;                                                                     \
        }                                                                                          \
    }

using Aligned = Block<4096, 256>;

FORM(by_new, new Block<1000>, delete)
FORM(by_array_new, new char[2000], delete[])
FORM(by_nothrow_new, new (std::nothrow) Block<3000>, delete)
FORM(by_aligned_new, new Aligned, delete)
FORM(by_aligned_array_new, new Aligned[2], delete[])

PLANTED int run_forms()
{
    try {
        use(new char[use(SIZE_MAX / 4)]);
    } catch (const std::bad_alloc &) {
        std::puts("refused");
    }
    by_new(), by_array_new(), by_nothrow_new(), by_aligned_new(), by_aligned_array_new();
    return use(new (std::nothrow) char[use(SIZE_MAX / 4)]) != nullptr;
}

int main()
{
    return use(run_forms());
}
