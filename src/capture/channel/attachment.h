/* The recorder's hold on a target's channel (wire/channel.h). One recorder has it at a time, and if
 * that is killed, the kernel takes its mark off the channel, which turns the target's probes off.
 */
#pragma once

#include <glib.h>
#include <linux/futex.h>
#include <stdbool.h>
#include <sys/types.h>

#include "wire/channel.h"

/* All that one thread has attached. That thread must outlive them, and use no robust mutex. */
typedef struct {
    struct robust_list_head head;
    uint32_t tid;
} Owner;

/* Call it on that thread. The Owner must not move. */
void owner_init(Owner *owner);

typedef struct {
    Channel *channel;
    size_t size_bytes;
    int fd;
    Owner *owner;
    bool was_invited; /* it has been recording for us from its start, so nothing in it is old */
} Attachment;

/* Borrows `fd`. Gives NULL with no error if the target has not set the channel up yet. */
Attachment *attachment_new(int fd, size_t size_bytes, Owner *owner, const Invitation *invitation,
                           GError **error);

/* Turns the target's library off, and gives back the memory of free blocks. */
void attachment_free(Attachment *attachment);

/* Call it often: a target that was just finding the last recorder dead may undo it. */
void attachment_set(Attachment *attachment, const uint32_t settings[CHANNEL_SETTINGS]);

/* True once the process has exited or run exec, after which the channel never changes. */
bool attachment_is_abandoned(const Attachment *attachment);
