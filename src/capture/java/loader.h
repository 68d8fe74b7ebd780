/* Gets the agent into the target's JVMs: through the environment of a launched command, and by
 * attaching to any other, from a thread of its own. */
#pragma once

#include "capture/source.h"

typedef struct JavaLoader JavaLoader;

JavaLoader *java_loader_new(Capture *capture, bool has_other_user, GError **error);

/* `listener` is told when there is a new channel to find. */
void java_loader_start(JavaLoader *loader, Source *listener);

/* Does not wait. */
void java_loader_stop(JavaLoader *loader);

/* Returns whether it had met any JVM. */
bool java_loader_free(JavaLoader *loader);
