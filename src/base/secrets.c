#include "base/secrets.h"

#include <glib.h>
#include <string.h>

#include "base/text.h"

#define MAX_NAME_LENGTH 64
#define MAX_USER_LENGTH 512 /* with its password */

/* "pass" alone, or after these, is a term of encoders and filters. */
static bool ends_in_password(const char *lower)
{
    static const char *const harmless[] = {"",    "multi", "two", "single", "first", "high",
                                           "low", "band",  "by",  "com",    NULL};
    if (!g_str_has_suffix(lower, "pass"))
        return false;
    const char *end = lower + strlen(lower) - strlen("pass");
    while (end > lower && strchr("-_", end[-1]))
        end--;
    const char *start = end;
    while (start > lower && !strchr("-_.", start[-1]))
        start--;
    g_autofree char *before = g_strndup(start, end - start);
    return !g_strv_contains(harmless, before);
}

bool secret_is_name(const char *name)
{
    static const char *const anywhere[] = {"password",   "passwd",  "passphrase",    "secret",
                                           "credential", "cookie",  "authorization", "signature",
                                           "conn-str",   "playpath"};
    static const char *const endings[] = {"pw", "pwd", "token", "key", "auth", "sig", "pem"};
    g_autofree char *lower = g_ascii_strdown(name, -1);
    for (size_t i = 0; i < G_N_ELEMENTS(anywhere); i++) {
        if (strstr(lower, anywhere[i]))
            return true;
    }
    for (size_t i = 0; i < G_N_ELEMENTS(endings); i++) {
        if (g_str_has_suffix(lower, endings[i]))
            return true;
    }
    return ends_in_password(lower);
}

/* Go's data source names have no scheme: USER:PASSWORD@tcp(HOST). `at` is at the "@". */
static void hide_password_before(GString *result, const char *at)
{
    if (!g_str_has_prefix(at, "@tcp(") && !g_str_has_prefix(at, "@unix("))
        return;
    const char *end = result->str + result->len, *colon = NULL;
    for (const char *c = end; c > result->str && c[-1] != ' ' && end - c < MAX_USER_LENGTH; c--)
        colon = c[-1] == ':' ? c - 1 : colon;
    if (colon)
        g_string_append(g_string_truncate(result, colon + 1 - result->str), SECRET_MARK);
}

/* A password may itself hold an unescaped @ or /, so it reaches to the last @ of the word.
 * But HOST:PORT/PATH@... has none. `start` follows the "://". */
static const char *hide_user_password(GString *result, const char *start)
{
    const char *colon = start + strcspn(start, ":/ ");
    if (*colon != ':')
        return start;
    size_t digits = strspn(colon + 1, "0123456789");
    bool is_port = digits && strchr("/ ", colon[1 + digits]);
    const char *at = is_port ? NULL : g_strrstr_len(colon, (gssize)strcspn(colon, " "), "@");
    if (!at)
        return start;
    g_string_append_len(result, start, colon + 1 - start);
    g_string_append(result, SECRET_MARK);
    return at;
}

static const char *start_of_name(const char *text, const char *end)
{
    const char *start = end;
    while (start > text && end - start < MAX_NAME_LENGTH &&
           (g_ascii_isalnum(start[-1]) || strchr("-_", start[-1])))
        start--;
    return start;
}

/* In rtmp://HOST/APPLICATION/STREAM, and rtmps and the like, the stream's name is the key to it.
 * `scheme_end` is at the "://", and `host` anywhere before the path. */
static const char *hide_stream_key(GString *result, const char *text, const char *scheme_end,
                                   const char *host)
{
    const char *scheme = scheme_end;
    while (scheme > text && g_ascii_isalpha(scheme[-1]))
        scheme--;
    if (g_ascii_strncasecmp(scheme, "rtmp", strlen("rtmp")) != 0)
        return host;
    const char *end = host + strcspn(host, " \"'");
    const char *path = memchr(host, '/', end - host);
    const char *key = path ? memchr(path + 1, '/', end - (path + 1)) : NULL;
    if (!key || key + 1 == end)
        return host;
    g_autofree char *before = g_strndup(host, key + 1 - host);
    before[strcspn(before, "?")] = '\0'; /* the application's query may hold secrets too */
    g_string_append_printf(result, "%s" SECRET_MARK, before);
    return end;
}

/* "pass" is a password in a URI's query, but elsewhere an encoder's mode. */
static bool follows_secret_name(const char *text, const char *equals, bool *is_whole,
                                bool *is_in_query)
{
    const char *end = equals;
    while (end > text && strchr(" \\", end[-1]))
        end--;
    const char *start = start_of_name(text, end);
    g_autofree char *name = g_strndup(start, end - start);
    *is_whole = start == text;
    *is_in_query = !*is_whole && strchr("?&", start[-1]);
    return secret_is_name(name) || (*is_in_query && g_ascii_strcasecmp(name, "pass") == 0);
}

/* Whether an option such as --password ends at `end`, and `next` is not another option. */
static bool is_secret_argument(const char *text, const char *end, const char *next)
{
    const char *start = start_of_name(text, end);
    if (*start != '-' || (start > text && start[-1] != ' ') || !*next ||
        g_str_has_prefix(next, "--"))
        return false;
    g_autofree char *name = g_strndup(start, end - start);
    return secret_is_name(name);
}

static bool starts_private_key(const char *at)
{
    if (strncmp(at, "PRIVATE", strlen("PRIVATE")) != 0)
        return false;
    at += strlen("PRIVATE");
    return strncmp(at + strspn(at, "\\"), " KEY", strlen(" KEY")) == 0;
}

/* Within a quoted string of GStreamer's, where all punctuation has a backslash before it. */
static const char *skip_escaped_value(const char *at, bool is_in_query)
{
    while (*at && *at != '"' && !(is_in_query && at[0] == '\\' && at[1] == '&'))
        at += *at == '\\' && at[1] ? 2 : 1;
    return at;
}

/* It may have a type before it, as in GStreamer's (string)"two words". */
static const char *skip_value(const char *at)
{
    at += strspn(at, " ");
    at += *at == '(' ? strcspn(at, ")") : 0;
    for (char quote = 0; *at && (quote || !strchr(" &,;", *at)); at++) {
        if (*at == '\\' && at[1])
            at++;
        else if (*at == quote)
            quote = 0;
        else if (!quote && strchr("\"'", *at))
            quote = *at;
    }
    return at;
}

char *secrets_hide(const char *text)
{
    GString *result = g_string_new(NULL);
    for (const char *at = text; *at;) {
        bool is_whole, is_in_query;
        if (strncmp(at, "://", 3) == 0) {
            g_string_append(result, "://");
            at = hide_stream_key(result, text, at, hide_user_password(result, at + 3));
        } else if (*at == '=' && follows_secret_name(text, at, &is_whole, &is_in_query)) {
            g_string_append(result, "=" SECRET_MARK);
            at = is_whole         ? at + strlen(at)
                 : at[-1] == '\\' ? skip_escaped_value(at + 1, is_in_query)
                                  : skip_value(at + 1);
        } else if (*at == ' ' && at > text && at[-1] != ' ' &&
                   is_secret_argument(text, at, at + strspn(at, " "))) {
            g_string_append(result, " " SECRET_MARK);
            at = skip_value(at);
        } else if (starts_private_key(at)) {
            g_string_append(result, "PRIVATE KEY" SECRET_MARK);
            break;
        } else {
            if (*at == '@')
                hide_password_before(result, at);
            g_string_append_c(result, *at++);
        }
    }
    return g_string_free(result, FALSE);
}

char *secrets_hide_word(const char *previous, const char *word)
{
    return previous && is_secret_argument(previous, previous + strlen(previous), word)
               ? g_strdup(SECRET_MARK)
               : secrets_hide(word);
}

char *secrets_hide_command(const char *const *words)
{
    g_autoptr(GPtrArray) shown = g_ptr_array_new_with_free_func(g_free);
    for (const char *previous = NULL; *words; previous = *words++)
        g_ptr_array_add(shown, secrets_hide_word(previous, *words));
    g_ptr_array_add(shown, NULL);
    return text_shell_words((const char *const *)shown->pdata);
}
