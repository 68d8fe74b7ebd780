/* Starts the shim. Other libraries' constructors run before its own, so the first call does it. */
#pragma once

#include "transport/ring.h"
#include "wire/heap_channel.h"

#pragma GCC visibility push(hidden)

/* Starts it if it is time. False while that has yet to happen. */
bool library_start(void);

/* 0 if no recorder listens. */
static inline uint32_t library_interval_bytes(void)
{
    return shared_load(channel_header->invitation.settings[HEAP_SETTING_INTERVAL]);
}

#pragma GCC visibility pop
