/* What needs no libcurl: URLs, secrets and responses. */
#include "net/http.h"

#include <fcntl.h>
#include <string.h>

#include "base/descriptor.h"
#include "base/error.h"
#include "base/secrets.h"
#include "base/text.h"

#define MAX_SECRET_BYTES 16384
#define MAX_SHOWN_BYTES 400

bool http_is_url(const char *text)
{
    return g_ascii_strncasecmp(text, "http://", strlen("http://")) == 0 ||
           g_ascii_strncasecmp(text, "https://", strlen("https://")) == 0;
}

/* The @ that ends a user and password, or NULL. A password may hold an unescaped / ? or #, which
 * shows in a port that is not a number. */
static const char *end_of_user(const char *authority)
{
    size_t length = strcspn(authority, "/?#");
    const char *colon = *authority == '[' ? NULL : memchr(authority, ':', length);
    bool has_bad_port = colon && colon + 1 + strspn(colon + 1, "0123456789") < authority + length;
    return has_bad_port || memchr(authority, '@', length) ? strrchr(authority, '@') : NULL;
}

static const char *authority_of(const char *url)
{
    const char *separator = strstr(url, "://");
    return separator ? separator + strlen("://") : url;
}

char *http_shown_url(const char *url)
{
    const char *authority = authority_of(url);
    const char *at = end_of_user(authority);
    const char *host = at ? at + 1 : authority;
    g_autofree char *shown =
        g_strdup_printf("%.*s%.*s", (int)(authority - url), url, (int)strcspn(host, "?#"), host);
    return text_printable(shown);
}

bool http_check_url(const char *url, GError **error)
{
    g_autofree char *shown = http_shown_url(url);
    const char *authority = authority_of(url);
    if (!http_is_url(url))
        return fail(error, ERROR_USAGE, "the URL '%s' must start with http:// or https://", shown);
    if (end_of_user(authority))
        return fail(error, ERROR_USAGE,
                    "the URL '%s' holds a user or a password, where others can read it. Give "
                    "credentials in a file or in the environment.",
                    shown);
    if (strcspn(authority, ":/?#") == 0)
        return fail(error, ERROR_USAGE, "the URL '%s' names no host", shown);
    for (const char *at = url; *at; at++) {
        if (*at == ' ' || g_ascii_iscntrl(*at))
            return fail(error, ERROR_USAGE, "the URL '%s' holds a space or a control character",
                        shown);
    }
    return true;
}

static bool read_first_line(const char *path, char **secret, GError **error)
{
    g_autofree char *text = g_malloc0(MAX_SECRET_BYTES + 1);
    g_auto(Descriptor) fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (fd < 0 || read(fd, text, MAX_SECRET_BYTES) < 0)
        return fail_errno(error, "cannot read the credentials in '%s'", path);
    if (text[strcspn(text, "\n")] != '\n' && strlen(text) == MAX_SECRET_BYTES)
        return fail(error, ERROR_INPUT, "'%s' is too long to be a password or a token", path);
    const char *line = text;
    if (g_str_has_prefix(line, UTF8_BOM))
        line += strlen(UTF8_BOM);
    line += strspn(line, "\r\n");
    *secret = g_strndup(line, strcspn(line, "\r\n"));
    return true;
}

bool http_read_secret(const char *file, const char *variable, char **secret, GError **error)
{
    *secret = NULL;
    if (!file && variable) {
        const char *value = g_getenv(variable);
        if (value && *value) {
            *secret = g_strndup(value, strcspn(value, "\r\n"));
            return true;
        }
        g_autofree char *file_variable = g_strconcat(variable, "_FILE", NULL);
        file = g_getenv(file_variable);
    }
    return !file || !*file || read_first_line(file, secret, error);
}

void http_response_free(HttpResponse *response)
{
    g_string_free(response->body, TRUE);
    g_free(response->secret);
    g_free(response->encoded_secret);
    g_free(response);
}

char *http_response_describe(const HttpResponse *response)
{
    g_autofree char *text = g_strdup(response->body->str);
    /* A server may repeat what it was sent. */
    const char *const secrets[] = {response->encoded_secret, response->secret};
    for (size_t i = 0; i < G_N_ELEMENTS(secrets); i++) {
        if (!secrets[i] || !*secrets[i])
            continue;
        g_auto(GStrv) parts = g_strsplit(text, secrets[i], -1);
        g_free(text);
        text = g_strjoinv(SECRET_MARK, parts);
    }
    text[MIN(strlen(text), MAX_SHOWN_BYTES)] = '\0';
    g_autofree char *line = text_printable(g_strstrip(g_strdelimit(text, "\r\n\t", ' ')));
    return g_strdup_printf("HTTP %d%s%s", response->status, *line ? ": " : "", line);
}
