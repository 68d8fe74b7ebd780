/* The target's end of a channel (wire/channel.h). Each injected library links its own copy of the
 * transport and so has one channel. All but channel_open() is async-signal-safe. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "wire/channel.h"

#pragma GCC visibility push(hidden)

/* What a library says of its channel. */
typedef struct {
    const char *name;     /* the memfd's */
    const char *variable; /* holds a launched program's invitation */
    size_t size_bytes;    /* a Channel, and the library's own data after it */
    /* In the child of a fork: carries over what the new channel needs of the old. */
    void (*inherit)(Channel *child, const Channel *parent);
    /* Frees a RingWriter's extension, when its thread ends. */
    void (*free_extension)(void *extension);
} ChannelKind;

extern const ChannelKind channel_kind; /* the library defines this */

/* Never NULL, and never moved after channel_open(). All zeros if no channel could be made. */
extern ChannelHeader *channel_header;

/* Call once, from a constructor. Hands the channel over if the environment has an invitation. */
void channel_open(void);

/* The whole channel, mapped on first use; NULL if that fails, which turns the settings off. */
Channel *channel_map(void);

/* The recorder's mark, or 0 if there is none; that turns the settings off. */
uint32_t channel_owner(void);

/* Private zeroed pages that cost nothing until touched, even under mlockall(). May be NULL. */
void *channel_allocate(size_t size_bytes);

#pragma GCC visibility pop
