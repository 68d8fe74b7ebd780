/* Allocates by jemalloc's own functions, or with -DTCMALLOC by tcmalloc's. Each planted function
 * allocates ten blocks and keeps three. */
#include <stdlib.h>

void *mallocx(size_t size, int flags);
void *rallocx(void *block, size_t size, int flags);
void dallocx(void *block, int flags);
void sdallocx(void *block, size_t size, int flags);
void *tc_malloc(size_t size);
void *tc_calloc(size_t count, size_t size);
void *tc_memalign(size_t alignment, size_t size);
int tc_posix_memalign(void **block, size_t alignment, size_t size);
void *tc_realloc(void *block, size_t size);
void *tc_new(size_t size);
void tc_free(void *block);
void tc_free_sized(void *block, size_t size);
void tc_delete(void *block);

#define FORM(name, allocation, release)                                                            \
    __attribute__((constructor)) static void name(void)                                            \
    {                                                                                              \
        for (int i = 0; i < 10; i++) {                                                             \
            void *block = NULL;                                                                    \
            block = allocation;                                                                    \
            if (i >= 3)                                                                            \
                (release);                                                                         \
        }                                                                                          \
    }

// NOLINTBEGIN(clang-analyzer-unix.Malloc): the leaks are planted
#ifdef TCMALLOC
FORM(both_own, tc_malloc(1000), tc_free_sized(block, 1000))
FORM(own_allocation, tc_calloc(20, 100), free(block))
FORM(own_release, malloc(3000), tc_free(block))
FORM(resized, tc_realloc(tc_new(100), 4000), tc_delete(block))
FORM(aligned,
     i % 2                                  ? tc_memalign(256, 5000)
     : tc_posix_memalign(&block, 256, 5000) ? NULL
                                            : block,
     free(block))
#else
FORM(both_own, mallocx(1000, 0), sdallocx(block, 1000, 0))
FORM(own_allocation, mallocx(2000, 0), free(block))
FORM(own_release, malloc(3000), dallocx(block, 0))
FORM(resized, rallocx(mallocx(100, 0), 4000, 0), dallocx(block, 0))
FORM(aligned, mallocx(5000, 8), free(block))
#endif
// NOLINTEND(clang-analyzer-unix.Malloc)

int main(void)
{
    return 0;
}
