#include "runtimes/loops.h"
#include "unit.h"

#define MAX_FRAMES 16

/* Both stacks are innermost first. Natives: 'L' is of the loop. Frames: 'e' enters a loop, 'w' may
 * wait to, and a digit is anchored in that native frame. `expected` has each frame's host. */
static void assert_hosts(const char *natives, bool are_whole, const char *frames,
                         const char *expected)
{
    NativeFrame native_frames[MAX_FRAMES];
    ScriptFrame script_frames[MAX_FRAMES];
    for (size_t i = 0; natives[i]; i++)
        native_frames[i] = (NativeFrame){natives[i] == 'L' ? 100 : 900, 64 * i, false};
    for (size_t i = 0; frames[i]; i++)
        script_frames[i] = (ScriptFrame){
            .anchor = g_ascii_isdigit(frames[i]) ? 64 * (frames[i] - '0') + 8 : 0,
            .flags = (frames[i] == 'e' || frames[i] == 'w') * SCRIPT_FRAME_ENTERS_LOOP |
                     (frames[i] == 'w') * SCRIPT_FRAME_MAY_WAIT};
    uint32_t hosts[MAX_FRAMES];
    loop_place_frames(&(Loop){.hot = {100, 200}}, 0,
                      &(ScriptStacks){native_frames, strlen(natives), are_whole, script_frames,
                                      strlen(frames), SCRIPT_WHOLE},
                      hosts);
    char found[MAX_FRAMES] = "";
    for (size_t i = 0; frames[i]; i++)
        found[i] = (char)('0' + hosts[i]);
    g_assert_cmpstr(found, ==, expected);
}

TEST(loops, gives_each_call_of_the_loop_its_frames)
{
    assert_hosts(".L..L.", true, ".e..e", "11444");
}

TEST(loops, allows_for_an_innermost_call_that_is_ending_or_yet_to_come)
{
    assert_hosts("L..L.", true, ".e", "33");
    assert_hosts("..L.", true, "w.e", "022");
}

TEST(loops, keeps_the_frames_of_a_resumed_coroutine_inside_it)
{
    assert_hosts("L..L.", true, "e.e1.e", "000033");
}

TEST(loops, puts_frames_beyond_a_cut_outside_all_native_ones)
{
    assert_hosts(".L.", false, "e.e", "133");
}
