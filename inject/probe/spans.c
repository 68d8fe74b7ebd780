#include "probe/spans.h"

/* How many calls this one stands for; 0 if it is not to be recorded. */
static uint32_t weigh(RingWriter *writer, const Beginning *beginning)
{
    uint32_t control = catalog_control(beginning->probe);
    uint32_t period = control > beginning->period ? control : beginning->period;
    if (period <= 1 && !beginning->period)
        return 1;
    ThreadState *state = control == CONTROL_OFF ? NULL : thread_state(writer);
    return state ? thread_state_sample(state, beginning->probe, period) : 0;
}

sonde_span spans_begin(RingWriter *writer, const Beginning *beginning)
{
    if (!ring_open(writer))
        return NO_SPAN;
    uint32_t weight = weigh(writer, beginning);
    if (!weight)
        return NO_SPAN;
    uint64_t details[] = {begin_details(weight, beginning->flags), beginning->argument};
    unsigned type = details[0] == 1 ? RECORD_BEGIN : RECORD_BEGIN_WITH;
    uint32_t count = details[0] == 1 ? 0 : 2;

    /* Room is made first, so that the time it takes is not the span's. */
    if (!ring_make_room(writer))
        return NO_SPAN;
    uint64_t ticks = ring_now();
    ring_write(writer, type, beginning->probe, ticks, details, count);
    sonde_span span = spans_remember(writer, beginning->probe, ticks);
    if (beginning->flags & BEGIN_ASYNC)
        writer->memo[1] = 0;
    return span;
}

void spans_end(RingWriter *writer, unsigned type, sonde_span span)
{
    uint64_t ticks = ring_now();
    uint64_t beginning[] = {span.private_start, (uint32_t)span.private_token};
    writer->memo[1] = 0;
    if (ring_open(writer))
        ring_write(writer, type, spans_probe_of(span), ticks, beginning, 2);
}

static __attribute__((noinline)) sonde_span begin_generally(const Beginning *beginning)
{
    RingWriter *writer = beginning->probe ? ring_enter() : NULL;
    if (!writer)
        return NO_SPAN;
    sonde_span span = spans_begin(writer, beginning);
    ring_leave(writer);
    return span;
}

static __attribute__((noinline)) sonde_span begin_site_generally(sonde_site *site, int64_t value)
{
    Beginning beginning = {.flags = site->traits & SONDE_ASYNC_ ? BEGIN_ASYNC : 0};
    if (site->traits & SONDE_ARG_) {
        beginning.flags |= BEGIN_HAS_ARGUMENT;
        beginning.argument = value;
        value = 0;
    } else if (site->traits & SONDE_SAMPLED_) {
        value = value < 1 ? 1 : value > INT32_MAX ? INT32_MAX : value;
        beginning.period = value;
    }
    beginning.probe = catalog_site(site, value);
    return begin_generally(&beginning);
}

static __attribute__((noinline)) void end_generally(sonde_span span)
{
    RingWriter *writer = ring_enter();
    if (!writer)
        return;
    spans_end(writer, RECORD_END, span);
    ring_leave(writer);
}

/* `details` are those of RECORD_BEGIN_WITH, or NULL. */
static inline __attribute__((always_inline)) bool try_begin(uint32_t probe, const uint64_t *details,
                                                            sonde_span *span)
{
    RingWriter *writer = ring_writers;
    if (unlikely(!probe) || unlikely(catalog_control(probe)) || !ring_try_enter(writer))
        return false;
    bool is_written = spans_try_begin(writer, probe, details, span);
    ring_leave(writer);
    return likely(is_written);
}

sonde_span sonde_site_begin(sonde_site *site)
{
    sonde_span span;
    return try_begin(catalog_known_site(site), NULL, &span) ? span : begin_site_generally(site, 0);
}

/* True if this call of a sampled site is known, cheaply, not to be the chosen one. */
static inline bool is_passed_over(uint32_t probe)
{
    RingWriter *writer = ring_writers;
    if (!probe || !ring_try_enter(writer))
        return false;
    ThreadState *state = writer->extension;
    bool is_passed = state && thread_state_pass_over(state, probe);
    ring_leave(writer);
    return is_passed;
}

sonde_span sonde_site_begin_with(sonde_site *site, int64_t value)
{
    sonde_span span = NO_SPAN;
    uint32_t probe = catalog_known_site(site);
    bool is_done = false;
    if (site->traits == SONDE_SAMPLED_)
        is_done = is_passed_over(probe);
    else if (site->traits == SONDE_ARG_)
        is_done =
            try_begin(probe, (uint64_t[]){begin_details(1, BEGIN_HAS_ARGUMENT), value}, &span);
    else if (site->traits == SONDE_DEADLINE_ && catalog_is_first_value(site, probe, value))
        is_done = try_begin(probe, NULL, &span);
    return is_done ? span : begin_site_generally(site, value);
}

sonde_span sonde_site_begin_named(sonde_site *site, const char *text)
{
    sonde_span span;
    Beginning beginning = {.probe = catalog_describe_named(site, text),
                           .flags = site->traits & SONDE_ASYNC_ ? BEGIN_ASYNC : 0};
    if (!beginning.flags && try_begin(beginning.probe, NULL, &span))
        return span;
    return begin_generally(&beginning);
}

void sonde_span_end(sonde_span span)
{
    RingWriter *writer = ring_writers;
    if (ring_try_enter(writer)) {
        bool is_written = spans_try_end(writer, span);
        ring_leave(writer);
        if (likely(is_written))
            return;
    }
    end_generally(span);
}
