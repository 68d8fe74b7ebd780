/* C++'s new and delete. The standard library's call malloc and free, and are left to do so.
 * jemalloc's and tcmalloc's go straight to their own heap, so the shim sends those calls through
 * malloc and free instead. A form that the standard defines by another calls that other, which the
 * program may have replaced. */
#include <dlfcn.h>
#include <stdlib.h>

#include "heap/allocator.h"
#include "heap/library.h"

/* Every form takes at most three words, so one type serves to pass them on. */
typedef void *(*Operator)(size_t first, size_t second, size_t third);
#define OPERATOR_PARAMETERS size_t first, size_t second, size_t third

/* The next definition, unless that is the allocator's or there is none yet: a plug-in may bring the
 * first C++ library, which only it can see. */
static Operator choose(const char *name, Operator by_malloc)
{
    if (!allocator_find())
        return by_malloc;
    void *next = allocator_find_next(name);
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

#define OR_RETRY(name, may_fail, attempt) (attempt) ?: retry(#name, may_fail, first, second, third)

/* The names are the linker's. The expression does the operator's work by malloc or free. */
#define EACH_FORM(FORM)                                                                            \
    FORM(_Znwm, OR_RETRY(_Znwm, false, malloc(first)))                                             \
    FORM(_ZnwmRKSt9nothrow_t, OR_RETRY(_ZnwmRKSt9nothrow_t, true, malloc(first)))                  \
    FORM(_ZnwmSt11align_val_t,                                                                     \
         OR_RETRY(_ZnwmSt11align_val_t, false, allocate_aligned(first, second)))                   \
    FORM(_ZnwmSt11align_val_tRKSt9nothrow_t,                                                       \
         OR_RETRY(_ZnwmSt11align_val_tRKSt9nothrow_t, true, allocate_aligned(first, second)))      \
    FORM(_Znam, _Znwm(first, 0, 0))                                                                \
    FORM(_ZnamRKSt9nothrow_t, _ZnwmRKSt9nothrow_t(first, second, 0))                               \
    FORM(_ZnamSt11align_val_t, _ZnwmSt11align_val_t(first, second, 0))                             \
    FORM(_ZnamSt11align_val_tRKSt9nothrow_t,                                                       \
         _ZnwmSt11align_val_tRKSt9nothrow_t(first, second, third))                                 \
    FORM(_ZdlPv, release(first))                                                                   \
    FORM(_ZdlPvm, _ZdlPv(first, 0, 0))                                                             \
    FORM(_ZdlPvRKSt9nothrow_t, _ZdlPv(first, 0, 0))                                                \
    FORM(_ZdaPv, _ZdlPv(first, 0, 0))                                                              \
    FORM(_ZdaPvm, _ZdaPv(first, 0, 0))                                                             \
    FORM(_ZdaPvRKSt9nothrow_t, _ZdaPv(first, 0, 0))                                                \
    FORM(_ZdlPvSt11align_val_t, release(first))                                                    \
    FORM(_ZdlPvmSt11align_val_t, _ZdlPvSt11align_val_t(first, third, 0))                           \
    FORM(_ZdlPvSt11align_val_tRKSt9nothrow_t, _ZdlPvSt11align_val_t(first, second, 0))             \
    FORM(_ZdaPvSt11align_val_t, _ZdlPvSt11align_val_t(first, second, 0))                           \
    FORM(_ZdaPvmSt11align_val_t, _ZdaPvSt11align_val_t(first, third, 0))                           \
    FORM(_ZdaPvSt11align_val_tRKSt9nothrow_t, _ZdaPvSt11align_val_t(first, second, 0))

#define DECLARE(name, expression) EXPORTED void *name(OPERATOR_PARAMETERS);

#define DEFINE(name, expression)                                                                   \
    static void *by_malloc##name(OPERATOR_PARAMETERS)                                              \
    {                                                                                              \
        (void)second, (void)third;                                                                 \
        return expression;                                                                         \
    }                                                                                              \
    static void *at_first##name(OPERATOR_PARAMETERS);                                              \
    static Operator chosen##name = at_first##name;                                                 \
    static void *at_first##name(OPERATOR_PARAMETERS)                                               \
    {                                                                                              \
        choose_all();                                                                              \
        return shared_load(chosen##name)(first, second, third);                                    \
    }                                                                                              \
    void *name(OPERATOR_PARAMETERS)                                                                \
    {                                                                                              \
        return shared_load(chosen##name)(first, second, third);                                    \
    }

#define CHOOSE(name, expression)                                                                   \
    if (shared_load(chosen##name) == at_first##name)                                               \
        shared_store(chosen##name, choose(#name, by_malloc##name));

/* A lookup takes the lock that dlopen() holds while a plug-in's constructor may wait for a thread,
 * and it frees dlerror()'s message. So all are made at start-up: here, or at the first call from a
 * constructor that runs earlier. */
__attribute__((constructor)) static void choose_all(void);

// NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp,readability-identifier-naming)
EACH_FORM(DECLARE)
EACH_FORM(DEFINE)
// NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp,readability-identifier-naming)

static void choose_all(void)
{
    EACH_FORM(CHOOSE)
}
