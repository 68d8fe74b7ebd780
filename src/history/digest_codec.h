/* A digest as bytes: versioned, compressed and checksummed. It is one block of the store's format,
 * which docs/store.md describes. */
#pragma once

#include "model/digest.h"

/* Equal digests give equal bytes. Rows with a negative interval or sum are left out. */
GBytes *digest_encode(const Digest *digest);

/* The bytes may be a stranger's, and must be exactly one digest. The rows may come back in another
 * order, and stacks that no row has are gone. */
Digest *digest_decode(const void *data, size_t size_bytes, GError **error);
