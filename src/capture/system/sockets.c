#include "capture/system/sockets.h"

#include <fcntl.h>
#include <linux/inet_diag.h>
#include <linux/rtnetlink.h>
#include <linux/sock_diag.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sched.h>
#include <sys/stat.h>

#include "base/descriptor.h"

#define REPLY_BYTES 32768

struct Sockets {
    GHashTable *namespaces; /* a set of the inodes of those that were asked */
    GHashTable *rtts_us;    /* by a socket's inode, which is unique across namespaces */
};

Sockets *sockets_new(void)
{
    Sockets *sockets = g_new(Sockets, 1);
    *sockets = (Sockets){g_hash_table_new(NULL, NULL), g_hash_table_new(NULL, NULL)};
    return sockets;
}

void sockets_free(Sockets *sockets)
{
    g_hash_table_unref(sockets->namespaces);
    g_hash_table_unref(sockets->rtts_us);
    g_free(sockets);
}

static void note_connection(Sockets *sockets, const struct nlmsghdr *header)
{
    const struct inet_diag_msg *connection = NLMSG_DATA(header);
    int left = (int)header->nlmsg_len - (int)NLMSG_SPACE(sizeof *connection);
    for (const struct rtattr *attribute = (const void *)(connection + 1); RTA_OK(attribute, left);
         attribute = RTA_NEXT(attribute, left)) {
        struct tcp_info info = {0};
        if (attribute->rta_type == INET_DIAG_INFO)
            memcpy(&info, RTA_DATA(attribute), MIN(RTA_PAYLOAD(attribute), sizeof info));
        if (info.tcpi_rtt)
            g_hash_table_insert(sockets->rtts_us, GUINT_TO_POINTER(connection->idiag_inode),
                                GUINT_TO_POINTER(info.tcpi_rtt));
    }
}

/* The older request covers IPv4 and IPv6 in one walk of the kernel's table, which is the cost. */
static void list_connections(Sockets *sockets, int fd)
{
    struct {
        struct nlmsghdr header;
        struct inet_diag_req body;
    } request = {
        {.nlmsg_len = sizeof request,
         .nlmsg_type = TCPDIAG_GETSOCK,
         .nlmsg_flags = NLM_F_REQUEST | NLM_F_DUMP},
        {.idiag_ext = 1 << (INET_DIAG_INFO - 1), .idiag_states = 1 << TCP_ESTABLISHED},
    };
    if (send(fd, &request, sizeof request, 0) < 0)
        return;
    g_autofree struct nlmsghdr *reply = g_malloc(REPLY_BYTES);
    for (ssize_t left; (left = recv(fd, reply, REPLY_BYTES, MSG_DONTWAIT)) > 0;) {
        for (const struct nlmsghdr *header = reply; NLMSG_OK(header, left);
             header = NLMSG_NEXT(header, left)) {
            if (header->nlmsg_type != TCPDIAG_GETSOCK)
                return;
            note_connection(sockets, header);
        }
    }
}

static int open_diagnostics(void)
{
    return socket(AF_NETLINK, SOCK_DGRAM | SOCK_CLOEXEC, NETLINK_SOCK_DIAG);
}

/* A thread of its own, since it stays in the namespace that it enters. */
static void *open_diagnostics_inside(void *namespace)
{
    bool has_entered = setns(GPOINTER_TO_INT(namespace), CLONE_NEWNET) == 0;
    return GINT_TO_POINTER(has_entered ? open_diagnostics() : -1);
}

static void ask_namespace_of(Sockets *sockets, int32_t pid)
{
    g_autofree char *path = g_strdup_printf("/proc/%d/ns/net", pid);
    g_auto(Descriptor) namespace = open(path, O_RDONLY | O_CLOEXEC);
    struct stat theirs, ours;
    if (fstat(namespace, &theirs) < 0 || stat("/proc/self/ns/net", &ours) < 0 ||
        !g_hash_table_add(sockets->namespaces, GSIZE_TO_POINTER(theirs.st_ino)))
        return;
    g_auto(Descriptor) fd =
        theirs.st_ino == ours.st_ino
            ? open_diagnostics()
            : GPOINTER_TO_INT(g_thread_join(g_thread_new("sonde-sockets", open_diagnostics_inside,
                                                         GINT_TO_POINTER(namespace))));
    if (fd >= 0)
        list_connections(sockets, fd);
}

bool sockets_measure(Sockets *sockets, int32_t pid, const GArray *inodes, RoundTrips *trips)
{
    if (inodes->len)
        ask_namespace_of(sockets, pid);
    int64_t count = 0, sum_us = 0;
    *trips = (RoundTrips){0};
    for (guint i = 0; i < inodes->len; i++) {
        void *inode = GUINT_TO_POINTER(g_array_index(inodes, uint32_t, i));
        int64_t rtt_us = GPOINTER_TO_UINT(g_hash_table_lookup(sockets->rtts_us, inode));
        count += rtt_us > 0;
        sum_us += rtt_us;
        trips->max_us = MAX(trips->max_us, rtt_us);
    }
    trips->mean_us = count ? sum_us / count : 0;
    return count > 0;
}
