/* Where a server listens, and by what names it may be reached. */
#pragma once

#include <glib.h>
#include <stdbool.h>

typedef struct {
    int fd;
    char *host; /* for a URL */
    unsigned port;
    bool is_loopback;
} Listener;

/* `address` is as for server_start(). The caller frees the host. */
bool listener_open(const char *address, const char *usual_port, Listener *listener, GError **error);

/* A page elsewhere can point a name of its own at us, but then its Host header has that name. So
 * only addresses and our own names pass. Any port does, for tunnels. */
bool listener_is_named_by(const Listener *listener, const char *host_header);
