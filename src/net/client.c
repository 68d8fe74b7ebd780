/* Requests, through libcurl. */
#define CURL_DISABLE_TYPECHECK
#include <curl/curl.h>
#include <dlfcn.h>
#include <string.h>

#include "base/clock.h"
#include "base/cursor.h"
#include "base/error.h"
#include "base/units.h"
#include "net/http.h"

#define DEFAULT_TIMEOUT_NS (30 * NS_PER_S)
#define DEFAULT_MAX_BYTES (1 << 20)
#define MAX_FAILURE_BYTES (64 << 10)
#define CONNECT_TIMEOUT_MS 15000L
#define CANCEL_CHECK_MS 100
#define MAX_REDIRECTS 5L

#define FUNCTION(name) ((__typeof__(name) *)dlsym(library, #name))
#define SET(exchange, option, value) FUNCTION(curl_easy_setopt)((exchange)->easy, option, value)

static void *library;

struct HttpClient {
    CURLM *multi; /* holds the connections */
};

typedef struct {
    const HttpRequest *request;
    CURL *easy;
    struct curl_slist *headers;
    Cursor unsent; /* of a body that is sent once */
    HttpResponse *response;
    GError *error; /* why receiving was given up */
    char reason[CURL_ERROR_SIZE];
} Exchange;

/* Linking it, with the thirty libraries that it needs, would add 7 ms and 6 MB to every start of
 * Sonde and of its workers. */
static void *load(G_GNUC_UNUSED void *data)
{
    library = dlopen("libcurl.so.4", RTLD_NOW) ?: dlopen("libcurl-gnutls.so.4", RTLD_NOW);
    bool is_usable = library && FUNCTION(curl_multi_poll) &&
                     FUNCTION(curl_global_init)(CURL_GLOBAL_DEFAULT) == CURLE_OK;
    return is_usable ? library : NULL;
}

HttpClient *http_client_new(GError **error)
{
    static GOnce once = G_ONCE_INIT;
    CURLM *multi = g_once(&once, load, NULL) ? FUNCTION(curl_multi_init)() : NULL;
    if (!multi) {
        error_set(error, ERROR_UNSUPPORTED,
                  "cannot use a URL without libcurl 7.66 or later. Install the package libcurl4.");
        return NULL;
    }
    HttpClient *client = g_new(HttpClient, 1);
    client->multi = multi;
    return client;
}

void http_client_free(HttpClient *client)
{
    FUNCTION(curl_multi_cleanup)(client->multi);
    g_free(client);
}

static void exchange_clear(Exchange *exchange)
{
    FUNCTION(curl_easy_cleanup)(exchange->easy);
    FUNCTION(curl_slist_free_all)(exchange->headers);
    g_clear_pointer(&exchange->response, http_response_free);
    g_clear_error(&exchange->error);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Exchange, exchange_clear)

static void note_status(Exchange *exchange)
{
    long status = 0;
    FUNCTION(curl_easy_getinfo)(exchange->easy, CURLINFO_RESPONSE_CODE, &status);
    exchange->response->status = (int)status;
}

static bool take(Exchange *exchange, const char *bytes, size_t size_bytes)
{
    const HttpRequest *request = exchange->request;
    GString *body = exchange->response->body;
    size_t max_bytes = request->max_bytes ?: DEFAULT_MAX_BYTES;
    note_status(exchange);
    if (!http_succeeded(exchange->response))
        size_bytes = MIN(size_bytes, MAX_FAILURE_BYTES - body->len);
    else if (request->receive)
        return request->receive(request->data, bytes, size_bytes, &exchange->error);
    else if (size_bytes > max_bytes - body->len)
        return fail(&exchange->error, ERROR_INPUT, "the answer is larger than %s",
                    units_size((int64_t)max_bytes).text);
    g_string_append_len(body, bytes, (gssize)size_bytes);
    return true;
}

static size_t on_bytes(char *bytes, G_GNUC_UNUSED size_t one, size_t size_bytes, void *exchange)
{
    return take(exchange, bytes, size_bytes) ? size_bytes : 0;
}

static bool add_header(Exchange *exchange, const char *header, GError **error)
{
    if (strpbrk(header, "\r\n"))
        return fail(error, ERROR_INPUT, "the header '%.*s' holds a line break",
                    (int)strcspn(header, ":\r\n"), header);
    exchange->headers = FUNCTION(curl_slist_append)(exchange->headers, header);
    return true;
}

static bool authorize(Exchange *exchange, GError **error)
{
    const HttpAccess *access = &exchange->request->access;
    char **secret = &exchange->response->secret;
    g_autofree char *header = NULL;
    if (!http_read_secret(access->token_file, access->token_variable, secret, error))
        return false;
    if (*secret) {
        header = g_strconcat("Authorization: Bearer ", g_strstrip(*secret), NULL);
    } else if (access->user) {
        if (!http_read_secret(access->password_file, access->password_variable, secret, error))
            return false;
        g_autofree char *pair = g_strconcat(access->user, ":", *secret, NULL);
        exchange->response->encoded_secret = g_base64_encode((const guchar *)pair, strlen(pair));
        header = g_strconcat("Authorization: Basic ", exchange->response->encoded_secret, NULL);
    }
    return !header || add_header(exchange, header, error);
}

/* A proxy in the environment would reach its own loopback, not ours. */
static bool is_on_loopback(const char *url)
{
    return g_regex_match_simple("^https?://(localhost|127(\\.\\d+){3}|\\[::1\\])([:/?#]|$)", url,
                                G_REGEX_CASELESS | G_REGEX_RAW, 0);
}

static void allow_redirects(Exchange *exchange)
{
    bool is_secure = g_ascii_strncasecmp(exchange->request->url, "https", strlen("https")) == 0;
    SET(exchange, CURLOPT_FOLLOWLOCATION, 1L);
    SET(exchange, CURLOPT_MAXREDIRS, MAX_REDIRECTS);
    /* The option that replaces this one needs libcurl 7.85. */
    G_GNUC_BEGIN_IGNORE_DEPRECATIONS
    SET(exchange, CURLOPT_REDIR_PROTOCOLS,
        (long)(CURLPROTO_HTTPS | (is_secure ? 0 : CURLPROTO_HTTP)));
    G_GNUC_END_IGNORE_DEPRECATIONS
}

static size_t give_bytes(char *bytes, size_t size, size_t count, void *unsent)
{
    size_t size_bytes = MIN(size * count, cursor_remaining(unsent));
    cursor_copy(unsent, bytes, size_bytes);
    return size_bytes;
}

static void set_body(Exchange *exchange)
{
    Cursor body = cursor_over_bytes(exchange->request->body);
    add_header(exchange, "Expect:", NULL); /* saves a round trip */
    SET(exchange, CURLOPT_POST, 1L);
    SET(exchange, CURLOPT_POSTFIELDSIZE_LARGE, (curl_off_t)body.size);
    if (!exchange->request->is_sent_once) {
        SET(exchange, CURLOPT_POSTFIELDS, body.size ? (const char *)body.data : "");
        return;
    }
    /* libcurl cannot rewind what it gets this way. */
    exchange->unsent = body;
    SET(exchange, CURLOPT_READFUNCTION, give_bytes);
    SET(exchange, CURLOPT_READDATA, &exchange->unsent);
}

static bool prepare(Exchange *exchange, GError **error)
{
    const HttpRequest *request = exchange->request;
    if (!authorize(exchange, error))
        return false;
    for (const char *const *header = request->headers; header && *header; header++) {
        if (!add_header(exchange, *header, error))
            return false;
    }
    if (request->body) {
        set_body(exchange);
    } else if (!exchange->headers) {
        allow_redirects(exchange);
    }
    if (request->access.ca_file) {
        SET(exchange, CURLOPT_CAINFO, request->access.ca_file);
        SET(exchange, CURLOPT_CAPATH, NULL);
    }
    if (is_on_loopback(request->url))
        SET(exchange, CURLOPT_PROXY, "");
    SET(exchange, CURLOPT_URL, request->url);
    SET(exchange, CURLOPT_HTTPHEADER, exchange->headers);
    SET(exchange, CURLOPT_USERAGENT, "sonde/" SONDE_VERSION);
    SET(exchange, CURLOPT_NOSIGNAL, 1L);
    SET(exchange, CURLOPT_CONNECTTIMEOUT_MS, CONNECT_TIMEOUT_MS);
    SET(exchange, CURLOPT_TIMEOUT_MS,
        (long)MAX((request->timeout_ns ?: DEFAULT_TIMEOUT_NS) / NS_PER_MS, 1));
    SET(exchange, CURLOPT_ERRORBUFFER, exchange->reason);
    SET(exchange, CURLOPT_WRITEFUNCTION, on_bytes);
    SET(exchange, CURLOPT_WRITEDATA, exchange);
#if LIBCURL_VERSION_NUM >= 0x075700
    SET(exchange, CURLOPT_QUICK_EXIT, 1L); /* or else giving up waits for a name's look-up */
#endif
    return true;
}

static CURLcode perform(HttpClient *client, Exchange *exchange)
{
    const int *cancelled = exchange->request->cancelled;
    CURLcode result = CURLE_ABORTED_BY_CALLBACK;
    int count;
    FUNCTION(curl_multi_add_handle)(client->multi, exchange->easy);
    while (!(cancelled && g_atomic_int_get(cancelled)) &&
           FUNCTION(curl_multi_perform)(client->multi, &count) == CURLM_OK) {
        const CURLMsg *message = FUNCTION(curl_multi_info_read)(client->multi, &count);
        if (message) {
            result = message->data.result;
            break;
        }
        FUNCTION(curl_multi_poll)(client->multi, NULL, 0, CANCEL_CHECK_MS, NULL);
    }
    FUNCTION(curl_multi_remove_handle)(client->multi, exchange->easy);
    return result;
}

/* The same fault reads the same each time, so that a log can leave out repeats. */
static void explain(const Exchange *exchange, CURLcode result, GError **error)
{
    const HttpRequest *request = exchange->request;
    g_autofree char *url = http_shown_url(request->url);
    long number = 0;
    FUNCTION(curl_easy_getinfo)(exchange->easy, CURLINFO_OS_ERRNO, &number);
    if (exchange->error)
        error_set(error, exchange->error->code, "%s: %s", url, exchange->error->message);
    else if (result == CURLE_OPERATION_TIMEDOUT)
        error_set(error, ERROR_SYSTEM, "%s did not answer in time (the limit is %s)", url,
                  units_round_duration(request->timeout_ns ?: DEFAULT_TIMEOUT_NS).text);
    else if (result == CURLE_GOT_NOTHING || result == CURLE_SEND_FAIL_REWIND)
        error_set(error, ERROR_SYSTEM, "%s hung up without an answer", url);
    else if (result == CURLE_COULDNT_CONNECT && number)
        error_set(error, ERROR_SYSTEM, "cannot connect to %s: %s", url, g_strerror((int)number));
    else if (result == CURLE_PEER_FAILED_VERIFICATION || result == CURLE_SSL_CACERT_BADFILE)
        error_set(error, ERROR_SYSTEM, "cannot trust %s: %s. Name its authority in a CA file.", url,
                  exchange->reason);
    else
        error_set(error, ERROR_SYSTEM, "the request to %s failed: %s", url,
                  FUNCTION(curl_easy_strerror)(result));
}

HttpResponse *http_send(HttpClient *client, const HttpRequest *request, GError **error)
{
    if (!http_check_url(request->url, error))
        return NULL;
    g_auto(Exchange) exchange = {
        .request = request,
        .easy = FUNCTION(curl_easy_init)(),
        .response = g_new0(HttpResponse, 1),
    };
    exchange.response->body = g_string_new(NULL);
    if (!prepare(&exchange, error))
        return NULL;
    CURLcode result = perform(client, &exchange);
    if (result != CURLE_OK) {
        explain(&exchange, result, error);
        return NULL;
    }
    note_status(&exchange);
    return g_steal_pointer(&exchange.response);
}
