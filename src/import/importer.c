#include "import/importer.h"

#include "base/clock.h"
#include "base/error.h"
#include "store/recording.h"

bool import_lines(Import *import, LineReader read, void *state, GError **error)
{
    Line line;
    while (input_next_line(import->input, &line, error)) {
        if (!line.text)
            return true;
        char start[61] = ""; /* since the reader may change the line */
        memcpy(start, line.text, MIN(line.length, sizeof start - 1));
        const char *problem = read(state, &line);
        if (problem && (!line.is_unended || !import->count)) {
            return fail(error, ERROR_INPUT, "%s, line %" G_GINT64_FORMAT ": %s: '%s%s'",
                        import->name, line.number, problem, start,
                        line.length >= sizeof start ? "…" : "");
        }
        if (problem)
            sink_warn(import->sink, "the last line was cut off, and is left out");
    }
    return false;
}

char **import_match(GRegex **regex, const char *pattern, const char *text, guint count)
{
    if (!*regex)
        *regex = g_regex_new(pattern, G_REGEX_RAW | G_REGEX_OPTIMIZE, 0, NULL);
    g_autoptr(GMatchInfo) match = NULL;
    if (!g_regex_match(*regex, text, 0, &match))
        return NULL;
    char **groups = g_new0(char *, count + 1);
    for (guint i = 0; i < count; i++) {
        groups[i] = (int)i + 1 < g_match_info_get_match_count(match)
                        ? g_match_info_fetch(match, (int)i + 1)
                        : g_strdup("");
    }
    return groups;
}

bool import_number(const char *text, int64_t limit, int64_t *number)
{
    guint64 value = 0;
    bool is_number = g_ascii_string_to_unsigned(text, 10, 0, limit, &value, NULL);
    *number = (int64_t)value;
    return is_number;
}

bool import_billionths(const char *text, int64_t *billionths)
{
    size_t whole = strspn(text, "0123456789");
    const char *fraction = text + whole + (text[whole] == '.' || text[whole] == ',');
    size_t places = strspn(fraction, "0123456789");
    if (!whole || whole > 9 || fraction[places])
        return false;
    *billionths = g_ascii_strtoll(text, NULL, 10) * NS_PER_S;
    for (int64_t worth = NS_PER_S / 10; worth && *fraction; worth /= 10)
        *billionths += (*fraction++ - '0') * worth;
    return true;
}

void import_prefer_type(Import *import, const char *name)
{
    import->sink->property(import->sink, DEFAULT_TYPE_PROPERTY, name);
}

void import_reach(Import *import, int64_t time_ns)
{
    import->end_ns = MAX(import->end_ns, time_ns);
}
