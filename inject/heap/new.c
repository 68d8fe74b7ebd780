/* C++'s new and delete. The standard library's call malloc and free, and are left to do so.
 * jemalloc's and tcmalloc's go straight to their own heap, so the shim sends those calls through
 * malloc and free instead. A form that the standard defines by another calls that other, which the
 * program may have replaced. */
#include <dlfcn.h>
#include <stdlib.h>

#include "heap/allocator.h"
#include "heap/library.h"
#include "heap/sampling.h"

/* Every form takes at most three words, so one type serves to pass them on. */
typedef void *(*Operator)(size_t first, size_t second, size_t third);
#define OPERATOR_PARAMETERS size_t first, size_t second, size_t third

/* The next definition, unless that is the allocator's or there is none yet: a plug-in may bring the
 * first C++ library, which only it can see. */
static Operator choose(const char *name, Operator by_malloc)
{
    if (!library_start())
        return by_malloc;
    /* A search that fails allocates its message, which is not the program's. */
    size_t countdown = sampling_countdown;
    sampling_countdown = SIZE_MAX;
    void *next = dlsym(RTLD_NEXT, name);
    if (!next)
        dlerror();
    sampling_countdown = countdown;
    return next && !allocator_owns(next) ? (Operator)next : by_malloc;
}

/* Only a C++ library can run the new-handler and throw. */
static Operator find_library_operator(const char *name)
{
    static const char *const libraries[] = {"libstdc++.so.6", "libc++.so.1"};
    void *found = dlsym(RTLD_NEXT, name);
    for (size_t i = 0; !found && i < sizeof libraries / sizeof *libraries; i++) {
        void *library = dlopen(libraries[i], RTLD_LAZY | RTLD_NOLOAD);
        found = library ? dlsym(library, name) : NULL;
    }
    return (Operator)found;
}

static void *retry(const char *name, bool may_fail, OPERATOR_PARAMETERS)
{
    Operator library_operator = find_library_operator(name);
    if (!library_operator && !may_fail)
        abort();
    return library_operator ? library_operator(first, second, third) : NULL;
}

static void *allocate_aligned(size_t size, size_t alignment)
{
    void *block = NULL;
    alignment = alignment < sizeof block ? sizeof block : alignment;
    return posix_memalign(&block, alignment, size) == 0 ? block : NULL;
}

static void *release(size_t block)
{
    free((void *)block);
    return NULL;
}

/* The names are the linker's. The expression does the operator's work by malloc or free. */
#define OPERATOR(name, expression)                                                                 \
    EXPORTED void *name(OPERATOR_PARAMETERS);                                                      \
    static void *by_malloc##name(OPERATOR_PARAMETERS)                                              \
    {                                                                                              \
        (void)second, (void)third;                                                                 \
        return expression;                                                                         \
    }                                                                                              \
    static void *at_first##name(OPERATOR_PARAMETERS);                                              \
    static Operator chosen##name = at_first##name;                                                 \
    static void *at_first##name(OPERATOR_PARAMETERS)                                               \
    {                                                                                              \
        shared_store(chosen##name, choose(#name, by_malloc##name));                                \
        return shared_load(chosen##name)(first, second, third);                                    \
    }                                                                                              \
    void *name(OPERATOR_PARAMETERS)                                                                \
    {                                                                                              \
        return shared_load(chosen##name)(first, second, third);                                    \
    }

#define NEW(name, may_fail, attempt)                                                               \
    OPERATOR(name, (attempt) ?: retry(#name, may_fail, first, second, third))

// NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp,readability-identifier-naming)
NEW(_Znwm, false, malloc(first))
NEW(_ZnwmRKSt9nothrow_t, true, malloc(first))
NEW(_ZnwmSt11align_val_t, false, allocate_aligned(first, second))
NEW(_ZnwmSt11align_val_tRKSt9nothrow_t, true, allocate_aligned(first, second))
OPERATOR(_Znam, _Znwm(first, 0, 0))
OPERATOR(_ZnamRKSt9nothrow_t, _ZnwmRKSt9nothrow_t(first, second, 0))
OPERATOR(_ZnamSt11align_val_t, _ZnwmSt11align_val_t(first, second, 0))
OPERATOR(_ZnamSt11align_val_tRKSt9nothrow_t,
         _ZnwmSt11align_val_tRKSt9nothrow_t(first, second, third))

OPERATOR(_ZdlPv, release(first))
OPERATOR(_ZdlPvm, _ZdlPv(first, 0, 0))
OPERATOR(_ZdlPvRKSt9nothrow_t, _ZdlPv(first, 0, 0))
OPERATOR(_ZdaPv, _ZdlPv(first, 0, 0))
OPERATOR(_ZdaPvm, _ZdaPv(first, 0, 0))
OPERATOR(_ZdaPvRKSt9nothrow_t, _ZdaPv(first, 0, 0))
OPERATOR(_ZdlPvSt11align_val_t, release(first))
OPERATOR(_ZdlPvmSt11align_val_t, _ZdlPvSt11align_val_t(first, third, 0))
OPERATOR(_ZdlPvSt11align_val_tRKSt9nothrow_t, _ZdlPvSt11align_val_t(first, second, 0))
OPERATOR(_ZdaPvSt11align_val_t, _ZdlPvSt11align_val_t(first, second, 0))
OPERATOR(_ZdaPvmSt11align_val_t, _ZdaPvSt11align_val_t(first, third, 0))
OPERATOR(_ZdaPvSt11align_val_tRKSt9nothrow_t, _ZdaPvSt11align_val_t(first, second, 0))
// NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp,readability-identifier-naming)
