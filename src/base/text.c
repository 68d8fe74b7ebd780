#include "base/text.h"

#include <glib.h>
#include <stdbool.h>

static bool is_inert(gunichar character)
{
    bool breaks_or_reorders = (character >= 0x2028 && character <= 0x202e) ||
                              (character >= 0x2066 && character <= 0x2069);
    bool outside_xml = character == 0xfffe || character == 0xffff;
    return g_unichar_validate(character) && !g_unichar_iscntrl(character) && !breaks_or_reorders &&
           !outside_xml;
}

char *text_printable(const char *bytes)
{
    GString *text = g_string_sized_new(strlen(bytes));
    while (*bytes) {
        if (g_ascii_isprint(*bytes)) {
            g_string_append_c(text, *bytes++);
        } else if (is_inert(g_utf8_get_char_validated(bytes, -1))) {
            const char *next = g_utf8_next_char(bytes);
            g_string_append_len(text, bytes, next - bytes);
            bytes = next;
        } else {
            g_string_append_printf(text, "\\x%02x", (unsigned char)*bytes++);
        }
    }
    return g_string_free(text, FALSE);
}

void text_restore(char *printable)
{
    char *end = printable;
    for (const char *next = printable; *next; end++) {
        bool is_escape =
            g_str_has_prefix(next, "\\x") && g_ascii_isxdigit(next[2]) && g_ascii_isxdigit(next[3]);
        int byte =
            is_escape ? 16 * g_ascii_xdigit_value(next[2]) + g_ascii_xdigit_value(next[3]) : 0;
        is_escape = byte && !g_ascii_isprint(byte);
        *end = (char)(is_escape ? byte : *next);
        next += is_escape ? strlen("\\xNN") : 1;
    }
    *end = 0;
}

static void append_shell_word(GString *line, const char *word)
{
    g_autofree char *printable = text_printable(word);
    if (*word && *word != '=' &&
        !word[strspn(word, G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "_-+=.,:/@%")]) {
        g_string_append(line, word);
    } else if (g_str_equal(printable, word)) {
        g_autofree char *quoted = g_shell_quote(word);
        g_string_append(line, quoted);
    } else {
        g_autofree char *escaped = g_strescape(word, NULL);
        g_auto(GStrv) parts = g_strsplit(escaped, "'", -1);
        g_autofree char *inside = g_strjoinv("\\'", parts);
        g_string_append_printf(line, "$'%s'", inside);
    }
}

char *text_shell_words(const char *const *words)
{
    GString *line = g_string_new(NULL);
    for (; *words; words++) {
        append_shell_word(line, *words);
        g_string_append(line, words[1] ? " " : "");
    }
    return g_string_free(line, FALSE);
}

bool text_has_extension(const char *path, const char *extension)
{
    size_t length = path ? strlen(path) : 0, tail = strlen(extension);
    return path && length >= tail && g_ascii_strcasecmp(path + length - tail, extension) == 0;
}
