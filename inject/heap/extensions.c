/* The functions that jemalloc and tcmalloc have beside the standard ones. */
#include "heap/blocks.h"
#include "heap/imports.h"

/* Each takes at most three words, so one type serves to pass them on. */
typedef void *(*Function)(size_t first, size_t second, size_t third);

#define ALLOCATES(real, size)                                                                      \
    if (sampling_passes_over(size) || !block_is_chosen(size))                                      \
        return real(first, second, third);                                                         \
    return block_note(real(first, second, third), size)

#define ALLOCATES_FIRST(real) ALLOCATES(real, first)
#define ALLOCATES_SECOND(real) ALLOCATES(real, second)
#define ALLOCATES_PRODUCT(real) ALLOCATES(real, (first * second))

#define ALLOCATES_BY_POINTER(real)                                                                 \
    bool is_chosen = !sampling_passes_over(third) && block_is_chosen(third);                       \
    void *error = real(first, second, third);                                                      \
    if (is_chosen && (int)(uintptr_t)error == 0)                                                   \
        block_note(*(void **)first, third);                                                        \
    return error

#define RESIZES(real)                                                                              \
    Resizing resizing = block_begin_resizing((void *)first, second);                               \
    return block_end_resizing(&resizing, real(first, second, third))

#define FREES(real)                                                                                \
    if (sampled_may_include((void *)first))                                                        \
        block_note_release((void *)first);                                                         \
    return real(first, second, third)

#define EACH_FUNCTION(FUNCTION)                                                                    \
    FUNCTION(mallocx, ALLOCATES_FIRST)                                                             \
    FUNCTION(rallocx, RESIZES)                                                                     \
    FUNCTION(dallocx, FREES)                                                                       \
    FUNCTION(sdallocx, FREES)                                                                      \
    FUNCTION(tc_malloc, ALLOCATES_FIRST)                                                           \
    FUNCTION(tc_malloc_skip_new_handler, ALLOCATES_FIRST)                                          \
    FUNCTION(tc_valloc, ALLOCATES_FIRST)                                                           \
    FUNCTION(tc_pvalloc, ALLOCATES_FIRST)                                                          \
    FUNCTION(tc_new, ALLOCATES_FIRST)                                                              \
    FUNCTION(tc_new_nothrow, ALLOCATES_FIRST)                                                      \
    FUNCTION(tc_newarray, ALLOCATES_FIRST)                                                         \
    FUNCTION(tc_newarray_nothrow, ALLOCATES_FIRST)                                                 \
    FUNCTION(tc_memalign, ALLOCATES_SECOND)                                                        \
    FUNCTION(tc_calloc, ALLOCATES_PRODUCT)                                                         \
    FUNCTION(tc_posix_memalign, ALLOCATES_BY_POINTER)                                              \
    FUNCTION(tc_realloc, RESIZES)                                                                  \
    FUNCTION(tc_free, FREES)                                                                       \
    FUNCTION(tc_free_sized, FREES)                                                                 \
    FUNCTION(tc_cfree, FREES)                                                                      \
    FUNCTION(tc_delete, FREES)                                                                     \
    FUNCTION(tc_delete_sized, FREES)                                                               \
    FUNCTION(tc_delete_nothrow, FREES)                                                             \
    FUNCTION(tc_deletearray, FREES)                                                                \
    FUNCTION(tc_deletearray_sized, FREES)                                                          \
    FUNCTION(tc_deletearray_nothrow, FREES)

#define DEFINE(name, BODY)                                                                         \
    static Function real_##name;                                                                   \
    static void *wrap_##name(size_t first, size_t second, size_t third)                            \
    {                                                                                              \
        BODY(real_##name);                                                                         \
    }
EACH_FUNCTION(DEFINE)

__attribute__((constructor)) static void wrap_extensions(void)
{
#define ROW(name, BODY) {#name, wrap_##name, &real_##name},
    static const struct {
        const char *name;
        Function wrapper;
        Function *real;
    } functions[] = {EACH_FUNCTION(ROW)};
    if (!library_start() || !library_interval_bytes() || !allocator_owns(allocator.malloc))
        return;
    Import imports[sizeof functions / sizeof *functions];
    size_t count = 0;
    for (size_t i = 0; i < sizeof functions / sizeof *functions; i++) {
        *functions[i].real = allocator_find_next(functions[i].name);
        if (allocator_owns(*functions[i].real))
            imports[count++] = (Import){functions[i].name, functions[i].wrapper};
    }
    imports_replace(imports, count);
}
