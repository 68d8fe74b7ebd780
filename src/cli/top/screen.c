#include "cli/top/screen.h"

#include <math.h>

#include "base/text.h"
#include "cli/page.h"

#define ALERT_SHARE 0.9

static void clear_run(void *run)
{
    g_free(((ScreenRun *)run)->text);
}

Screen screen_new(int width, int height)
{
    Screen screen = {.width = width, .height = height};
    screen.runs = g_array_new(FALSE, FALSE, sizeof(ScreenRun));
    g_array_set_clear_func(screen.runs, clear_run);
    return screen;
}

void screen_clear(Screen *screen)
{
    g_array_unref(screen->runs);
}

static void put(Screen *screen, Ink ink, const char *bytes, int width, bool pads)
{
    width = MIN(width, screen->width - screen->column);
    if (width <= 0 || screen->row >= screen->height)
        return;
    g_autofree char *printable = text_printable(bytes);
    GString *text = g_string_new(NULL);
    int used = 0;
    for (const char *at = printable; *at; at = g_utf8_next_char(at)) {
        char character[8] = "";
        g_utf8_strncpy(character, at, 1);
        int own = (int)page_width(character);
        if (used + own > width)
            break;
        g_string_append(text, character);
        used += own;
    }
    for (; pads && used < width; used++)
        g_string_append_c(text, ' ');
    ScreenRun run = {screen->row, screen->column, ink, g_string_free(text, FALSE)};
    g_array_append_val(screen->runs, run);
    screen->column += used;
}

void screen_put(Screen *screen, Ink ink, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *text = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    put(screen, ink, text, screen->width, false);
}

void screen_cell(Screen *screen, Ink ink, const char *text, int width)
{
    put(screen, ink, text, width, true);
}

void screen_bar(Screen *screen, double share, int width)
{
    g_autofree char *marks = g_strnfill(share > 0 ? lround(MIN(share, 1) * (width - 2)) : 0, '|');
    screen_put(screen, INK_FAINT, "[");
    screen_cell(screen, share >= ALERT_SHARE ? INK_ALERT : INK_BAR, marks, width - 2);
    screen_put(screen, INK_FAINT, "]");
}

void screen_end_line(Screen *screen)
{
    screen->row++;
    screen->column = 0;
}

char *screen_text(const Screen *screen)
{
    GString *text = g_string_new(NULL);
    guint next = 0;
    for (int row = 0; next < screen->runs->len; row++) {
        for (const ScreenRun *run;
             next < screen->runs->len &&
             (run = &g_array_index(screen->runs, ScreenRun, next))->row == row;
             next++)
            g_string_append(text, run->text);
        while (text->len && text->str[text->len - 1] == ' ')
            g_string_truncate(text, text->len - 1);
        g_string_append_c(text, '\n');
    }
    return g_string_free(text, FALSE);
}
