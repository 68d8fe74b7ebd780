#include "capture/channel/tick_clock.h"

#include "base/clock.h"

/* Records are read long before this many more anchors are taken. */
#define KEPT_ANCHORS 4096

TickSource tick_source_choose(void)
{
    g_autofree char *name = NULL;
    g_file_get_contents("/sys/devices/system/clocksource/clocksource0/current_clocksource", &name,
                        NULL, NULL);
    bool is_counter = !g_strcmp0(name, "tsc\n") || !g_strcmp0(name, "arch_sys_counter\n");
    return is_counter ? TICKS_COUNTER : TICKS_MONOTONIC;
}

/* The tightest of a few tries, since any one may be interrupted. */
static TickAnchor read_anchor(TickSource source)
{
    if (source == TICKS_MONOTONIC) {
        int64_t now_ns = clock_now_ns();
        return (TickAnchor){now_ns, now_ns};
    }
    TickAnchor best = {0};
    int64_t best_width_ns = INT64_MAX;
    for (int i = 0; i < 4; i++) {
        int64_t before_ns = clock_now_ns();
        uint64_t ticks = ticks_counter();
        int64_t width_ns = clock_now_ns() - before_ns;
        if (width_ns < best_width_ns) {
            best_width_ns = width_ns;
            best = (TickAnchor){ticks, before_ns + width_ns / 2};
        }
    }
    return best;
}

void tick_clock_init(TickClock *clock, TickSource source)
{
    *clock = (TickClock){.source = source,
                         .anchors = g_array_new(FALSE, FALSE, sizeof(TickAnchor)),
                         .latest = read_anchor(source)};
    g_array_append_val(clock->anchors, clock->latest);
}

void tick_clock_clear(TickClock *clock)
{
    g_clear_pointer(&clock->anchors, g_array_unref);
}

void tick_clock_add(TickClock *clock, TickAnchor anchor)
{
    if (anchor.ticks <= clock->latest.ticks || anchor.time_ns <= clock->latest.time_ns)
        return;
    if (clock->anchors->len == 2 * KEPT_ANCHORS)
        g_array_remove_range(clock->anchors, 1, KEPT_ANCHORS);
    clock->latest = anchor;
    g_array_append_val(clock->anchors, anchor);
}

void tick_clock_advance(TickClock *clock)
{
    tick_clock_add(clock, read_anchor(clock->source));
}

double tick_clock_cost_ns(const TickClock *clock)
{
    const int readings = 200;
    int64_t best_ns = INT64_MAX;
    for (int round = 0; round < 5; round++) {
        int64_t start_ns = clock_now_ns();
        for (int i = 0; i < readings; i++) {
            volatile uint64_t ticks = ticks_now(clock->source);
            (void)ticks;
        }
        int64_t elapsed_ns = clock_now_ns() - start_ns;
        best_ns = MIN(best_ns, elapsed_ns);
    }
    return (double)best_ns / readings;
}

int64_t tick_clock_convert_slowly(TickClock *clock, uint64_t ticks)
{
    const TickAnchor *anchors = &g_array_index(clock->anchors, TickAnchor, 0);
    if (ticks <= anchors[0].ticks)
        return anchors[0].time_ns;
    if (ticks >= clock->latest.ticks)
        return clock->latest.time_ns;
    size_t low = 0, high = clock->anchors->len - 1;
    while (high - low > 1) {
        size_t middle = (low + high) / 2;
        *(anchors[middle].ticks <= ticks ? &low : &high) = middle;
    }
    clock->from = anchors[low];
    clock->length_ticks = anchors[high].ticks - anchors[low].ticks;
    clock->ns_per_tick = ((unsigned __int128)(anchors[high].time_ns - anchors[low].time_ns) << 32) /
                         clock->length_ticks;
    return tick_clock_convert(clock, ticks);
}
