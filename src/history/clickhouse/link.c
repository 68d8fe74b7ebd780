#include "history/clickhouse/link.h"

#include <inttypes.h>
#include <zlib.h>

#include "base/error.h"

#define DEFAULT_DATABASE "sonde"
#define DATABASE_PARAMETER "?database="
#define MAX_ANSWER_BYTES (512 << 20)
#define IDS_PER_STATEMENT 5000 /* a statement may have 256 KB */
/* It starts every row. A server that fails in mid-answer goes on in text, which has no such byte.
 */
#define ROW_MARK 255

Link *link_new(const char *url, const char *database, HttpAccess access, int64_t timeout_ns,
               GError **error)
{
    if (!http_check_url(url, error))
        return NULL;
    g_autofree char *shown = http_shown_url(url);
    const char *query = url + strcspn(url, "?#");
    bool names_database = g_str_has_prefix(query, DATABASE_PARAMETER);
    database = names_database ? query + strlen(DATABASE_PARAMETER) : database ?: DEFAULT_DATABASE;
    if (*query && (!names_database || strpbrk(database, "&#"))) {
        error_set(error, ERROR_USAGE,
                  "only " DATABASE_PARAMETER
                  "NAME may follow %s. Give credentials in " CLICKHOUSE_USER_VARIABLE
                  " and " CLICKHOUSE_PASSWORD_VARIABLE ".",
                  shown);
        return NULL;
    }
    if (!g_regex_match_simple(CLICKHOUSE_NAME_PATTERN, database, G_REGEX_RAW, 0)) {
        error_set(error, ERROR_USAGE,
                  "the name of the database at %s must be letters, digits and _, and not start "
                  "with a digit.",
                  shown);
        return NULL;
    }
    HttpClient *client = http_client_new(error);
    if (!client)
        return NULL;
    const char *user = g_getenv(CLICKHOUSE_USER_VARIABLE),
               *ca_file = g_getenv(CLICKHOUSE_CA_VARIABLE);
    access.user = access.user ?: user && *user ? user : "default";
    access.ca_file = access.ca_file ?: ca_file && *ca_file ? ca_file : NULL;
    access.password_variable = CLICKHOUSE_PASSWORD_VARIABLE;
    Link *link = g_new(Link, 1);
    *link = (Link){
        .url = g_strndup(url, query - url),
        .database = g_strdup(database),
        .name =
            g_strconcat(shown, g_str_equal(database, DEFAULT_DATABASE) ? NULL : DATABASE_PARAMETER,
                        database, NULL),
        .client = client,
        .request = {.access = access, .timeout_ns = timeout_ns, .max_bytes = MAX_ANSWER_BYTES},
    };
    return link;
}

void link_free(Link *link)
{
    http_client_free(link->client);
    g_free(link->url);
    g_free(link->database);
    g_free(link->name);
    g_free(link);
}

void sql_append_text(GString *statement, const char *text)
{
    g_string_append_c(statement, '\'');
    for (; *text; text++) {
        if (g_ascii_isalnum(*text))
            g_string_append_c(statement, *text);
        else
            g_string_append_printf(statement, "\\x%02X", (uint8_t)*text);
    }
    g_string_append_c(statement, '\'');
}

char *row_text(Cursor *row)
{
    uint64_t length = cursor_uleb128(row);
    const char *bytes = cursor_take(row, length);
    return bytes ? g_strndup(bytes, length) : g_strdup("");
}

/* Its exceptions start with "Code: N". */
static void explain_refusal(Link *link, const HttpResponse *response, GError **error)
{
    enum {
        UNKNOWN_TABLE = 60,
        UNKNOWN_DATABASE = 81,
        UNKNOWN_USER = 192,
        REQUIRED_PASSWORD = 194,
        NO_CONNECTION = 279,
        AUTHENTICATION_FAILED = 516,
    };
    const char *body = response->body->str;
    int64_t code =
        g_str_has_prefix(body, "Code: ") ? g_ascii_strtoll(body + strlen("Code: "), NULL, 10) : 0;
    link->lacks_table |= code == UNKNOWN_TABLE || code == UNKNOWN_DATABASE ||
                         (code == NO_CONNECTION && strstr(body, "There is no table"));
    g_autofree char *answer = http_response_describe(response);
    if (response->status == 401 || code == AUTHENTICATION_FAILED ||
        (code >= UNKNOWN_USER && code <= REQUIRED_PASSWORD))
        error_set(error, ERROR_PERMISSION,
                  "%s refused the user '%s' or its password (HTTP %d). Check them; they may come "
                  "from " CLICKHOUSE_USER_VARIABLE " and " CLICKHOUSE_PASSWORD_VARIABLE ".",
                  link->name, link->request.access.user, response->status);
    else
        error_set(error, ERROR_SYSTEM, "%s %s %s", link->name,
                  code == NO_CONNECTION ? "cannot use one of its shards:" : "answered", answer);
}

static HttpResponse *post(Link *link, const char *parameters, bool is_insert, GBytes *body,
                          GError **error)
{
    /* With this, the status tells of a failure, however late it comes. */
    g_autofree char *url = g_strconcat(link->url, "?wait_end_of_query=1", parameters, NULL);
    HttpRequest request = link->request;
    request.url = url;
    request.body = body;
    request.is_sent_once = is_insert; /* a second copy would be part of the same attempt */
    request.headers = (const char *[]){"Content-Type: application/octet-stream",
                                       is_insert ? "Content-Encoding: deflate" : NULL, NULL};
    g_autoptr(HttpResponse) response = http_send(link->client, &request, error);
    if (response && response->status == 200)
        return g_steal_pointer(&response);
    if (response)
        explain_refusal(link, response, error);
    return NULL;
}

static HttpResponse *post_statement(Link *link, const char *statement, GError **error)
{
    g_auto(GStrv) parts = g_strsplit(statement, "$.", -1);
    g_autofree char *prefix = g_strdup_printf("`%s`.", link->database);
    char *text = g_strjoinv(prefix, parts);
    g_autoptr(GBytes) body = g_bytes_new_take(text, strlen(text));
    return post(link, "", false, body, error);
}

static bool fail_garbled(const Link *link, GError **error)
{
    return fail(error, ERROR_INPUT,
                "the answer of %s is cut short, or is not ClickHouse's. Check that the URL is that "
                "of its HTTP interface, and look in its log.",
                link->name);
}

bool link_execute(Link *link, GError **error, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *statement = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    g_autoptr(HttpResponse) response = post_statement(link, statement, error);
    return response != NULL;
}

bool link_insert(Link *link, const char *table, const GString *rows, GError **error)
{
    if (!rows->len)
        return true;
    uLongf size_bytes = compressBound(rows->len);
    g_autofree Bytef *packed = g_malloc(size_bytes);
    if (compress2(packed, &size_bytes, (const Bytef *)rows->str, rows->len, Z_BEST_SPEED) != Z_OK)
        return fail(error, ERROR_SYSTEM, "there is no memory to compress a batch");
    g_autoptr(GBytes) body = g_bytes_new_static(packed, size_bytes);
    g_autofree char *statement =
        g_strdup_printf("INSERT INTO `%s`.%s FORMAT RowBinary", link->database, table);
    g_autofree char *escaped = g_uri_escape_string(statement, NULL, FALSE);
    /* Otherwise the server might answer while the rows are still in a queue of its own. */
    g_autofree char *parameters =
        g_strconcat("&insert_distributed_sync=1", link->has_async_inserts ? "&async_insert=0" : "",
                    "&query=", escaped, NULL);
    g_autoptr(HttpResponse) response = post(link, parameters, true, body, error);
    return response && (!response->body->len || fail_garbled(link, error));
}

bool link_select(Link *link, RowReader read, void *data, GError **error, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *rest = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    g_autofree char *statement =
        g_strdup_printf("SELECT %d AS mark, %s FORMAT RowBinary", ROW_MARK, rest);
    g_autoptr(HttpResponse) response = post_statement(link, statement, error);
    if (!response)
        return false;
    Cursor rows = cursor_over(response->body->str, response->body->len);
    while (cursor_remaining(&rows)) {
        if (cursor_u8(&rows) != ROW_MARK)
            return fail_garbled(link, error);
        read(data, &rows);
    }
    return !rows.failed || fail_garbled(link, error);
}

static int compare_ids(const void *left, const void *right)
{
    const uint64_t *a = left, *b = right;
    return (*a > *b) - (*a < *b);
}

/* In order, each statement reads its own part of the table. */
bool link_select_ids(Link *link, RowReader read, void *data, const char *columns_from,
                     const char *condition, GArray *ids, GError **error)
{
    g_array_sort(ids, compare_ids);
    for (guint first = 0; first < ids->len; first += IDS_PER_STATEMENT) {
        g_autoptr(GString) list = g_string_new(NULL);
        for (guint i = first; i < MIN(ids->len, first + IDS_PER_STATEMENT); i++)
            g_string_append_printf(list, ",%" PRIu64, g_array_index(ids, uint64_t, i));
        if (!link_select(link, read, data, error, "%s WHERE %s AND id IN (%s) LIMIT 1 BY id",
                         columns_from, condition, list->str + 1))
            return false;
    }
    return true;
}
