#include "transport/channel.h"

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

#include "transport/ring.h"

static ChannelHeader no_channel;
ChannelHeader *channel_header = &no_channel;

static Channel *whole;
static int memfd = -1;
static struct stat memfd_status;

static bool create_memfd(void)
{
    /* Growing a file past this limit would kill the program with SIGXFSZ. */
    struct rlimit file_size;
    memfd = -1;
    if (getrlimit(RLIMIT_FSIZE, &file_size) != 0 || file_size.rlim_cur < channel_kind.size_bytes)
        return false;
    int fd = memfd_create(channel_kind.name, MFD_CLOEXEC | MFD_ALLOW_SEALING);
    if (fd < 0)
        return false;
    if (ftruncate(fd, channel_kind.size_bytes) == 0 && flock(fd, LOCK_SH) == 0 &&
        fcntl(fd, F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_SEAL) == 0 &&
        fstat(fd, &memfd_status) == 0)
        memfd = fcntl(fd, F_DUPFD_CLOEXEC, CHANNEL_LOWEST_DESCRIPTOR);
    close(fd);
    return memfd >= 0;
}

/* The program may have closed ours and opened something else under its number. */
static void close_memfd(void)
{
    struct stat status;
    if (fstat(memfd, &status) == 0 && status.st_ino == memfd_status.st_ino &&
        status.st_dev == memfd_status.st_dev)
        close(memfd);
}

/* Anyone can bind a dead recorder's address, and the channel is not for other users. */
static bool is_trusted_peer(int connection)
{
    struct ucred peer;
    socklen_t size = sizeof peer;
    return getsockopt(connection, SOL_SOCKET, SO_PEERCRED, &peer, &size) == 0 &&
           (peer.uid == 0 || peer.uid == geteuid());
}

static bool send_memfd(int connection, uint64_t token)
{
    union {
        struct cmsghdr header;
        char bytes[CMSG_SPACE(sizeof(int))];
    } control = {.bytes = {0}};
    control.header.cmsg_len = CMSG_LEN(sizeof(int));
    control.header.cmsg_level = SOL_SOCKET;
    control.header.cmsg_type = SCM_RIGHTS;
    memcpy(CMSG_DATA(&control.header), &memfd, sizeof memfd);
    struct iovec data = {&token, sizeof token};
    struct msghdr message = {.msg_iov = &data,
                             .msg_iovlen = 1,
                             .msg_control = &control,
                             .msg_controllen = sizeof control};
    return sendmsg(connection, &message, MSG_NOSIGNAL) > 0;
}

/* Never waits: the memfd stays queued in the kernel, even past our exit, until it is accepted. */
static bool hand_over(const Invitation *invitation)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    channel_address(invitation->address, address.sun_path + 1);
    socklen_t size = offsetof(struct sockaddr_un, sun_path) + 1 + CHANNEL_ADDRESS_SIZE;
    int connection = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (connection < 0)
        return false;
    bool is_sent = connect(connection, (struct sockaddr *)&address, size) == 0 &&
                   is_trusted_peer(connection) && send_memfd(connection, invitation->token);
    close(connection);
    return is_sent;
}

static void turn_off(void)
{
    for (size_t i = 0; i < CHANNEL_SETTINGS; i++)
        shared_store(channel_header->invitation.settings[i], 0);
}

/* Recording starts at once, so that nothing is missed while the recorder gets round to us. */
static void announce(const Invitation *invitation)
{
    channel_header->pid = getpid();
    prctl(PR_GET_NAME, channel_header->process_name);
    channel_header->invitation = *invitation;
    shared_release(channel_header->magic, CHANNEL_MAGIC);
    if ((invitation->owner & CHANNEL_OWNER_MASK) && hand_over(invitation))
        return;
    shared_store(channel_header->invitation.owner, 0);
    turn_off();
}

static Invitation read_invitation(void)
{
    Invitation invitation = {0};
    const char *text = secure_getenv(channel_kind.variable);
    if (!text || strlen(text) != 2 * sizeof invitation)
        return invitation;
    for (size_t i = 0; i < sizeof invitation; i++) {
        char digits[] = {text[2 * i], text[2 * i + 1], 0};
        ((uint8_t *)&invitation)[i] = strtoul(digits, NULL, 16);
    }
    return invitation;
}

/* Extends a copy of the header's mapping, since the program may have closed the descriptor. A
 * locked mapping would stay locked, and so be made resident in full. */
static Channel *map_whole(void)
{
    munlock(channel_header, sizeof *channel_header);
    Channel *mapped = mremap(channel_header, 0, channel_kind.size_bytes, MREMAP_MAYMOVE);
    if (mapped == MAP_FAILED) {
        shared_store(channel_header->map_errno, errno);
        return NULL;
    }
    madvise(mapped, channel_kind.size_bytes, MADV_DONTDUMP);
    return mapped;
}

/* The child's channel takes the addresses of the parent's, so no pointer into it goes bad. */
static bool replace_mappings(void)
{
    if (!create_memfd() || mmap(channel_header, sizeof *channel_header, PROT_READ | PROT_WRITE,
                                MAP_SHARED | MAP_FIXED, memfd, 0) == MAP_FAILED)
        return false;
    if (!whole)
        return true;
    Channel *fresh = map_whole();
    if (!fresh)
        return false;
    channel_kind.inherit(fresh, whole);
    size_t size = channel_kind.size_bytes;
    return mremap(fresh, size, size, MREMAP_MAYMOVE | MREMAP_FIXED, whole) != MAP_FAILED;
}

static void replace_with_private_memory(void *address, size_t size_bytes)
{
    (void)!mmap(address, size_bytes, PROT_READ | PROT_WRITE,
                MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_FIXED, -1, 0);
}

static void renew_in_child(void)
{
    int saved_errno = errno;
    Invitation invitation = channel_header->invitation;
    ring_forget_thread();
    close_memfd();
    if (replace_mappings()) {
        announce(&invitation);
    } else {
        replace_with_private_memory(channel_header, sizeof *channel_header);
        if (whole)
            replace_with_private_memory(whole, channel_kind.size_bytes);
    }
    errno = saved_errno;
}

void channel_open(void)
{
    int saved_errno = errno;
    void *header = MAP_FAILED;
    if (ring_set_up() && create_memfd())
        header = mmap(NULL, sizeof(ChannelHeader), PROT_READ | PROT_WRITE, MAP_SHARED, memfd, 0);
    if (header != MAP_FAILED && pthread_atfork(NULL, NULL, renew_in_child) == 0) {
        channel_header = header;
        Invitation invitation = read_invitation();
        announce(&invitation);
    }
    errno = saved_errno;
}

Channel *channel_map(void)
{
    Channel *known = shared_acquire(whole);
    if (known)
        return known;
    int saved_errno = errno;
    Channel *mapped = map_whole();
    if (!mapped) {
        turn_off();
    } else if (!__atomic_compare_exchange_n(&whole, &known, mapped, false, __ATOMIC_ACQ_REL,
                                            __ATOMIC_ACQUIRE)) {
        munmap(mapped, channel_kind.size_bytes);
        mapped = known;
    }
    errno = saved_errno;
    return mapped;
}

uint32_t channel_owner(void)
{
    uint32_t owner = shared_acquire(channel_header->invitation.owner);
    if (owner & CHANNEL_OWNER_MASK)
        return owner;
    turn_off();
    return 0;
}

void *channel_allocate(size_t size_bytes)
{
    int saved_errno = errno;
    void *pages =
        mmap(NULL, size_bytes, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (pages == MAP_FAILED) {
        pages = NULL;
    } else {
        munlock(pages, size_bytes);
        madvise(pages, size_bytes, MADV_NOHUGEPAGE);
        if (mprotect(pages, size_bytes, PROT_READ | PROT_WRITE) != 0) {
            munmap(pages, size_bytes);
            pages = NULL;
        }
    }
    errno = saved_errno;
    return pages;
}
