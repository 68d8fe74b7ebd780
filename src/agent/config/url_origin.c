#include "agent/config/document.h"
#include "agent/config/origin.h"
#include "agent/log.h"
#include "base/clock.h"
#include "base/error.h"
#include "base/lock.h"
#include "net/http.h"

#define TIMEOUT_NS (10 * NS_PER_S)
#define COPY_NAME "config.last"

typedef struct {
    Origin origin;
    char *url;
    char *shown_url;
    char *data_path;
    char *heading; /* of the copy; it tells this URL's from another's */
    HttpClient *client;
    GThread *thread;
    int is_ending;

    GMutex lock;
    GCond wakeup;
    int64_t interval_ns;
    bool is_asked;
    bool has_news; /* of an approved text */
    GBytes *fetched;
    GBytes *unsaved;
} UrlOrigin;

/* An empty answer is more likely a fault of the server's than a wish for the defaults. */
GBytes *url_origin_fetch(Origin *origin, GError **error)
{
    UrlOrigin *remote = (UrlOrigin *)origin;
    const char *ca_file = g_getenv("SONDE_CONFIG_CA_FILE");
    HttpRequest request = {
        .url = remote->url,
        .access = {.token_variable = "SONDE_CONFIG_TOKEN",
                   .ca_file = ca_file && *ca_file ? ca_file : NULL},
        .timeout_ns = TIMEOUT_NS,
        .cancelled = &remote->is_ending,
        .max_bytes = DOCUMENT_MAX_BYTES,
    };
    g_autoptr(HttpResponse) response = http_send(remote->client, &request, error);
    if (response && http_succeeded(response) && response->body->len)
        return g_bytes_new(response->body->str, response->body->len);
    if (response) {
        g_autofree char *reason = http_succeeded(response) ? g_strdup("the answer is empty")
                                                           : http_response_describe(response);
        error_set(error, ERROR_INPUT, "%s", reason);
    }
    g_prefix_error(error, "cannot fetch the configuration %s: ", remote->shown_url);
    return NULL;
}

GBytes *url_origin_recall(Origin *origin)
{
    UrlOrigin *remote = (UrlOrigin *)origin;
    g_autofree char *path = g_build_filename(remote->data_path, COPY_NAME, NULL);
    size_t length = strlen(remote->heading);
    g_autoptr(GBytes) copy = origin_read_file(path, DOCUMENT_MAX_BYTES + length, false, NULL);
    if (!copy || g_bytes_get_size(copy) <= length ||
        memcmp(g_bytes_get_data(copy, NULL), remote->heading, length) != 0)
        return NULL;
    return g_bytes_new_from_bytes(copy, length, g_bytes_get_size(copy) - length);
}

static bool save_copy(const UrlOrigin *remote, GBytes *text, GError **error)
{
    g_autofree char *path = g_build_filename(remote->data_path, COPY_NAME, NULL);
    g_autoptr(GString) copy = g_string_new(remote->heading);
    g_string_append_len(copy, g_bytes_get_data(text, NULL), (gssize)g_bytes_get_size(text));
    if (g_mkdir_with_parents(remote->data_path, 0700) < 0)
        return fail_errno(error, "cannot make %s", remote->data_path);
    return g_file_set_contents(path, copy->str, (gssize)copy->len, error);
}

/* After a failure it is tried again with the next fetch. */
static void save_approved(UrlOrigin *remote, Trouble *trouble)
{
    g_mutex_lock(&remote->lock);
    g_autoptr(GBytes) text = g_steal_pointer(&remote->unsaved);
    g_mutex_unlock(&remote->lock);
    g_autoptr(GError) error = NULL;
    if (!text || save_copy(remote, text, &error))
        return;
    /* GLib's message names a temporary file, which would make each warning a new one. */
    trouble_report(trouble, "cannot keep a copy of the configuration in %s: %s", remote->data_path,
                   strrchr(error->message, ':') ? strrchr(error->message, ':') + 2
                                                : error->message);
    LOCK_FOR_SCOPE(&remote->lock);
    if (!remote->unsaved)
        remote->unsaved = g_steal_pointer(&text);
}

static void fetch_again(UrlOrigin *remote, Trouble *trouble)
{
    g_autoptr(GError) error = NULL;
    GBytes *text = url_origin_fetch(&remote->origin, &error);
    if (!text) {
        if (!g_atomic_int_get(&remote->is_ending))
            trouble_report(trouble, "the old settings stay: %s", error->message);
        return;
    }
    trouble_end(trouble, "the configuration's server answers again");
    LOCK_FOR_SCOPE(&remote->lock);
    g_clear_pointer(&remote->fetched, g_bytes_unref);
    remote->fetched = text;
}

/* False if it was woken for another reason than that a fetch is due. */
static bool wait_for_turn(UrlOrigin *remote, int64_t fetched_us)
{
    LOCK_FOR_SCOPE(&remote->lock);
    bool is_due = remote->is_asked;
    if (!is_due && !remote->is_ending && !remote->has_news)
        is_due = !g_cond_wait_until(&remote->wakeup, &remote->lock,
                                    fetched_us + remote->interval_ns / 1000);
    is_due |= remote->is_asked;
    remote->is_asked = remote->has_news = false;
    return is_due;
}

static void *watch(void *data)
{
    UrlOrigin *remote = data;
    Trouble server_trouble = {0}, disk_trouble = {0};
    int64_t fetched_us = g_get_monotonic_time();
    while (!g_atomic_int_get(&remote->is_ending)) {
        if (wait_for_turn(remote, fetched_us)) {
            fetch_again(remote, &server_trouble);
            fetched_us = g_get_monotonic_time();
        }
        save_approved(remote, &disk_trouble);
    }
    save_approved(remote, &disk_trouble);
    trouble_end(&server_trouble, NULL);
    trouble_end(&disk_trouble, NULL);
    return NULL;
}

/* By the first poll the agent has locked its folder, so no other agent's copy is overwritten. */
static GBytes *poll_url(Origin *origin, bool is_asked, G_GNUC_UNUSED GError **error)
{
    UrlOrigin *remote = (UrlOrigin *)origin;
    if (!remote->thread)
        remote->thread = g_thread_new("configuration", watch, remote);
    LOCK_FOR_SCOPE(&remote->lock);
    if (is_asked) {
        remote->is_asked = true;
        g_cond_signal(&remote->wakeup);
    }
    return g_steal_pointer(&remote->fetched);
}

static void approve(Origin *origin, GBytes *text, int64_t interval_ns)
{
    UrlOrigin *remote = (UrlOrigin *)origin;
    LOCK_FOR_SCOPE(&remote->lock);
    g_clear_pointer(&remote->unsaved, g_bytes_unref);
    remote->unsaved = g_bytes_ref(text);
    remote->interval_ns = interval_ns;
    remote->has_news = true;
    g_cond_signal(&remote->wakeup);
}

static void free_url(Origin *origin)
{
    UrlOrigin *remote = (UrlOrigin *)origin;
    if (remote->thread) {
        g_mutex_lock(&remote->lock);
        g_atomic_int_set(&remote->is_ending, true);
        g_cond_signal(&remote->wakeup);
        g_mutex_unlock(&remote->lock);
        g_thread_join(remote->thread);
    }
    g_clear_pointer(&remote->fetched, g_bytes_unref);
    g_clear_pointer(&remote->unsaved, g_bytes_unref);
    g_cond_clear(&remote->wakeup);
    g_mutex_clear(&remote->lock);
    http_client_free(remote->client);
    g_free(remote->heading);
    g_free(remote->data_path);
    g_free(remote->shown_url);
    g_free(remote->url);
    g_free(remote);
}

Origin *url_origin_new(const char *url, const char *data_path, GError **error)
{
    HttpClient *client = http_client_new(error);
    if (!client)
        return NULL;
    /* The query may be a secret of sorts, so the copy has only a hash of it. */
    g_autofree char *hash = g_compute_checksum_for_string(G_CHECKSUM_SHA256, url, -1);
    UrlOrigin *remote = g_new(UrlOrigin, 1);
    *remote = (UrlOrigin){.origin = {poll_url, approve, free_url},
                          .url = g_strdup(url),
                          .shown_url = http_shown_url(url),
                          .data_path = g_strdup(data_path),
                          .client = client};
    remote->heading =
        g_strdup_printf("# The last good copy of %s (%.16s)\n", remote->shown_url, hash);
    g_mutex_init(&remote->lock);
    g_cond_init(&remote->wakeup);
    return &remote->origin;
}
