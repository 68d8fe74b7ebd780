/* Lines of text for a terminal of a given size. Whatever is put in is made printable, and cut at
 * the right edge. */
#pragma once

#include <glib.h>
#include <stdbool.h>

typedef enum {
    INK_PLAIN,
    INK_STRONG,
    INK_FAINT,
    INK_BAR,
    INK_ALERT,
    INK_TITLE,
    INK_SELECTED,
    INK_COUNT,
} Ink;

typedef struct {
    int row;
    int column;
    Ink ink;
    char *text;
} ScreenRun;

typedef struct {
    int width;
    int height;
    int row; /* where the next text goes */
    int column;
    GArray *runs; /* ScreenRun, in reading order */
} Screen;

Screen screen_new(int width, int height);
void screen_clear(Screen *screen);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Screen, screen_clear)

void screen_put(Screen *screen, Ink ink, const char *format, ...) G_GNUC_PRINTF(3, 4);

/* Puts text that is cut or padded to exactly `width` columns. */
void screen_cell(Screen *screen, Ink ink, const char *text, int width);

/* "[||||    ]", `width` columns in all. `share` is from 0 to 1, or NAN for none. */
void screen_bar(Screen *screen, double share, int width);

void screen_end_line(Screen *screen);

/* A new string of its lines, without ink. */
char *screen_text(const Screen *screen);
