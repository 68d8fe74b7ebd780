/* The kernel's smoothed round-trip times of TCP connections, as `ss -i` shows them. Each network
 * namespace is asked once, when first needed. Private to this folder. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

typedef struct Sockets Sockets;

Sockets *sockets_new(void);
void sockets_free(Sockets *sockets);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Sockets, sockets_free)

typedef struct {
    int64_t mean_us;
    int64_t max_us;
} RoundTrips;

/* Over a process's sockets, an array of uint32_t. False if none is an established connection. */
bool sockets_measure(Sockets *sockets, int32_t pid, const GArray *inodes, RoundTrips *trips);
