/* Has a worker look for runtimes in binaries, once in each. It belongs to one thread. */
#pragma once

#include "capture/address_space.h"
#include "runtimes/service.h"

typedef struct Inspector Inspector;

/* `wanted` has a bit for each RuntimeId. */
Inspector *inspector_new(uint32_t wanted);
void inspector_free(Inspector *inspector);

/* NULL if the binary holds no runtime. The result is a g_rc_box, to be acquired if it is kept. */
Inspection *inspector_inspect(Inspector *inspector, const Binary *binary);

/* What to add to the binary's link-time addresses, given a mapping of its code. */
bool inspection_load_bias(const Inspection *inspection, const Mapping *mapping, uint64_t *bias);

/* As worker_rest(). */
void inspector_rest(Inspector *inspector);
