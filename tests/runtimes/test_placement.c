#include "runtimes/runtime.h"
#include "unit.h"

static const NativeFrame natives[] = {
    {.stack_pointer = 0x7000}, {.stack_pointer = 0x7100}, {.stack_pointer = 0x7100},
    {.stack_pointer = 0x7400}, {.stack_pointer = 0x7800},
};
static const ScriptFrame frames[] = {{0}, {.anchor = 0x7100}, {0}, {0}, {.anchor = 0x77f8}};

static void assert_hosts(size_t native_count, bool are_natives_whole, const uint32_t *expected)
{
    uint32_t hosts[G_N_ELEMENTS(frames)];
    runtime_place_by_anchors(&(ScriptStacks){natives, native_count, are_natives_whole, frames,
                                             G_N_ELEMENTS(frames), SCRIPT_WHOLE},
                             hosts);
    g_assert_cmpmem(hosts, sizeof hosts, expected, sizeof hosts);
}

TEST(placement, puts_frames_in_the_native_frame_that_holds_their_anchor)
{
    assert_hosts(5, true, (uint32_t[]){2, 2, 3, 3, 3});
}

TEST(placement, puts_frames_beyond_a_cut_outside_all_native_ones)
{
    assert_hosts(4, false, (uint32_t[]){2, 2, 4, 4, 4});
    assert_hosts(0, false, (uint32_t[]){0, 0, 0, 0, 0});
}
