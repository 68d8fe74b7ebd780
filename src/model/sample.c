#include "model/sample.h"

const char *profile_type_name(ProfileType type)
{
    static const char *const names[PROFILE_TYPE_COUNT] = {
        "cpu", "off-cpu", "mem-alloc", "mem-inuse", "hbm-alloc", "hbm-inuse", "gpu-launch",
    };
    return (unsigned)type < PROFILE_TYPE_COUNT ? names[type]
           : profile_type_is_event(type)       ? "event"
                                               : "unknown";
}

static const struct {
    const char *name;
    const char *explanation;
} stack_ends[STACK_END_COUNT] = {
    [STACK_COMPLETE] = {"complete", "reached the thread's entry point"},
    [STACK_KERNEL_ONLY] = {"kernel-only", "had no user stack"},
    [STACK_TOO_DEEP] = {"too-deep", "deeper than 8,000 frames"},
    [STACK_COPY_ENDED] = {"copy-ended", "went on past the stack memory that was copied"},
    [STACK_UNREADABLE] = {"unreadable", "stack memory was not resident"},
    [STACK_NO_UNWIND_INFO] = {"no-unwind-info", "code with neither unwind tables nor frame "
                                                "pointers; build it with either"},
    [STACK_UNSUPPORTED_RULE] = {"unsupported-rule", "an unwind rule that Sonde cannot follow"},
    [STACK_UNKNOWN_CODE] = {"unknown-code", "an address outside all known code"},
    [STACK_STALE_MAPPING] = {"stale-mapping", "a library had just been replaced"},
    [STACK_32_BIT_TASK] = {"32-bit-task", "a 32-bit program; only 64-bit ones are unwound"},
    [STACK_NOT_TAKEN] = {"not-taken", "no stack was asked for, or none could be had"},
    [STACK_JAVA_FRAME] = {"java-frame", "a JVM's frame that was changing, or whose code was gone"},
    [STACK_JAVA_FROZEN] = {"java-frozen", "a virtual thread's outer frames were in the heap"},
    [STACK_JAVA_WALK_FAILED] = {"java-walk-failed", "the Java agent got no frames from the JVM"},
    [STACK_JAVA_TOO_DEEP] =
        {"java-too-deep",
         "deeper than the Java agent's max_depth; without --java there is no such limit"},
    [STACK_SCRIPT_BROKEN] = {"script-broken",
                             "an interpreter's chain of frames was changing, corrupt or cyclic"},
    [STACK_SCRIPT_TOO_DEEP] = {"script-too-deep", "deeper than 2,048 script frames"},
    [STACK_IMPORTED_CUT] = {"imported", "they were truncated in the imported file"},
};

const char *stack_end_name(StackEnd end)
{
    return (unsigned)end < STACK_END_COUNT ? stack_ends[end].name : "unknown";
}

const char *stack_end_explanation(StackEnd end)
{
    return (unsigned)end < STACK_END_COUNT ? stack_ends[end].explanation : "for an unknown reason";
}

guint stack_hash(const void *key)
{
    const Stack *stack = key;
    uint64_t hash = stack->end;
    for (size_t i = 0; i < stack->frame_count; i++)
        hash = (hash ^ stack->frames[i].offset) * 0x9e3779b97f4a7c15;
    return hash >> 32;
}

gboolean stacks_equal(const void *a, const void *b)
{
    const Stack *left = a, *right = b;
    return left->end == right->end && left->frame_count == right->frame_count &&
           (!left->frame_count ||
            memcmp(left->frames, right->frames, left->frame_count * sizeof(Frame)) == 0);
}

/* Neighbouring frames mostly share their binary, and then one reference. */
static bool starts_run(const Frame *frames, size_t position)
{
    return position == 0 || frames[position].binary != frames[position - 1].binary;
}

Stack *stack_copy(const Stack *stack)
{
    Stack *copy = g_malloc(sizeof *copy + stack->frame_count * sizeof(Frame));
    Frame *frames = (Frame *)(copy + 1);
    for (size_t i = 0; i < stack->frame_count; i++) {
        frames[i] = stack->frames[i];
        if (starts_run(frames, i))
            binary_ref(frames[i].binary);
    }
    *copy = (Stack){frames, stack->frame_count, stack->end};
    return copy;
}

void stack_free(Stack *stack)
{
    for (size_t i = 0; i < stack->frame_count; i++) {
        if (starts_run(stack->frames, i))
            binary_unref(stack->frames[i].binary);
    }
    g_free(stack);
}
