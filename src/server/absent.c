/* Takes the place of this folder in a build without libmicrohttpd. */
#include "base/error.h"
#include "server/server.h"

Server *server_start(G_GNUC_UNUSED const char *address, G_GNUC_UNUSED RequestHandler handler,
                     G_GNUC_UNUSED void *data, GError **error)
{
    error_set(error, ERROR_UNSUPPORTED,
              "this sonde was built without libmicrohttpd, so it cannot serve. 'sonde report -o "
              "FILE.html' needs none.");
    return NULL;
}

Server *server_start_public(G_GNUC_UNUSED const char *address, G_GNUC_UNUSED const char *usual_port,
                            G_GNUC_UNUSED RequestHandler handler, G_GNUC_UNUSED void *data,
                            GError **error)
{
    error_set(error, ERROR_UNSUPPORTED,
              "this sonde was built without libmicrohttpd, so it has no /metrics or /healthz.");
    return NULL;
}

void server_stop(G_GNUC_UNUSED Server *server)
{
}

const char *server_url(G_GNUC_UNUSED const Server *server)
{
    return "";
}

bool server_is_on_loopback(G_GNUC_UNUSED const Server *server)
{
    return true;
}
