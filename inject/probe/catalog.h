/* Gives each distinct probe a number and describes it in the channel. Equal descriptions share a
 * number, so loading a library again costs nothing. It is lock-free and async-signal-safe. */
#pragma once

#include <sonde.h>

#include "transport/ring.h"
#include "wire/probe_channel.h"

#pragma GCC visibility push(hidden)

/* Set before any number is given out. */
extern ProbeChannel *catalog_channel;

static inline ProbeChannel *catalog_shared(void)
{
    return shared_load(catalog_channel);
}

/* A site's private state. The value is the deadline or period that the number stands for. */
enum {
    SITE_PROBE,
    SITE_VALUE
};

/* These give 0, and count a drop, once the catalog is full. */
uint32_t catalog_describe_site(sonde_site *site, int64_t value);
uint32_t catalog_describe_named(sonde_site *site, const char *text);
uint32_t catalog_describe_function(const char *path, uint64_t inode, uint64_t file_offset);

/* The number of a site that has been described, or 0. */
static inline uint32_t catalog_known_site(const sonde_site *site)
{
    return (uint32_t)shared_acquire(site->private_state[SITE_PROBE]);
}

/* True if the site's known number is the one for this deadline or period. */
static inline bool catalog_is_first_value(const sonde_site *site, uint32_t probe, int64_t value)
{
    return probe && site->private_state[SITE_VALUE] == (uint64_t)value;
}

static inline uint32_t catalog_site(sonde_site *site, int64_t value)
{
    uint32_t probe = catalog_known_site(site);
    if (likely(catalog_is_first_value(site, probe, value)))
        return probe;
    return catalog_describe_site(site, value);
}

static inline uint32_t catalog_control(uint32_t probe)
{
    return shared_load(catalog_shared()->controls[probe]);
}

/* Copies the descriptions for the child of a fork, whose sites keep their numbers. */
void catalog_inherit(Channel *child, const Channel *parent);

#pragma GCC visibility pop
