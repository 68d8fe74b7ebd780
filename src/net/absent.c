/* Takes the place of client.c in a build without libcurl. */
#include "base/error.h"
#include "net/http.h"

HttpClient *http_client_new(GError **error)
{
    error_set(error, ERROR_UNSUPPORTED,
              "this sonde was built without libcurl, so it cannot use a URL. Use a build that has "
              "it, such as the .deb.");
    return NULL;
}

void http_client_free(G_GNUC_UNUSED HttpClient *client)
{
}

HttpResponse *http_send(G_GNUC_UNUSED HttpClient *client, G_GNUC_UNUSED const HttpRequest *request,
                        GError **error)
{
    http_client_new(error);
    return NULL;
}
