/* Names a recording's frames while it is written, in the background. Symbol names come first;
 * files, lines and inlined functions follow, and never hold those up. One thread drives it. */
#pragma once

#include "recorder/kernel_naming.h"
#include "store/writer.h"

typedef struct Naming Naming;

/* Borrows the writer, which gets the names. `warnings` gets what could not be named, and why. */
Naming *naming_new(StoreWriter *writer, Sink *warnings);
void naming_free(Naming *naming);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Naming, naming_free)

/* Takes `early`, which may be NULL. Call it before any frames are added. */
void naming_adopt(Naming *naming, EarlySymbols *early);

/* Takes an array of StoredFrame. Returns when their build ids and symbol names are with the
 * writer, or at `deadline_ns`, after which the work goes on in the background. */
void naming_add(Naming *naming, GArray *frames, int64_t deadline_ns);

/* Waits for all that is left, lines and inlined functions too. Returns false if that takes past
 * `deadline_ns`; it can then be called again, or the rest abandoned with naming_free(). */
bool naming_finish(Naming *naming, int64_t deadline_ns);
