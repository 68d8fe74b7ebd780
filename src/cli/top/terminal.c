#include "cli/top/terminal.h"

#include <curses.h>
#include <poll.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/error.h"
#include "cli/command.h"

/* Long enough for the bytes of one key to arrive over a network. */
#define ESCAPE_DELAY_MS 100

enum {
    PAIR_BAR = 1,
    PAIR_ALERT,
    PAIR_SELECTED,
};

static SCREEN *terminal;
static attr_t inks[INK_COUNT] = {
    [INK_STRONG] = A_BOLD,      [INK_FAINT] = A_DIM,
    [INK_ALERT] = A_BOLD,       [INK_TITLE] = A_BOLD | A_UNDERLINE,
    [INK_SELECTED] = A_REVERSE,
};

bool terminal_open(GError **error)
{
    terminal = newterm(NULL, stdout, stdin);
    if (!terminal) {
        return fail(error, ERROR_UNSUPPORTED,
                    "this machine does not know the terminal '%s'. Try TERM=xterm, or use --batch.",
                    g_getenv("TERM") ? g_getenv("TERM") : "");
    }
    cbreak();
    noecho();
    keypad(stdscr, TRUE);
    nodelay(stdscr, TRUE);
    set_escdelay(ESCAPE_DELAY_MS);
    curs_set(0);
    if (command_may_colour(stdout) && has_colors() && start_color() == OK) {
        use_default_colors();
        init_pair(PAIR_BAR, COLOR_GREEN, -1);
        init_pair(PAIR_ALERT, COLOR_RED, -1);
        init_pair(PAIR_SELECTED, COLOR_CYAN, -1);
        inks[INK_BAR] |= COLOR_PAIR(PAIR_BAR);
        inks[INK_ALERT] |= COLOR_PAIR(PAIR_ALERT);
        inks[INK_SELECTED] |= COLOR_PAIR(PAIR_SELECTED);
    }
    return true;
}

void terminal_close(void)
{
    endwin();
    delscreen(terminal);
}

Screen terminal_new_screen(void)
{
    return screen_new(COLS, LINES);
}

void terminal_show(const Screen *screen)
{
    erase();
    for (guint i = 0; i < screen->runs->len; i++) {
        const ScreenRun *run = &g_array_index(screen->runs, ScreenRun, i);
        /* Under a plain locale, each byte of another character would take several columns. */
        g_autofree char *ascii = g_get_charset(NULL) ? NULL : g_str_to_ascii(run->text, "C");
        attrset(inks[run->ink]);
        mvaddnstr(run->row, run->column, ascii ? ascii : run->text,
                  ascii ? screen->width - run->column : -1);
    }
    refresh();
}

int terminal_wait_for_key(int64_t deadline_ns)
{
    static const int keys[][2] = {
        {KEY_UP, PRESSED_UP},         {KEY_DOWN, PRESSED_DOWN},
        {KEY_PPAGE, PRESSED_PAGE_UP}, {KEY_NPAGE, PRESSED_PAGE_DOWN},
        {KEY_HOME, PRESSED_HOME},     {KEY_END, PRESSED_END},
        {KEY_ENTER, PRESSED_ENTER},   {KEY_BACKSPACE, PRESSED_BACKSPACE},
        {'\b', PRESSED_BACKSPACE},    {0x7f, PRESSED_BACKSPACE},
    };
    int key = getch();
    if (key == ERR) {
        struct pollfd input = {.fd = STDIN_FILENO, .events = POLLIN};
        poll(&input, 1, (int)CLAMP((deadline_ns - clock_now_ns()) / NS_PER_MS + 1, 0, INT_MAX));
        if (input.revents & (POLLHUP | POLLERR | POLLNVAL))
            return PRESSED_HANG_UP;
        key = getch();
    }
    for (size_t i = 0; i < G_N_ELEMENTS(keys); i++) {
        if (key == keys[i][0])
            return keys[i][1];
    }
    return key == ERR || key > UINT8_MAX ? PRESSED_NOTHING : key;
}
