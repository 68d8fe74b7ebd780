#include "runtimes/loops.h"

#include "elf/frame_index.h"

#define LEAST_JUMPS_TO_COLD_PART 8

/* GCC moves a function's rare paths to a piece with an FDE of its own, whose name stripping
 * removes. It is where x86's conditional jumps (0f 80 to 0f 8f) out of the function lead. Other
 * bytes that look like one lead almost nowhere, so a majority vote finds it. */
static CodeRange find_cold_part(const Inspected *binary, CodeRange hot)
{
    g_autoptr(FrameIndex) index = frame_index_new(binary->image);
    Cursor all = inspected_bytes(binary, hot.start);
    Cursor code = cursor_slice(&all, hot.end - hot.start);
    CodeRange leader = {0};
    for (int lead = 0; cursor_remaining(&code) >= 6;) {
        if (cursor_u8(&code) != 0x0f)
            continue;
        Cursor jump = code;
        bool is_jump = cursor_u8(&jump) >> 4 == 8;
        int32_t distance = (int32_t)cursor_u32(&jump);
        uint64_t target = hot.start + jump.position + distance;
        FrameEntry entry;
        if (!is_jump || target - hot.start < hot.end - hot.start ||
            !frame_index_find(index, target, &entry) || entry.start > target)
            continue;
        if (lead == 0)
            leader = (CodeRange){entry.start, entry.end};
        lead += leader.start == entry.start ? 1 : -1;
        if (lead == LEAST_JUMPS_TO_COLD_PART)
            return leader;
    }
    return (CodeRange){0};
}

Loop loop_at(const Inspected *binary, CodeRange function)
{
    return (Loop){function, ARCH_ELF_MACHINE == EM_X86_64 ? find_cold_part(binary, function)
                                                          : (CodeRange){0}};
}

uint32_t loop_find_call(const Loop *loop, uint64_t load_bias, const ScriptStacks *stacks,
                        uint32_t first)
{
    for (uint32_t i = first; i < stacks->native_count; i++) {
        uint64_t address = stacks->natives[i].address - load_bias;
        if ((address >= loop->hot.start && address < loop->hot.end) ||
            (address >= loop->cold.start && address < loop->cold.end))
            return i;
    }
    return stacks->native_count;
}

/* The frames of one coroutine, and the native frames that it runs on. */
typedef struct {
    size_t first_frame;
    size_t end_frame;
    uint32_t first_native;
    uint32_t end_native;
    uint32_t entry_count;
    bool has_all_natives;
    bool has_all_frames;
} Segment;

static Segment next_segment(const ScriptStacks *stacks, const Segment *previous)
{
    Segment segment = {.first_frame = previous->end_frame,
                       .end_frame = previous->end_frame,
                       .first_native = previous->end_native,
                       .end_native = previous->end_native};
    uint64_t anchor = 0;
    while (!anchor && segment.end_frame < stacks->frame_count) {
        const ScriptFrame *frame = &stacks->frames[segment.end_frame++];
        segment.entry_count += !!(frame->flags & SCRIPT_FRAME_ENTERS_LOOP);
        anchor = frame->anchor;
    }
    while (segment.end_native < stacks->native_count &&
           (!anchor || stacks->natives[segment.end_native].stack_pointer <= anchor))
        segment.end_native++;
    segment.has_all_natives =
        segment.end_native < stacks->native_count || stacks->are_natives_whole;
    segment.has_all_frames = anchor || stacks->end == SCRIPT_WHOLE;
    return segment;
}

static void place_segment(const Loop *loop, uint64_t load_bias, const ScriptStacks *stacks,
                          const Segment *segment, uint32_t *hosts)
{
    ScriptStacks own = *stacks;
    own.native_count = segment->end_native;
    uint32_t first_call = loop_find_call(loop, load_bias, &own, segment->first_native);
    uint32_t call_count = 0;
    for (uint32_t i = first_call; i < own.native_count; call_count++)
        i = loop_find_call(loop, load_bias, &own, i + 1);

    /* The innermost call may have unlinked its frames, or be yet to come. */
    bool is_whole = segment->has_all_natives && segment->has_all_frames;
    uint32_t host = first_call;
    for (; is_whole && call_count > segment->entry_count; call_count--)
        host = loop_find_call(loop, load_bias, &own, host + 1);
    bool waits = is_whole && call_count < segment->entry_count && segment->first_frame == 0 &&
                 stacks->frames[0].flags & SCRIPT_FRAME_MAY_WAIT;

    /* Calls that a coroutine has yielded across are gone, and their frames stay in the last. */
    uint32_t last_host = segment->first_native;
    for (size_t i = segment->first_frame; i < segment->end_frame; i++) {
        if (!waits && (host < own.native_count || !segment->has_all_natives))
            last_host = host;
        hosts[i] = last_host;
        if (!(stacks->frames[i].flags & SCRIPT_FRAME_ENTERS_LOOP))
            continue;
        if (!waits)
            host = loop_find_call(loop, load_bias, &own, host + 1);
        waits = false;
    }
}

void loop_place_frames(const Loop *loop, uint64_t load_bias, const ScriptStacks *stacks,
                       uint32_t *hosts)
{
    for (Segment segment = {0}; segment.end_frame < stacks->frame_count;) {
        segment = next_segment(stacks, &segment);
        place_segment(loop, load_bias, stacks, &segment, hosts);
    }
}
