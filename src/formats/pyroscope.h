/* A digest's profiles as the bodies of Pyroscope's push requests, within its default limits. */
#pragma once

#include "model/digest.h"

#define PYROSCOPE_MAX_SAMPLES 16000

/* Of a request's profiles, uncompressed. One may have 4 MiB, but the rate limit's burst of 2 MiB
 * would refuse that for ever. */
#define PYROSCOPE_MAX_BYTES (1 << 20)

bool pyroscope_has_use_for(const Digest *digest);

/* A new array of GBytes, which is empty if it has no use for the digest. `id` goes into the
 * profiles' UUIDs. Equal digests give the same requests, as a retry needs. */
GPtrArray *pyroscope_requests(const Digest *digest, uint64_t id, GError **error);
