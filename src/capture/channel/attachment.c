#include "capture/channel/attachment.h"

#include <fcntl.h>
#include <linux/magic.h>
#include <stdio.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/vfs.h>

#include "base/descriptor.h"
#include "base/error.h"

/* The kernel finds each robust futex at one fixed distance from its list node. So a channel is
 * mapped right after a private page that holds its node, out of the target's reach. */
static size_t node_distance(void)
{
    return getpagesize();
}

static struct robust_list *node_of(const Attachment *attachment)
{
    return (struct robust_list *)((char *)attachment->channel - node_distance());
}

void owner_init(Owner *owner)
{
    *owner = (Owner){
        .head = {.list = {&owner->head.list},
                 .futex_offset = node_distance() + offsetof(Channel, header.invitation.owner)},
        .tid = syscall(SYS_gettid)};
    syscall(SYS_set_robust_list, &owner->head, sizeof owner->head);
}

/* Anything else could shrink under us or fail to page in, and kill us with SIGBUS. */
static bool is_sealed_memory(int fd, size_t size_bytes)
{
    struct stat status;
    struct statfs file_system;
    int seals = fcntl(fd, F_GET_SEALS);
    return seals >= 0 && (seals & F_SEAL_SHRINK) && fstat(fd, &status) == 0 &&
           status.st_size == (off_t)size_bytes && fstatfs(fd, &file_system) == 0 &&
           file_system.f_type == TMPFS_MAGIC;
}

static void unmap(Channel *channel, size_t size_bytes)
{
    munmap((char *)channel - node_distance(), node_distance() + size_bytes);
}

static Channel *map(int fd, size_t size_bytes)
{
    char *node = mmap(NULL, node_distance() + size_bytes, PROT_READ | PROT_WRITE,
                      MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (node == MAP_FAILED)
        return NULL;
    Channel *channel = (Channel *)(node + node_distance());
    if (mmap(channel, size_bytes, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_FIXED, fd, 0) ==
        MAP_FAILED) {
        unmap(channel, size_bytes);
        return NULL;
    }
    madvise(channel, size_bytes, MADV_DONTFORK);
    return channel;
}

static bool claim(Attachment *attachment, const Invitation *invitation, GError **error)
{
    ChannelHeader *header = &attachment->channel->header;
    uint64_t magic = shared_acquire(header->magic);
    if (!magic)
        return false;
    if (magic != CHANNEL_MAGIC)
        return fail(error, ERROR_UNSUPPORTED, "its library is from another version of Sonde");
    Invitation *theirs = &header->invitation;
    uint32_t owner = shared_load(theirs->owner);
    attachment->was_invited =
        owner == invitation->owner && shared_load(theirs->address) == invitation->address;
    if (attachment->was_invited)
        return true;
    if (!(owner & CHANNEL_OWNER_MASK)) {
        shared_store(theirs->tick_source, invitation->tick_source);
        if (__atomic_compare_exchange_n(&theirs->owner, &owner, invitation->owner, false,
                                        __ATOMIC_ACQ_REL, __ATOMIC_RELAXED)) {
            shared_store(theirs->address, invitation->address);
            shared_store(theirs->token, invitation->token);
            return true;
        }
    }
    return fail(error, ERROR_INPUT, "another sonde is recording it. End that one first");
}

Attachment *attachment_new(int fd, size_t size_bytes, Owner *owner, const Invitation *invitation,
                           GError **error)
{
    if (!is_sealed_memory(fd, size_bytes)) {
        error_set(error, ERROR_UNSUPPORTED, "its library is from another version of Sonde");
        return NULL;
    }
    /* A description of our own: the target's would keep its lock for as long as we kept it. */
    char link[32];
    snprintf(link, sizeof link, "/proc/self/fd/%d", fd);
    g_auto(Descriptor) own_fd = open(link, O_RDWR | O_NONBLOCK | O_CLOEXEC);
    Channel *channel = own_fd < 0 ? NULL : map(own_fd, size_bytes);
    if (!channel) {
        error_set_errno(error, "cannot map its memory");
        return NULL;
    }
    g_autofree Attachment *attachment = g_new(Attachment, 1);
    *attachment = (Attachment){.channel = channel, .size_bytes = size_bytes, .owner = owner};
    if (!claim(attachment, invitation, error)) {
        unmap(channel, size_bytes);
        return NULL;
    }
    attachment->fd = descriptor_steal(&own_fd);
    node_of(attachment)->next = owner->head.list.next;
    shared_release(owner->head.list.next, node_of(attachment));
    return g_steal_pointer(&attachment);
}

static void discard_free_blocks(Attachment *attachment)
{
    const size_t run_bytes = 64 * sizeof(Block);
    for (size_t i = 0; i < CHANNEL_BLOCKS / 64; i++) {
        if (!shared_load(attachment->channel->blocks_taken[i]))
            fallocate(attachment->fd, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE,
                      offsetof(Channel, blocks) + i * run_bytes, run_bytes);
    }
}

void attachment_free(Attachment *attachment)
{
    if (!attachment_is_abandoned(attachment)) {
        attachment_set(attachment, (const uint32_t[CHANNEL_SETTINGS]){0});
        discard_free_blocks(attachment);
        shared_release(attachment->channel->header.invitation.owner, 0);
    }
    struct robust_list *before = &attachment->owner->head.list;
    while (before->next != node_of(attachment))
        before = before->next;
    shared_release(before->next, node_of(attachment)->next);
    unmap(attachment->channel, attachment->size_bytes);
    close(attachment->fd);
    g_free(attachment);
}

void attachment_set(Attachment *attachment, const uint32_t settings[CHANNEL_SETTINGS])
{
    /* Every probe reads this cache line, so it is written only to change it. */
    ChannelHeader *header = &attachment->channel->header;
    for (size_t i = 0; i < CHANNEL_SETTINGS; i++) {
        uint32_t wanted = shared_load(header->map_errno) ? 0 : settings[i];
        if (shared_load(header->invitation.settings[i]) != wanted)
            shared_release(header->invitation.settings[i], wanted);
    }
}

bool attachment_is_abandoned(const Attachment *attachment)
{
    return flock(attachment->fd, LOCK_EX | LOCK_NB) == 0;
}
