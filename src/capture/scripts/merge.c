#include "capture/scripts/merge.h"

#include "capture/scripts/names.h"

struct ScriptMerger {
    ScriptNaming *naming;
    GArray *frames;
    GArray *hosts;
};

ScriptMerger *script_merger_new(void)
{
    ScriptMerger *merger = g_new(ScriptMerger, 1);
    *merger = (ScriptMerger){script_naming_new(), g_array_new(FALSE, FALSE, sizeof(Frame)),
                             g_array_new(FALSE, FALSE, sizeof(uint32_t))};
    return merger;
}

void script_merger_free(ScriptMerger *merger)
{
    g_array_unref(merger->hosts);
    g_array_unref(merger->frames);
    script_naming_free(merger->naming);
    g_free(merger);
}

static const uint32_t *place(ScriptMerger *merger, const RuntimeInstance *instance,
                             const ScriptStacks *stacks)
{
    uint32_t *hosts =
        (uint32_t *)(void *)g_array_set_size(merger->hosts, stacks->frame_count)->data;
    const Runtime *runtime = runtimes[instance->process.runtime];
    if (runtime->place)
        runtime->place(instance, stacks, hosts);
    else
        runtime_place_by_anchors(stacks, hosts);
    return hosts;
}

Stack script_merge(ScriptMerger *merger, const RuntimeInstance *instance, ScriptMemory *memory,
                   Stack stack, const ScriptStacks *stacks)
{
    const uint32_t *hosts = place(merger, instance, stacks);
    size_t kernel_count = stack.frame_count - stacks->native_count, taken = 0;
    const Frame *natives = stack.frames + kernel_count;
    GArray *frames = g_array_set_size(merger->frames, 0);
    g_array_append_vals(frames, stack.frames, kernel_count);

    for (size_t i = 0; i < stacks->frame_count; i++) {
        const ScriptFrame *frame = &stacks->frames[i];
        size_t host = MIN(hosts[i], stacks->native_count);
        if (host > taken) {
            g_array_append_vals(frames, natives + taken, host - taken);
            taken = host;
        }
        if (frame->object)
            script_naming_append(merger->naming, instance, memory, frame, frames);
        if (frame->flags & SCRIPT_FRAME_REPLACES && taken == host && host < stacks->native_count)
            taken++;
    }

    /* Past the end of a broken chain, native frames would seem to call what they did not. */
    if (stacks->end == SCRIPT_WHOLE)
        g_array_append_vals(frames, natives + taken, stacks->native_count - taken);
    else if (frames->len == kernel_count)
        g_array_append_vals(frames, natives, MIN(stacks->native_count, 1));
    StackEnd end = stacks->end == SCRIPT_WHOLE    ? stack.end
                   : stacks->end == SCRIPT_BROKEN ? STACK_SCRIPT_BROKEN
                                                  : STACK_SCRIPT_TOO_DEEP;
    return (Stack){(const Frame *)(void *)frames->data, frames->len, end};
}

void script_merger_tidy(ScriptMerger *merger, GHashTable *generations)
{
    script_naming_tidy(merger->naming, generations);
}
