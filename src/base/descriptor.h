/* Closes file descriptors by scope: `g_auto(Descriptor) fd = open(...)`. */
#pragma once

#include <errno.h>
#include <glib.h>
#include <unistd.h>

typedef int Descriptor;

/* Closes *fd if it is open and sets it to -1. Keeps errno. */
static inline void descriptor_clear(Descriptor *fd)
{
    int saved_errno = errno;
    if (*fd >= 0)
        close(*fd);
    *fd = -1;
    errno = saved_errno;
}

/* Takes the descriptor out of its scope's hands. */
static inline int descriptor_steal(Descriptor *fd)
{
    int stolen = *fd;
    *fd = -1;
    return stolen;
}

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Descriptor, descriptor_clear)
