#include "elf/worker_channel.h"

#include <errno.h>
#include <poll.h>
#include <sys/socket.h>

#include "base/clock.h"

enum {
    MAX_MESSAGE_BYTES = 64 << 20
};

typedef union {
    struct cmsghdr header;
    char bytes[CMSG_SPACE(WORKER_MAX_DESCRIPTORS * sizeof(int))];
} Control;

static bool wait_until_ready(int channel, short event, int64_t deadline_ns)
{
    int64_t left_ns = deadline_ns - clock_now_ns();
    if (left_ns <= 0) {
        errno = ETIMEDOUT;
        return false;
    }
    struct pollfd watch = {.fd = channel, .events = event};
    return poll(&watch, 1, (int)MIN(left_ns / NS_PER_MS + 1, INT32_MAX)) >= 0 || errno == EINTR;
}

/* Sends (POLLOUT) or receives (POLLIN) all of `part`. Control data goes with the first byte. */
static bool transfer(int channel, short event, struct iovec part, Control *control,
                     size_t control_size, int64_t deadline_ns)
{
    while (part.iov_len) {
        struct msghdr message = {.msg_iov = &part,
                                 .msg_iovlen = 1,
                                 .msg_control = control_size ? control : NULL,
                                 .msg_controllen = control_size};
        ssize_t moved = event == POLLOUT
                            ? sendmsg(channel, &message, MSG_DONTWAIT | MSG_NOSIGNAL)
                            : recvmsg(channel, &message, MSG_DONTWAIT | MSG_CMSG_CLOEXEC);
        if (moved > 0) {
            part = (struct iovec){(char *)part.iov_base + moved, part.iov_len - (size_t)moved};
            control_size = 0;
        } else if (moved == 0 || errno == ECONNRESET) {
            errno = EPIPE;
            return false;
        } else if (errno != EAGAIN || !wait_until_ready(channel, event, deadline_ns)) {
            return false;
        }
    }
    return true;
}

bool worker_channel_send(int channel, const WorkerRequest *message, int64_t deadline_ns)
{
    if (message->size > MAX_MESSAGE_BYTES || message->fd_count > WORKER_MAX_DESCRIPTORS) {
        errno = EMSGSIZE;
        return false;
    }
    Control control = {.bytes = {0}};
    size_t fd_bytes = message->fd_count * sizeof(int);
    if (fd_bytes) {
        control.header.cmsg_len = CMSG_LEN(fd_bytes);
        control.header.cmsg_level = SOL_SOCKET;
        control.header.cmsg_type = SCM_RIGHTS;
        memcpy(control.bytes + CMSG_LEN(0), message->fds, fd_bytes);
    }
    uint32_t size = (uint32_t)message->size;
    return transfer(channel, POLLOUT, (struct iovec){&size, sizeof size}, &control,
                    fd_bytes ? CMSG_SPACE(fd_bytes) : 0, deadline_ns) &&
           transfer(channel, POLLOUT, (struct iovec){(void *)message->data, size}, NULL, 0,
                    deadline_ns);
}

GBytes *worker_channel_receive(int channel, WorkerDescriptors *descriptors, int64_t deadline_ns)
{
    Control control = {.bytes = {0}};
    uint32_t size = 0;
    if (!transfer(channel, POLLIN, (struct iovec){&size, sizeof size}, &control,
                  descriptors ? sizeof control : 0, deadline_ns))
        return NULL;
    if (descriptors) {
        size_t fd_bytes = control.header.cmsg_len ? control.header.cmsg_len - CMSG_LEN(0) : 0;
        descriptors->count = fd_bytes / sizeof(int);
        memcpy(descriptors->fds, control.bytes + CMSG_LEN(0), fd_bytes);
    }
    if (size > MAX_MESSAGE_BYTES) {
        errno = EMSGSIZE;
        return NULL;
    }
    g_autofree void *data = g_malloc(size);
    if (!transfer(channel, POLLIN, (struct iovec){data, size}, NULL, 0, deadline_ns))
        return NULL;
    return g_bytes_new_take(g_steal_pointer(&data), size);
}
