#include "capture/channel/finder.h"

#include <stdio.h>
#include <sys/random.h>
#include <sys/socket.h>
#include <sys/un.h>

#include "base/clock.h"
#include "base/descriptor.h"
#include "base/error.h"
#include "elf/target_file.h"

/* Anyone may connect and then say nothing, so few such callers are kept, and not for long. */
#define MAX_CALLERS 128
#define CALLER_PATIENCE_NS (10 * NS_PER_S)
#define MAX_ACCEPTS 4096

/* Searching takes at most one part in this many of a CPU, however many processes there are. */
#define SEARCH_REST_FACTOR 1000
#define SEARCH_INTERVAL_NS (250 * NS_PER_MS)
#define SEARCH_MAX_INTERVAL_NS (10 * NS_PER_S)

typedef struct {
    int fd;
    int64_t since_ns;
} Caller;

struct Finder {
    char *link_text; /* what a channel's descriptor reads as under /proc */
    uint64_t token;
    int listener;
    GArray *callers;
    Lookout *lookout;
    int64_t next_search_ns;
};

Finder *finder_new(const char *name, Lookout *lookout, Invitation *invitation, GError **error)
{
    g_auto(Descriptor) listener = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    uint64_t random[2] = {0};
    bool is_random = getrandom(random, sizeof random, 0) == sizeof random;
    invitation->address = random[0];
    invitation->token = random[1];
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    channel_address(invitation->address, address.sun_path + 1);
    socklen_t size = offsetof(struct sockaddr_un, sun_path) + 1 + CHANNEL_ADDRESS_SIZE;
    if (listener < 0 || !is_random || bind(listener, (struct sockaddr *)&address, size) != 0 ||
        listen(listener, MAX_ACCEPTS) != 0) {
        error_set_errno(error, "cannot open a socket for the target's probes");
        lookout_free(lookout);
        return NULL;
    }
    Finder *finder = g_new(Finder, 1);
    *finder = (Finder){.link_text = g_strdup_printf("/memfd:%s (deleted)", name),
                       .lookout = lookout,
                       .token = invitation->token,
                       .listener = descriptor_steal(&listener),
                       .callers = g_array_new(FALSE, FALSE, sizeof(Caller))};
    return finder;
}

void finder_free(Finder *finder)
{
    for (guint i = 0; i < finder->callers->len; i++)
        close(g_array_index(finder->callers, Caller, i).fd);
    g_array_unref(finder->callers);
    close(finder->listener);
    lookout_free(finder->lookout);
    g_free(finder->link_text);
    g_free(finder);
}

char *finder_environment(const char *variable, const Invitation *invitation)
{
    GString *text = g_string_new(variable);
    g_string_append_c(text, '=');
    for (size_t i = 0; i < sizeof *invitation; i++)
        g_string_append_printf(text, "%02x", ((const uint8_t *)invitation)[i]);
    return g_string_free(text, FALSE);
}

int finder_descriptor(const Finder *finder)
{
    return finder->listener;
}

/* False if the caller has not spoken yet. */
static bool hear(Finder *finder, int connection, ChannelVisitor visit, void *data)
{
    uint64_t token = 0;
    union {
        struct cmsghdr header;
        char bytes[CMSG_SPACE(sizeof(int))];
    } control = {.bytes = {0}};
    struct iovec bytes = {&token, sizeof token};
    /* There is room for exactly one descriptor; the kernel closes any others. */
    struct msghdr message = {.msg_iov = &bytes,
                             .msg_iovlen = 1,
                             .msg_control = &control,
                             .msg_controllen = CMSG_LEN(sizeof(int))};
    if (recvmsg(connection, &message, MSG_CMSG_CLOEXEC) < 0)
        return errno != EAGAIN;
    g_auto(Descriptor) fd = -1;
    if (control.header.cmsg_type == SCM_RIGHTS && control.header.cmsg_len == CMSG_LEN(sizeof fd))
        memcpy(&fd, CMSG_DATA(&control.header), sizeof fd);
    struct ucred peer;
    socklen_t size = sizeof peer;
    if (fd >= 0 && token == finder->token &&
        getsockopt(connection, SOL_SOCKET, SO_PEERCRED, &peer, &size) == 0 && peer.pid > 0)
        visit(data, peer.pid, fd);
    return true;
}

bool finder_accept(Finder *finder, ChannelVisitor visit, void *data)
{
    int64_t now_ns = clock_now_ns();
    for (guint i = finder->callers->len; i--;) {
        Caller caller = g_array_index(finder->callers, Caller, i);
        if (hear(finder, caller.fd, visit, data) || now_ns > caller.since_ns + CALLER_PATIENCE_NS) {
            close(caller.fd);
            g_array_remove_index(finder->callers, i);
        }
    }
    for (int i = 0; i < MAX_ACCEPTS; i++) {
        Caller caller = {accept4(finder->listener, NULL, NULL, SOCK_CLOEXEC | SOCK_NONBLOCK),
                         now_ns};
        if (caller.fd < 0)
            break;
        if (hear(finder, caller.fd, visit, data) || finder->callers->len == MAX_CALLERS)
            close(caller.fd);
        else
            g_array_append_val(finder->callers, caller);
    }
    return finder->callers->len;
}

static void search_process(Finder *finder, int32_t pid, ChannelVisitor visit, void *data)
{
    g_autofree char *folder = g_strdup_printf("/proc/%d/fd", pid);
    g_autoptr(GDir) entries = g_dir_open(folder, 0, NULL);
    for (const char *name; entries && (name = g_dir_read_name(entries));) {
        if (g_ascii_strtoll(name, NULL, 10) < CHANNEL_LOWEST_DESCRIPTOR)
            continue;
        g_autofree char *link = g_build_filename(folder, name, NULL);
        g_autofree char *text = g_file_read_link(link, NULL);
        g_auto(Descriptor) fd =
            g_strcmp0(text, finder->link_text) ? -1 : target_file_open_link(link);
        if (fd >= 0)
            visit(data, pid, fd);
    }
}

void finder_search(Finder *finder, ChannelVisitor visit, void *data)
{
    if (clock_now_ns() < finder->next_search_ns)
        return;
    int64_t start_ns = clock_read_ns(CLOCK_THREAD_CPUTIME_ID);
    g_autoptr(GArray) pids = lookout_take_due(finder->lookout);
    for (guint i = 0; i < pids->len; i++)
        search_process(finder, g_array_index(pids, int32_t, i), visit, data);
    int64_t rest_ns = SEARCH_REST_FACTOR * (clock_read_ns(CLOCK_THREAD_CPUTIME_ID) - start_ns);
    finder->next_search_ns =
        clock_now_ns() + CLAMP(rest_ns, SEARCH_INTERVAL_NS, SEARCH_MAX_INTERVAL_NS);
}

void finder_hurry(Finder *finder)
{
    finder->next_search_ns = 0;
    lookout_restart(finder->lookout);
}
