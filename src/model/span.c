#include "model/span.h"

uint32_t probe_new_id(void)
{
    static uint32_t last_id;
    return __atomic_add_fetch(&last_id, 1, __ATOMIC_RELAXED);
}

const char *probe_kind_name(ProbeKind kind)
{
    static const char *const names[PROBE_KIND_COUNT] = {"span", "counter", "branch", "case"};
    return kind < PROBE_KIND_COUNT ? names[kind] : "unknown";
}

const char *probe_origin_name(ProbeOrigin origin)
{
    static const char *const names[ORIGIN_COUNT] = {"manual", "hook",      "uprobe", "kprobe",
                                                    "wait",   "gstreamer", "gpu"};
    return origin < ORIGIN_COUNT ? names[origin] : "unknown";
}

const char *governed_name(Governed governed)
{
    static const char *const names[GOVERNED_COUNT] = {"no", "sampled", "off"};
    return governed < GOVERNED_COUNT ? names[governed] : "unknown";
}
