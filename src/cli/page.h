/* Lays out text for people, 100 columns wide. Whatever is passed in is made printable. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdio.h>

#define PAGE_COLUMNS 100

typedef struct {
    FILE *stream;
    bool coloured;
} Page;

typedef enum {
    STYLE_PLAIN,
    STYLE_STRONG,
    STYLE_FAINT,
    STYLE_ALERT,
} Style;

/* How many columns printable text takes. */
size_t page_width(const char *text);

/* A printable copy of a name that fits: without template arguments, then without parameters, then
 * without its middle, as far as needed. */
char *page_shorten(const char *name, size_t width);

/* "read < load < main", as a new string with as many of the functions as fit. */
char *page_call_path(const GPtrArray *functions, size_t width);

void page_put(const Page *page, Style style, const char *text);

/* The same, and ends the line. */
void page_line(const Page *page, Style style, const char *text);

/* Puts text, shortened or padded on the right to `width`. */
void page_cell(const Page *page, Style style, const char *text, size_t width);

/* A blank line, the title, and a faint remark after it. */
void page_heading(const Page *page, const char *title, const char *remark);

/* Ends a line that has reached `indent` with a space and text, which wraps to that same column. */
void page_wrap(const Page *page, size_t indent, const char *text);

/* An indented label or one-character bullet, and text that wraps beside it. */
void page_item(const Page *page, Style style, const char *label, const char *format, ...)
    G_GNUC_PRINTF(4, 5);
