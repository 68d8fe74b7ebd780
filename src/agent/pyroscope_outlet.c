/* Pushes profiles to Pyroscope; see docs/monitoring.md. */
#include "agent/courier.h"
#include "base/error.h"
#include "formats/pyroscope.h"

#define PUSH_PATH "/push.v1.PusherService/Push"
#define MAX_UNFINISHED 64

typedef struct {
    AgentSettings *settings;
    HttpClient *client;
    char *url;
    char *tenant_header;
    GHashTable *unfinished; /* by a parcel's id, how many of its requests have been taken */
} Pusher;

static void free_pusher(void *data)
{
    Pusher *pusher = data;
    agent_settings_unref(pusher->settings);
    http_client_free(pusher->client);
    g_hash_table_unref(pusher->unfinished);
    g_free(pusher->url);
    g_free(pusher->tenant_header);
    g_free(pusher);
}

static const char *advice_for(int status)
{
    if (status == 401 || status == 403)
        return ". Check the user, the password or token, and the tenant";
    if (status == 404 || status == 405 || (status >= 300 && status < 400))
        return ". Check sonde.pyroscope.url, which is the server's base address";
    return status == 429 ? ". Raise its ingestion limits, or profile less" : "";
}

static bool judge(const HttpResponse *response, GError **error)
{
    if (http_succeeded(response))
        return true;
    if (strstr(response->body->str, "outside of ingestion window")) {
        g_set_error(error, COURIER_HOPELESS, 0,
                    "it takes nothing over an hour old or ten minutes ahead. Check both clocks, or "
                    "raise its -validation.reject-older-than");
        return false;
    }
    g_autofree char *description = http_response_describe(response);
    return fail(error, ERROR_SYSTEM, "%s%s", description, advice_for(response->status));
}

static bool push(const Pusher *pusher, GBytes *body, const int *cancelled, GError **error)
{
    const RemoteSettings *remote = &pusher->settings->pyroscope.remote;
    HttpRequest request = {
        .url = pusher->url,
        .access = courier_access(remote),
        .headers = (const char *[]){"Content-Type: application/proto",
                                    "Connect-Protocol-Version: 1", pusher->tenant_header, NULL},
        .body = body,
        .timeout_ns = remote->timeout_ns,
        .cancelled = cancelled,
    };
    request.access.password_variable = "SONDE_PYROSCOPE_PASSWORD";
    request.access.token_variable = "SONDE_PYROSCOPE_TOKEN";
    g_autoptr(HttpResponse) response = http_send(pusher->client, &request, error);
    return response && judge(response, error);
}

/* A large digest goes on from the request that failed, or a rate limit might never let it end. */
static bool deliver(void *data, const Parcel *parcel, GError **error)
{
    Pusher *pusher = data;
    g_autoptr(GPtrArray) requests = pyroscope_requests(parcel->digest, parcel->id, error);
    if (!requests)
        return false;
    void *key = GSIZE_TO_POINTER(parcel->id);
    guint taken = GPOINTER_TO_UINT(g_hash_table_lookup(pusher->unfinished, key));
    g_hash_table_remove(pusher->unfinished, key);
    while (taken < requests->len && push(pusher, requests->pdata[taken], parcel->cancelled, error))
        taken++;
    if (taken && taken < requests->len) {
        if (g_hash_table_size(pusher->unfinished) == MAX_UNFINISHED)
            g_hash_table_remove_all(pusher->unfinished);
        g_hash_table_insert(pusher->unfinished, key, GUINT_TO_POINTER(taken));
    }
    return taken >= requests->len;
}

static char *push_url(const char *base)
{
    int length = (int)strcspn(base, "?#");
    while (length && base[length - 1] == '/')
        length--;
    g_autofree char *trimmed = g_strndup(base, length);
    return g_strconcat(trimmed, g_str_has_suffix(trimmed, PUSH_PATH) ? "" : PUSH_PATH,
                       base + strcspn(base, "?#"), NULL);
}

Outlet *pyroscope_outlet_new(AgentSettings *settings, GError **error)
{
    static const CourierRoute route = {"pyroscope", "Pyroscope", deliver, free_pusher,
                                       pyroscope_has_use_for};
    const PyroscopeSettings *own = &settings->pyroscope;
    if (!http_check_url(own->remote.url, error))
        return NULL;
    HttpClient *client = http_client_new(error);
    if (!client)
        return NULL;
    Pusher *pusher = g_new(Pusher, 1);
    *pusher = (Pusher){
        agent_settings_ref(settings), client, push_url(own->remote.url),
        own->tenant && *own->tenant ? g_strconcat("X-Scope-OrgID: ", own->tenant, NULL) : NULL,
        g_hash_table_new(NULL, NULL)};
    return courier_new(&route, pusher, settings->data_path, own->remote.spool_bytes, error);
}
