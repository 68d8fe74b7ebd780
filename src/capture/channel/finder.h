/* Finds targets' channels: those handed over through a socket, by launched programs and by the
 * children of attached ones, and those of programs already running, under /proc/PID/fd. */
#pragma once

#include "capture/lookout.h"
#include "wire/channel.h"

typedef struct Finder Finder;

/* Borrows `fd`, which may be anything, and may have been offered before. */
typedef void (*ChannelVisitor)(void *data, int32_t pid, int fd);

/* `name` is the memfd's. It takes the lookout, and sets the invitation's address and token. */
Finder *finder_new(const char *name, Lookout *lookout, Invitation *invitation, GError **error);
void finder_free(Finder *finder);

/* "VARIABLE=VALUE", a new string, for a launched program's environment. */
char *finder_environment(const char *variable, const Invitation *invitation);

/* Becomes readable when someone connects. */
int finder_descriptor(const Finder *finder);

/* Visits what has been handed over. True if more is about to come. */
bool finder_accept(Finder *finder, ChannelVisitor visit, void *data);

/* Visits the channels that the target's processes hold, if it is time to look again. */
void finder_search(Finder *finder, ChannelVisitor visit, void *data);

/* Makes it time. */
void finder_hurry(Finder *finder);
