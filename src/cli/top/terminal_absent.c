/* Stands in for terminal.c in a build without ncurses. */
#include "cli/top/terminal.h"

#include "base/error.h"

bool terminal_open(GError **error)
{
    return fail(error, ERROR_UNSUPPORTED,
                "this sonde was built without ncurses. Use --batch, or install libncurses-dev and "
                "build again.");
}

void terminal_close(void)
{
}

Screen terminal_new_screen(void)
{
    return screen_new(0, 0);
}

void terminal_show(G_GNUC_UNUSED const Screen *screen)
{
}

int terminal_wait_for_key(G_GNUC_UNUSED int64_t deadline_ns)
{
    return PRESSED_HANG_UP;
}
