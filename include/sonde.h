/* Sonde's probes, for C99 and C++11 with gcc or clang. Link with -lsonde.
 *
 *     SONDE_SCOPE("decode");                a span to the end of the block, at level 0
 *     SONDE_SCOPE_L(2, "inner");            recorded only at --level 2
 *     SONDE_SCOPE_SAMPLED("tiny", 100);     one call in 100; counts are scaled back up
 *     SONDE_SCOPE_ARG("copy", bytes);       with an integer argument
 *     SONDE_SCOPE_NAMED(job->name);         named at run time; the text is copied
 *     SONDE_DEADLINE("control", 2000000);   a span that is late past this many nanoseconds
 *
 *     sonde_span span = SONDE_BEGIN("load");     also _L, _ARG, _NAMED and _DEADLINE
 *     sonde_span span = SONDE_BEGIN_ASYNC("io"); overlaps others, or ends on another thread;
 *     SONDE_END(span);                           also _ASYNC_ARG, _ASYNC_NAMED, _ASYNC_DEADLINE
 *
 *     if (SONDE_BRANCH("cache-hit", found)) ...      counts both ways
 *     switch (SONDE_CASE("opcode", op)) ...          counts each value
 *     SONDE_COUNTER("queue-depth", length);
 *
 * Names and levels are constants, except in the _NAMED forms. Every other argument is evaluated
 * exactly once, recorded or not. Probes are safe in signal handlers and keep errno.
 * -DSONDE_DISABLE removes them, and the need to link.
 *
 * SPDX-License-Identifier: Apache-2.0 */
#ifndef SONDE_H
#define SONDE_H

/* C forbids a probe's static variable in an inline function that is not static, where it would be
 * one variable per copy. That does no harm here, and this is the one way to tell gcc so. */
#if !defined(__cplusplus) && __INCLUDE_LEVEL__ > 0
#pragma GCC system_header
#endif

#include <stdint.h>

/* A span that has begun. Copy it freely, and end it once. One that is all zeros is no span. */
typedef struct sonde_span {
    uint64_t private_start;
    uint64_t private_token;
} sonde_span;

/* clang-format off */
#define SONDE_SCOPE(name)                SONDE_SCOPE_(SONDE_PLAIN_(0, name))
#define SONDE_SCOPE_L(level, name)       SONDE_SCOPE_(SONDE_PLAIN_(level, name))
#define SONDE_SCOPE_SAMPLED(name, calls) SONDE_SCOPE_(SONDE_WITH_(SONDE_SAMPLED_, name, calls))
#define SONDE_SCOPE_ARG(name, argument)  SONDE_SCOPE_(SONDE_BEGIN_ARG(name, argument))
#define SONDE_SCOPE_NAMED(text)          SONDE_SCOPE_(SONDE_BEGIN_NAMED(text))
#define SONDE_DEADLINE(name, ns)         SONDE_SCOPE_(SONDE_BEGIN_DEADLINE(name, ns))

#define SONDE_BEGIN(name)               SONDE_PLAIN_(0, name)
#define SONDE_BEGIN_L(level, name)      SONDE_PLAIN_(level, name)
#define SONDE_BEGIN_ARG(name, argument) SONDE_WITH_(SONDE_ARG_, name, argument)
#define SONDE_BEGIN_NAMED(text)         SONDE_NAMED_(0, text)
#define SONDE_BEGIN_DEADLINE(name, ns)  SONDE_WITH_(SONDE_DEADLINE_, name, ns)

#define SONDE_BEGIN_ASYNC(name)               SONDE_WITH_(SONDE_ASYNC_, name, 0)
#define SONDE_BEGIN_ASYNC_ARG(name, argument) SONDE_WITH_(SONDE_ASYNC_ | SONDE_ARG_, name, argument)
#define SONDE_BEGIN_ASYNC_NAMED(text)         SONDE_NAMED_(SONDE_ASYNC_, text)
#define SONDE_BEGIN_ASYNC_DEADLINE(name, ns)  SONDE_WITH_(SONDE_ASYNC_ | SONDE_DEADLINE_, name, ns)

#define SONDE_END(span)               sonde_end_(span)
#define SONDE_BRANCH(name, condition) SONDE_BRANCH_(name, condition)
#define SONDE_CASE(name, value)       SONDE_CASE_(name, value)
#define SONDE_COUNTER(name, value)    SONDE_COUNTER_(name, value)
/* clang-format on */

/* The rest is for the macros alone. It is compiled into programs, so it never changes. */

/* Inlined even at -O0, never instrumented, and usable from C's inline functions. */
#define SONDE_ATTRIBUTES_ __attribute__((__always_inline__, __no_instrument_function__))
#define SONDE_INLINE_ extern __inline__ __attribute__((__gnu_inline__)) SONDE_ATTRIBUTES_

SONDE_INLINE_ sonde_span sonde_no_span_(void)
{
    sonde_span none = {0, 0};
    return none;
}

#ifdef SONDE_DISABLE

#define SONDE_SCOPE_(begin) ((void)begin)
#define SONDE_PLAIN_(level, name) sonde_no_span_()
#define SONDE_WITH_(traits, name, value) ((void)(value), sonde_no_span_())
#define SONDE_NAMED_(traits, text) ((void)(text), sonde_no_span_())
#define SONDE_BRANCH_(name, condition) (condition)
#define SONDE_CASE_(name, value) (value)
#define SONDE_COUNTER_(name, value) ((void)(value))

SONDE_INLINE_ void sonde_end_(sonde_span span)
{
    (void)span;
}

#else

/* A site's traits. */
#define SONDE_SAMPLED_ 0x01u
#define SONDE_ARG_ 0x02u
#define SONDE_DEADLINE_ 0x04u
#define SONDE_ASYNC_ 0x08u
#define SONDE_IS_BRANCH_ 0x10u
#define SONDE_IS_CASE_ 0x20u
#define SONDE_IS_COUNTER_ 0x40u

/* One use of a macro. */
typedef struct sonde_site {
    const char *name;
    const char *file;
    uint32_t line;
    uint16_t level;
    uint16_t traits;
    uint64_t private_state[2];
} sonde_site;

#define SONDE_CALL_ __attribute__((__visibility__("default"), __nothrow__))

#ifdef __cplusplus
extern "C" {
#endif

/* Points to the number of levels that are being recorded. */
extern const uint32_t *sonde_levels_on __attribute__((__visibility__("default")));

SONDE_CALL_ sonde_span sonde_site_begin(sonde_site *site);
SONDE_CALL_ sonde_span sonde_site_begin_with(sonde_site *site, int64_t value);
SONDE_CALL_ sonde_span sonde_site_begin_named(sonde_site *site, const char *text);
SONDE_CALL_ void sonde_span_end(sonde_span span);
SONDE_CALL_ void sonde_site_tally(sonde_site *site, int64_t value);
SONDE_CALL_ void sonde_site_counter(sonde_site *site, int64_t value);

#ifdef __cplusplus
}
#define SONDE_INTEGER_(value) static_cast<int64_t>(value)
/* As in C, a name that is not a constant is refused, since only its first value would count. */
#define SONDE_NEED_CONSTANT_(name)                                                                 \
    constexpr const char *sonde_name_must_be_constant_ __attribute__((__unused__)) = name;
#else
#define SONDE_INTEGER_(value) ((int64_t)(value))
#define SONDE_NEED_CONSTANT_(name)
#endif

#if defined(__clang__) && !defined(__cplusplus)
#define SONDE_ALLOW_STATIC_                                                                        \
    _Pragma("clang diagnostic push")                                                               \
        _Pragma("clang diagnostic ignored \"-Wstatic-local-in-inline\"")
#define SONDE_ALLOW_STATIC_END_ _Pragma("clang diagnostic pop")
#else
#define SONDE_ALLOW_STATIC_
#define SONDE_ALLOW_STATIC_END_
#endif

#define SONDE_PASTE_(left, right) left##right
#define SONDE_JOIN_(left, right) SONDE_PASTE_(left, right)

#define SONDE_SITE_(level, traits, name)                                                           \
    __extension__({                                                                                \
        SONDE_NEED_CONSTANT_(name)                                                                 \
        SONDE_ALLOW_STATIC_                                                                        \
        static sonde_site sonde_site_ = {name, __FILE__, __LINE__, level, traits, {0, 0}};         \
        SONDE_ALLOW_STATIC_END_(&sonde_site_);                                                     \
    })

#define SONDE_SCOPE_(begin)                                                                        \
    const sonde_span SONDE_JOIN_(sonde_scope_, __COUNTER__)                                        \
        __attribute__((__cleanup__(sonde_leave_), __unused__)) = begin
#define SONDE_PLAIN_(level, name) sonde_begin_(SONDE_SITE_(level, 0, name), level)
#define SONDE_WITH_(traits, name, value)                                                           \
    sonde_begin_with_(SONDE_SITE_(0, traits, name), SONDE_INTEGER_(value))
#define SONDE_NAMED_(traits, text) sonde_begin_named_(SONDE_SITE_(0, traits, "[other]"), text)
#define SONDE_COUNTER_(name, value)                                                                \
    sonde_counter_(SONDE_SITE_(0, SONDE_IS_COUNTER_, name), SONDE_INTEGER_(value))

SONDE_INLINE_ long sonde_is_on_(uint32_t level)
{
    return __builtin_expect(__atomic_load_n(sonde_levels_on, __ATOMIC_RELAXED) > level, 0);
}

SONDE_INLINE_ sonde_span sonde_begin_(sonde_site *site, uint32_t level)
{
    return sonde_is_on_(level) ? sonde_site_begin(site) : sonde_no_span_();
}

SONDE_INLINE_ sonde_span sonde_begin_with_(sonde_site *site, int64_t value)
{
    return sonde_is_on_(0) ? sonde_site_begin_with(site, value) : sonde_no_span_();
}

SONDE_INLINE_ sonde_span sonde_begin_named_(sonde_site *site, const char *text)
{
    return sonde_is_on_(0) ? sonde_site_begin_named(site, text) : sonde_no_span_();
}

SONDE_INLINE_ void sonde_end_(sonde_span span)
{
    if (__builtin_expect(span.private_token != 0, 0))
        sonde_span_end(span);
}

SONDE_INLINE_ void sonde_leave_(const sonde_span *span)
{
    sonde_end_(*span);
}

SONDE_INLINE_ void sonde_tally_(sonde_site *site, int64_t value)
{
    if (sonde_is_on_(0))
        sonde_site_tally(site, value);
}

SONDE_INLINE_ void sonde_counter_(sonde_site *site, int64_t value)
{
    if (sonde_is_on_(0))
        sonde_site_counter(site, value);
}

#ifdef __cplusplus

#define SONDE_BRANCH_(name, condition)                                                             \
    sonde_branch_(SONDE_SITE_(0, SONDE_IS_BRANCH_, name), (condition))
#define SONDE_CASE_(name, value) sonde_case_(SONDE_SITE_(0, SONDE_IS_CASE_, name), (value))

extern "C++" {
template <typename Condition>
inline SONDE_ATTRIBUTES_ const Condition &sonde_branch_(sonde_site *site,
                                                        const Condition &condition)
{
    sonde_tally_(site, condition ? 1 : 0);
    return condition;
}

template <typename Value> inline SONDE_ATTRIBUTES_ Value sonde_case_(sonde_site *site, Value value)
{
    sonde_tally_(site, SONDE_INTEGER_(value));
    return value;
}
}

#else

/* The comma lets the value be a bit-field. */
#define SONDE_TALLY_(traits, name, value, convert, variable)                                       \
    __extension__({                                                                                \
        __auto_type variable = ((void)0, (value));                                                 \
        sonde_tally_(SONDE_SITE_(0, traits, name), convert(variable));                             \
        variable;                                                                                  \
    })
#define SONDE_BRANCH_(name, condition)                                                             \
    SONDE_TALLY_(SONDE_IS_BRANCH_, name, condition, !!, SONDE_JOIN_(sonde_value_, __COUNTER__))
#define SONDE_CASE_(name, value)                                                                   \
    SONDE_TALLY_(SONDE_IS_CASE_, name, value, (int64_t), SONDE_JOIN_(sonde_value_, __COUNTER__))

#endif
#endif
#endif
