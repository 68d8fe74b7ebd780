/* An HTTP server that answers only GETs. Unless it is public, they must have its token and name it
 * as their host. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdio.h>

typedef struct {
    const char *path;
    GHashTable *parameters; /* each name to a vector of its values; without the token */
} Request;

/* Writes the body and returns its media type; or returns NULL, with an error unless there is no
 * such path. One request is handled at a time, on the server's thread. */
typedef const char *(*RequestHandler)(void *data, const Request *request, FILE *body,
                                      GError **error);

typedef struct Server Server;

/* `address` is "HOST:PORT", "HOST" or "PORT"; or NULL. Without a host it is loopback, and without a
 * port it takes the usual one, or any if that is busy. */
Server *server_start(const char *address, RequestHandler handler, void *data, GError **error);

/* For probes and scrapers, which have no token and use any host name. A handler's error is the
 * server's fault, and is answered with 503. */
Server *server_start_public(const char *address, const char *usual_port, RequestHandler handler,
                            void *data, GError **error);

void server_stop(Server *server);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Server, server_stop)

/* With the token, if it has one. */
const char *server_url(const Server *server);

bool server_is_on_loopback(const Server *server);
