#include "server/server.h"

#include <jansson.h>
#include <microhttpd.h>
#include <sys/random.h>

#include "base/error.h"
#include "base/text.h"
#include "server/address.h"

#define USUAL_PORT "7663"
#define TOKEN_BYTES 16
#define IDLE_SECONDS 60
#define MAX_CONNECTIONS 64

/* Before 0.9.71 it was an int. */
#if MHD_VERSION < 0x00097002
typedef int Result;
#else
typedef enum MHD_Result Result;
#endif

struct Server {
    Listener listener;
    bool is_public;
    GQueue connections; /* if public; the one with the latest request is last */
    char token[2 * TOKEN_BYTES + 1];
    char *url;
    RequestHandler handler;
    void *data;
    struct MHD_Daemon *daemon;
};

static Result respond(struct MHD_Connection *connection, unsigned status, const char *type,
                      char *body, size_t size)
{
    struct MHD_Response *response =
        MHD_create_response_from_buffer(size, body, MHD_RESPMEM_MUST_FREE);
    MHD_add_response_header(response, "Content-Type", type);
    MHD_add_response_header(response, "Cache-Control", "no-store");
    MHD_add_response_header(response, "X-Content-Type-Options", "nosniff");
    MHD_add_response_header(response, "X-Frame-Options", "DENY");
    Result result = MHD_queue_response(connection, status, response);
    MHD_destroy_response(response);
    return result;
}

static Result refuse(struct MHD_Connection *connection, unsigned status, const char *message)
{
    g_autofree char *printable = text_printable(message);
    json_t *object = json_pack("{ss}", "error", printable);
    char *body = json_dumps(object, 0);
    json_decref(object);
    return respond(connection, status, "application/json", body, strlen(body));
}

/* It takes as long wherever the first wrong character is. */
static bool has_token(const Server *server, struct MHD_Connection *connection)
{
    const char *given = MHD_lookup_connection_value(connection, MHD_HEADER_KIND, "Authorization");
    given = given && g_ascii_strncasecmp(given, "Bearer ", strlen("Bearer ")) == 0
                ? given + strlen("Bearer ")
                : MHD_lookup_connection_value(connection, MHD_GET_ARGUMENT_KIND, "token");
    if (!given || strlen(given) != strlen(server->token))
        return false;
    int difference = 0;
    for (size_t i = 0; given[i]; i++)
        difference |= given[i] ^ server->token[i];
    return !difference;
}

static Result note_parameter(void *parameters, G_GNUC_UNUSED enum MHD_ValueKind kind,
                             const char *name, const char *value)
{
    if (g_str_equal(name, "token") || !*name)
        return MHD_YES;
    char **earlier = g_hash_table_lookup(parameters, name);
    guint count = earlier ? g_strv_length(earlier) : 0;
    char **values = g_new0(char *, count + 2);
    for (guint i = 0; i < count; i++)
        values[i] = g_strdup(earlier[i]);
    values[count] = g_strdup(value ? value : "");
    g_hash_table_insert(parameters, g_strdup(name), values);
    return MHD_YES;
}

static Result answer(const Server *server, struct MHD_Connection *connection, const char *path)
{
    g_autoptr(GHashTable) parameters =
        g_hash_table_new_full(g_str_hash, g_str_equal, g_free, (GDestroyNotify)g_strfreev);
    MHD_get_connection_values(connection, MHD_GET_ARGUMENT_KIND, note_parameter, parameters);
    g_autoptr(GError) error = NULL;
    char *body;
    size_t size;
    FILE *stream = open_memstream(&body, &size);
    const char *type = server->handler(server->data, &(Request){path, parameters}, stream, &error);
    (void)fclose(stream);
    if (type)
        return respond(connection, MHD_HTTP_OK, type, body, size);
    free(body);
    unsigned fault = server->is_public || (error && error->code == ERROR_SYSTEM)
                         ? MHD_HTTP_SERVICE_UNAVAILABLE
                         : MHD_HTTP_BAD_REQUEST;
    return error ? refuse(connection, fault, error->message)
                 : refuse(connection, MHD_HTTP_NOT_FOUND, "there is no such path");
}

// NOLINTNEXTLINE(readability-non-const-parameter)
static Result handle(void *data, struct MHD_Connection *connection, const char *path,
                     const char *method, G_GNUC_UNUSED const char *version,
                     G_GNUC_UNUSED const char *upload, G_GNUC_UNUSED size_t *upload_size,
                     void **state)
{
    Server *server = data;
    if (g_queue_remove(&server->connections, connection))
        g_queue_push_tail(&server->connections, connection);
    if (!server->is_public &&
        !listener_is_named_by(&server->listener,
                              MHD_lookup_connection_value(connection, MHD_HEADER_KIND, "Host")))
        return refuse(connection, MHD_HTTP_FORBIDDEN,
                      "this server does not go by that host name; use its address");
    if (!server->is_public && !has_token(server, connection))
        return refuse(connection, MHD_HTTP_UNAUTHORIZED,
                      "the token is missing or wrong; use the URL that sonde printed");
    if (!g_str_equal(method, "GET") && !g_str_equal(method, "HEAD"))
        return refuse(connection, MHD_HTTP_METHOD_NOT_ALLOWED, "only GET is allowed");
    /* An answer at the first call, which has only the headers, would close the connection. */
    if (!*state) {
        *state = data;
        return MHD_YES;
    }
    return *upload_size ? MHD_NO : answer(server, connection, path);
}

/* Anybody can fill a public server with connections that say nothing, so the last place is kept
 * free by ending the one that has gone longest without a request. */
static void track_connection(void *data, struct MHD_Connection *connection,
                             G_GNUC_UNUSED void **state, enum MHD_ConnectionNotificationCode code)
{
    Server *server = data;
    if (code == MHD_CONNECTION_NOTIFY_CLOSED)
        g_queue_remove(&server->connections, connection);
    else if (server->is_public)
        g_queue_push_tail(&server->connections, connection);
    if (server->connections.length == MAX_CONNECTIONS) {
        struct MHD_Connection *oldest = g_queue_pop_head(&server->connections);
        shutdown(MHD_get_connection_info(oldest, MHD_CONNECTION_INFO_CONNECTION_FD)->connect_fd,
                 SHUT_RDWR);
    }
}

/* Frees the server if it fails. */
static Server *launch(Server *owned, const char *address, const char *usual_port, GError **error)
{
    g_autoptr(Server) server = owned;
    if (!listener_open(address, usual_port, &server->listener, error))
        return NULL;
    server->url = g_strdup_printf("http://%s:%u/%s%s", server->listener.host, server->listener.port,
                                  server->is_public ? "" : "?token=", server->token);
    server->daemon = MHD_start_daemon(
        MHD_USE_AUTO_INTERNAL_THREAD, 0, NULL, NULL, handle, server, MHD_OPTION_LISTEN_SOCKET,
        server->listener.fd, MHD_OPTION_CONNECTION_TIMEOUT, IDLE_SECONDS,
        MHD_OPTION_CONNECTION_LIMIT, MAX_CONNECTIONS, MHD_OPTION_NOTIFY_CONNECTION,
        track_connection, server, MHD_OPTION_END);
    if (server->daemon)
        return g_steal_pointer(&server);
    error_set_errno(error, "cannot start the server");
    return NULL;
}

Server *server_start(const char *address, RequestHandler handler, void *data, GError **error)
{
    uint8_t secret[TOKEN_BYTES];
    if (getrandom(secret, sizeof secret, 0) != sizeof secret) {
        error_set_errno(error, "cannot make a token");
        return NULL;
    }
    Server *server = g_new(Server, 1);
    *server = (Server){.handler = handler, .data = data};
    for (size_t i = 0; i < sizeof secret; i++)
        g_snprintf(server->token + 2 * i, 3, "%02x", secret[i]);
    return launch(server, address, USUAL_PORT, error);
}

Server *server_start_public(const char *address, const char *usual_port, RequestHandler handler,
                            void *data, GError **error)
{
    Server *server = g_new(Server, 1);
    *server = (Server){.handler = handler, .data = data, .is_public = true};
    return launch(server, address, usual_port, error);
}

void server_stop(Server *server)
{
    g_clear_pointer(&server->daemon, MHD_stop_daemon);
    g_queue_clear(&server->connections);
    g_free(server->listener.host);
    g_free(server->url);
    g_free(server);
}

const char *server_url(const Server *server)
{
    return server->url;
}

bool server_is_on_loopback(const Server *server)
{
    return server->listener.is_loopback;
}
