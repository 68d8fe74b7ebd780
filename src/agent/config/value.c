#include "agent/config/value.h"

#include <math.h>

#include "agent/config/spelling.h"
#include "base/error.h"
#include "base/secrets.h"
#include "base/units.h"
#include "net/http.h"

#define MAX_QUOTED_CHARACTERS 60
#define PARTS_PER_SHARE 1e9

bool refuse_line(GError **error, int line, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *message = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    return line ? fail(error, ERROR_INPUT, "line %d: %s", line, message)
                : fail(error, ERROR_USAGE, "%s", message);
}

char *value_quote(const char *text)
{
    g_autofree char *hidden = secrets_hide(text);
    g_autofree char *valid = g_utf8_make_valid(hidden, -1);
    bool is_long = g_utf8_strlen(valid, -1) > MAX_QUOTED_CHARACTERS;
    if (is_long)
        *g_utf8_offset_to_pointer(valid, MAX_QUOTED_CHARACTERS) = '\0';
    return g_strdup_printf("'%s%s'", valid, is_long ? "..." : "");
}

static int find_name(const char *const *names, const char *word)
{
    for (int i = 0; names[i]; i++) {
        if (g_ascii_strcasecmp(names[i], word) == 0)
            return i;
    }
    return -1;
}

/* 1 or 0, or -1 if it is neither. */
static int parse_switch(const char *text)
{
    static const char *const names[] = {"false", "true", "no", "yes", "off", "on", NULL};
    return find_name(names, text) % 2;
}

/* DeepFlow also takes the units' whole names. There, "M" is a month. */
static bool parse_duration_part(const char *number, const char *unit, int64_t *duration_ns)
{
    static const char *const long_units[][2] = {
        {"nsec", "ns"},  {"usec", "us"}, {"msec", "ms"}, {"sec", "s"},  {"second", "s"},
        {"minute", "m"}, {"min", "m"},   {"hr", "h"},    {"hour", "h"}, {"day", "d"},
    };
    size_t stem_length = strlen(unit) - g_str_has_suffix(unit, "s");
    for (size_t i = 0; i < G_N_ELEMENTS(long_units); i++) {
        if (stem_length == strlen(long_units[i][0]) &&
            g_ascii_strncasecmp(unit, long_units[i][0], stem_length) == 0) {
            unit = long_units[i][1];
            break;
        }
    }
    g_autofree char *text = g_strconcat(number, unit, NULL);
    return !g_str_equal(unit, "M") && units_parse_duration(text, duration_ns, NULL) &&
           (*unit || *duration_ns == 0);
}

/* The sum of parts such as "1m30s". Only 0 may go without a unit. */
static bool parse_duration(const char *text, int64_t *duration_ns)
{
    *duration_ns = 0;
    do {
        g_autofree char *number = g_strndup(text, strspn(text, "0123456789."));
        text += strlen(number);
        g_autofree char *unit = g_strndup(text, strcspn(text, "0123456789."));
        text += strlen(unit);
        int64_t part_ns;
        if (!parse_duration_part(number, g_strstrip(unit), &part_ns) ||
            __builtin_add_overflow(*duration_ns, part_ns, duration_ns))
            return false;
    } while (*text);
    return true;
}

static bool parse_share(const char *text, int64_t *parts)
{
    char *end;
    double percent = g_ascii_strtod(text, &end);
    if (!g_ascii_isdigit(*text) || percent > 1e6)
        return false;
    *parts = llround(percent / 100 * PARTS_PER_SHARE);
    end += strspn(end, " ");
    return g_str_equal(end, "%") || (!*end && percent == 0);
}

static bool parse_amount(ValueKind kind, const char *text, int64_t *amount)
{
    switch (kind) {
    case VALUE_DURATION:
        return parse_duration(text, amount);
    case VALUE_SIZE:
        return units_parse_size(text, amount, NULL);
    case VALUE_SHARE:
        return parse_share(text, amount);
    default:
        return g_ascii_string_to_signed(text, 10, 0, INT64_MAX, amount, NULL);
    }
}

static char *describe_wanted(const Key *key)
{
    static const char *const nouns[] = {
        [VALUE_SWITCH] = "true or false",
        [VALUE_NUMBER] = "a whole number",
        [VALUE_DURATION] = "a duration",
        [VALUE_SIZE] = "a size",
        [VALUE_SHARE] = "a percentage",
        [VALUE_CHOICE] = "one of",
        [VALUE_SET] = "a [list] of",
        [VALUE_TEXT] = "a text (in 'single quotes' if it starts with a bracket)",
        [VALUE_URL] = "a URL",
        [VALUE_TEXTS] = "a list such as [one, two]",
    };
    if (key->form)
        return g_strdup(key->form);
    if (key->least)
        return g_strdup_printf("%s%s from %s to %s", key->takes_zero ? "0, or " : "",
                               nouns[key->kind], key->least, key->most);
    g_autofree char *names = key->names ? g_strjoinv(", ", (char **)key->names) : NULL;
    return g_strjoin(" ", nouns[key->kind], names, NULL);
}

static bool refuse_value(const Key *key, const Node *node, GError **error)
{
    g_autofree char *given = node->kind == NODE_SCALAR ? value_quote(node->text)
                             : node->kind == NODE_NULL ? g_strdup("an empty value")
                             : node->kind == NODE_LIST ? g_strdup("a list")
                                                       : g_strdup("a section");
    const char *nearest = key->names ? spelling_nearest(node->text, key->names) : NULL;
    if (nearest && !g_str_equal(nearest, node->text))
        return refuse_line(error, node->line, "%s does not take %s. Did you mean %s?", key->path,
                           given, nearest);
    g_autofree char *wanted = describe_wanted(key);
    return refuse_line(error, node->line, "%s takes %s, not %s.", key->path, wanted, given);
}

static void store_integer(const Key *key, void *field, int64_t number)
{
    if (key->size_bytes == sizeof(int64_t))
        *(int64_t *)field = number;
    else
        *(int32_t *)field = (int32_t)number;
}

static bool read_amount(const Key *key, const char *text, void *field)
{
    int64_t amount, least, most;
    if (!parse_amount(key->kind, text, &amount) || !parse_amount(key->kind, key->least, &least) ||
        !parse_amount(key->kind, key->most, &most))
        return false;
    if (key->kind == VALUE_SHARE)
        *(double *)field = (double)amount / PARTS_PER_SHARE;
    else
        store_integer(key, field, amount);
    return (amount >= least && amount <= most) || (amount == 0 && key->takes_zero);
}

static bool read_scalar(const Key *key, const char *text, void *field)
{
    int index;
    switch (key->kind) {
    case VALUE_SWITCH:
        *(bool *)field = parse_switch(text) == 1;
        return parse_switch(text) >= 0;
    case VALUE_CHOICE:
        index = find_name(key->names, text);
        store_integer(key, field, index);
        return index >= 0;
    case VALUE_TEXT:
    case VALUE_URL:
        *(char **)field = *text ? g_strdup(text) : NULL;
        return !*text || !key->pattern ||
               g_regex_match_simple(key->pattern, text, G_REGEX_RAW, G_REGEX_MATCH_ANCHORED);
    default:
        return read_amount(key, text, field);
    }
}

static bool read_list(const Key *key, const Node *node, void *field, GError **error)
{
    /* Where there is a default, nothing at all could mean that or an empty list. */
    if (node->kind != NODE_LIST && (node->kind != NODE_NULL || key->initial))
        return refuse_value(key, node, error);
    guint count = node->items ? node->items->len : 0;
    if (key->kind == VALUE_TEXTS)
        *(char ***)field = g_new0(char *, count + 1);
    for (guint i = 0; i < count; i++) {
        const Node *item = node->items->pdata[i];
        int index = key->kind == VALUE_SET ? find_name(key->names, item->text) : 0;
        if (item->kind != NODE_SCALAR || index < 0)
            return refuse_value(key, item, error);
        g_autoptr(GError) reason = NULL;
        if (key->holds_urls && !value_check_url(item->text, &reason))
            return refuse_line(error, item->line, "%s: %s", key->path, reason->message);
        if (key->kind == VALUE_SET)
            *(uint32_t *)field |= 1u << index;
        else
            (*(char ***)field)[i] = g_strdup(item->text);
    }
    return true;
}

bool value_check_url(const char *url, GError **error)
{
    g_autofree char *hidden = secrets_hide(url);
    if (!g_str_equal(hidden, url))
        return fail(error, ERROR_USAGE, "the URL holds a password or a token. " CREDENTIALS_ADVICE);
    return http_check_url(url, error);
}

bool value_read(const Key *key, const Node *node, void *record, GError **error)
{
    void *field = (char *)record + key->offset;
    if (key->kind == VALUE_SET || key->kind == VALUE_TEXTS)
        return read_list(key, node, field, error);
    if (node->items || !read_scalar(key, node->text, field))
        return refuse_value(key, node, error);
    g_autoptr(GError) reason = NULL;
    return key->kind != VALUE_URL || !*node->text || value_check_url(node->text, &reason) ||
           refuse_line(error, node->line, "%s: %s", key->path, reason->message);
}

static bool needs_escape(gunichar character)
{
    return !g_unichar_isprint(character) || (g_unichar_isspace(character) && character != ' ');
}

static void show_text(const char *bytes, GString *shown)
{
    g_autofree char *text = g_utf8_make_valid(bytes, -1);
    bool is_plain = (g_ascii_isalpha(*text) || *text == '/') && parse_switch(text) < 0 &&
                    g_ascii_strcasecmp(text, "null") != 0;
    bool has_escapes = false;
    for (const char *at = text; *at; at = g_utf8_next_char(at)) {
        is_plain &= g_ascii_isalnum(*at) || strchr("_-./", *at);
        has_escapes |= needs_escape(g_utf8_get_char(at));
    }
    const char *quote = is_plain ? "" : has_escapes ? "\"" : "'";
    g_string_append(shown, quote);
    for (const char *at = text; *at; at = g_utf8_next_char(at)) {
        gunichar character = g_utf8_get_char(at);
        if (has_escapes && (needs_escape(character) || strchr("\"\\", *at)))
            g_string_append_printf(shown, character < 0x100 ? "\\x%02x" : "\\U%08x", character);
        else if (*at == *quote)
            g_string_append(shown, "''");
        else
            g_string_append_unichar(shown, character);
    }
    g_string_append(shown, quote);
}

void value_show(const Key *key, const Node *node, GString *text)
{
    g_string_append_c(text, ' ');
    if (key->kind == VALUE_SET || key->kind == VALUE_TEXTS) {
        g_string_append_c(text, '[');
        for (guint i = 0; node->items && i < node->items->len; i++) {
            g_string_append(text, i ? ", " : "");
            show_text(((const Node *)node->items->pdata[i])->text, text);
        }
        g_string_append_c(text, ']');
    } else if (key->kind == VALUE_SWITCH) {
        g_string_append(text, parse_switch(node->text) ? "true" : "false");
    } else if (key->least) {
        for (const char *at = node->text; *at; at++) {
            if (!g_ascii_isspace(*at))
                g_string_append_c(text, *at);
        }
    } else {
        show_text(node->text, text);
    }
}
