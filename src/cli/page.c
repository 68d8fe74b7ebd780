#include "cli/page.h"

#include "base/text.h"

#define LABEL_COLUMNS 11
#define ELLIPSIS "…"

static size_t character_width(const char *at)
{
    gunichar character = g_utf8_get_char(at);
    return g_unichar_iszerowidth(character) ? 0 : g_unichar_iswide(character) ? 2 : 1;
}

size_t page_width(const char *text)
{
    size_t width = 0;
    for (; *text; text = g_utf8_next_char(text))
        width += character_width(text);
    return width;
}

/* Empties each outermost pair of brackets. Unbalanced text, such as operator<, is left alone. */
static void collapse(GString *name, char open, char close)
{
    g_autoptr(GString) result = g_string_new(NULL);
    int depth = 0;
    for (const char *at = name->str; *at && depth >= 0; at++) {
        depth -= *at == close;
        if (depth == 0)
            g_string_append_c(result, *at);
        if (*at == open && depth++ == 0 && at[1] != close)
            g_string_append(result, ELLIPSIS);
    }
    if (depth == 0)
        g_string_assign(name, result->str);
}

static void cut_middle(GString *name, size_t width)
{
    const char *head_end = name->str, *tail = name->str + name->len;
    size_t used = 1;
    for (; used + character_width(head_end) <= width / 2; head_end = g_utf8_next_char(head_end))
        used += character_width(head_end);
    for (; used + character_width(g_utf8_prev_char(tail)) <= width; tail = g_utf8_prev_char(tail))
        used += character_width(g_utf8_prev_char(tail));
    gssize position = head_end - name->str;
    g_string_insert(g_string_erase(name, position, tail - head_end), position, ELLIPSIS);
}

char *page_shorten(const char *name, size_t width)
{
    g_autofree char *printable = text_printable(name);
    GString *text = g_string_new(printable);
    if (page_width(text->str) > width)
        collapse(text, '<', '>');
    if (page_width(text->str) > width)
        collapse(text, '(', ')');
    if (page_width(text->str) > width)
        cut_middle(text, width);
    return g_string_free(text, FALSE);
}

char *page_call_path(const GPtrArray *functions, size_t width)
{
    GString *path = g_string_new(functions->len ? "" : "(no stack)");
    for (guint i = 0; i < functions->len; i++) {
        const char *separator = i ? " < " : "";
        g_autofree char *name = page_shorten(functions->pdata[i], (width - strlen(" < ")) / 2);
        if (page_width(path->str) + strlen(separator) + page_width(name) > width)
            break;
        g_string_append_printf(path, "%s%s", separator, name);
    }
    return g_string_free(path, FALSE);
}

void page_put(const Page *page, Style style, const char *text)
{
    static const char *const codes[] = {
        [STYLE_STRONG] = "1", [STYLE_FAINT] = "2", [STYLE_ALERT] = "1;33"};
    g_autofree char *printable = text_printable(text);
    if (page->coloured && style != STYLE_PLAIN)
        fprintf(page->stream, "\033[%sm%s\033[0m", codes[style], printable);
    else
        fputs(printable, page->stream);
}

void page_line(const Page *page, Style style, const char *text)
{
    page_put(page, style, text);
    fputc('\n', page->stream);
}

void page_cell(const Page *page, Style style, const char *text, size_t width)
{
    g_autofree char *fitting = page_shorten(text, width);
    page_put(page, style, fitting);
    fprintf(page->stream, "%*s", (int)(width - page_width(fitting)), "");
}

void page_heading(const Page *page, const char *title, const char *remark)
{
    fputc('\n', page->stream);
    page_put(page, STYLE_STRONG, title);
    if (remark) {
        fputs("  ", page->stream);
        page_put(page, STYLE_FAINT, remark);
    }
    fputc('\n', page->stream);
}

void page_wrap(const Page *page, size_t indent, const char *text)
{
    size_t column = indent;
    g_auto(GStrv) words = g_strsplit(text, " ", -1);
    for (char **word = words; *word; word++) {
        g_autofree char *printable = text_printable(*word);
        size_t width = 1 + page_width(printable);
        if (column > indent && column + width > PAGE_COLUMNS) {
            fprintf(page->stream, "\n%*s", (int)indent, "");
            column = indent;
        }
        fprintf(page->stream, " %s", printable);
        column += width;
    }
    fputc('\n', page->stream);
}

void page_item(const Page *page, Style style, const char *label, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *text = g_strdup_vprintf(format, arguments);
    va_end(arguments);

    size_t indent = 2 + (strlen(label) == 1 ? 1 : LABEL_COLUMNS);
    fputs("  ", page->stream);
    page_cell(page, style, label, indent - 2);
    page_wrap(page, indent, text);
}
