/* Ids that no other machine will choose. */
#pragma once

#include <glib.h>
#include <stdint.h>
#include <sys/random.h>

static inline uint64_t random_id(void)
{
    uint64_t id;
    /* Early in a boot the kernel's pool may not be ready, and GLib's generator must do. */
    if (getrandom(&id, sizeof id, GRND_NONBLOCK) != sizeof id)
        id = (uint64_t)g_random_int() << 32 | g_random_int();
    return id;
}
