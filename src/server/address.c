#include "server/address.h"

#include <arpa/inet.h>
#include <netdb.h>

#include "base/descriptor.h"
#include "base/error.h"

#define BACKLOG 64

/* Cuts "HOST:PORT" or "[HOST]:PORT" in place. The port is "" if there is none. */
static char *split(char *text, const char **port)
{
    char *bracket = *text == '[' ? strchr(text, ']') : NULL;
    char *colon = strchr(bracket ? bracket : text, ':');
    *port = colon ? colon + 1 : "";
    if (bracket)
        *bracket = '\0';
    else if (colon)
        *colon = '\0';
    return text + (bracket != NULL);
}

static bool is_loopback(const struct sockaddr *address)
{
    if (address->sa_family == AF_INET6)
        return IN6_IS_ADDR_LOOPBACK(&((const struct sockaddr_in6 *)address)->sin6_addr);
    return ntohl(((const struct sockaddr_in *)address)->sin_addr.s_addr) >> IN_CLASSA_NSHIFT ==
           IN_LOOPBACKNET;
}

/* On failure errno says why, if the name was found. */
static bool listen_at(const char *host, const char *port, Listener *listener, GError **error)
{
    struct addrinfo *found, hints = {.ai_flags = AI_NUMERICSERV, .ai_socktype = SOCK_STREAM};
    int result = getaddrinfo(host, port, &hints, &found);
    if (result != 0)
        return fail(error, ERROR_USAGE, "cannot listen on '%s': %s.", host, gai_strerror(result));
    struct sockaddr_storage address = {0};
    socklen_t size = found->ai_addrlen;
    memcpy(&address, found->ai_addr, size);
    freeaddrinfo(found);
    g_auto(Descriptor) fd = socket(address.ss_family, SOCK_STREAM | SOCK_CLOEXEC, 0);
    setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int));
    if (bind(fd, (struct sockaddr *)&address, size) < 0 || listen(fd, BACKLOG) < 0 ||
        getsockname(fd, (struct sockaddr *)&address, &size) < 0)
        return fail_errno(error, "cannot listen on %s port %s", host, port);
    bool is_any = g_str_equal(host, "0.0.0.0") || g_str_equal(host, "::");
    /* Both families keep the port in the same place. */
    *listener = (Listener){descriptor_steal(&fd),
                           is_any ? g_strdup(g_get_host_name())
                                  : g_strdup_printf(strchr(host, ':') ? "[%s]" : "%s", host),
                           ntohs(((struct sockaddr_in *)&address)->sin_port),
                           is_loopback((struct sockaddr *)&address)};
    return true;
}

bool listener_open(const char *address, const char *usual_port, Listener *listener, GError **error)
{
    g_autofree char *text = g_strdup(address ? address : "");
    const char *port = text, *host = text[strspn(text, "0123456789")] ? split(text, &port) : "";
    host = *host ? host : "127.0.0.1";
    if (*port && !g_ascii_string_to_unsigned(port, 10, 0, G_MAXUINT16, NULL, NULL))
        return fail(error, ERROR_USAGE,
                    "'%s' is not an address, such as 127.0.0.1:8080 or [::1]:8080.", address);
    return (!*port && listen_at(host, usual_port, listener, NULL)) ||
           listen_at(host, *port ? port : "0", listener, error);
}

bool listener_is_named_by(const Listener *listener, const char *host_header)
{
    g_autofree char *text = g_strdup(host_header ? host_header : "");
    const char *port, *host = split(text, &port);
    struct in6_addr address;
    return inet_pton(AF_INET, host, &address) == 1 || inet_pton(AF_INET6, host, &address) == 1 ||
           g_ascii_strcasecmp(host, "localhost") == 0 ||
           g_ascii_strcasecmp(host, listener->host) == 0;
}
