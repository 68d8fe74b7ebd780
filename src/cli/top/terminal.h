/* The terminal that `sonde top` takes over. There is one at most. */
#pragma once

#include <stdint.h>

#include "cli/top/screen.h"

/* Any other key is its character, or the byte of one. */
enum {
    PRESSED_NOTHING = -1, /* the time is up, a signal came, or the size changed */
    PRESSED_HANG_UP = -2,
    PRESSED_UP = -3,
    PRESSED_DOWN = -4,
    PRESSED_PAGE_UP = -5,
    PRESSED_PAGE_DOWN = -6,
    PRESSED_HOME = -7,
    PRESSED_END = -8,
    PRESSED_BACKSPACE = -9,
    PRESSED_ENTER = '\n',
    PRESSED_ESCAPE = 27,
};

bool terminal_open(GError **error);
void terminal_close(void);

/* An empty one of the terminal's present size. */
Screen terminal_new_screen(void);

/* Sends only what has changed. */
void terminal_show(const Screen *screen);

int terminal_wait_for_key(int64_t deadline_ns);
