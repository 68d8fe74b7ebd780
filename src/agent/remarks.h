/* What a recorder says beside its data: losses, warnings and properties. They become a digest's
 * notes, and the first two go to the log, without flooding it. Its user locks it. */
#pragma once

#include "model/digest.h"
#include "model/sink.h"

typedef struct Remarks Remarks;

Remarks *remarks_new(void);
void remarks_free(Remarks *remarks);

void remarks_add_loss(Remarks *remarks, const Loss *loss);
void remarks_add_warning(Remarks *remarks, const char *message);
void remarks_set_property(Remarks *remarks, const char *key, const char *value);

/* Moves what has come into the digest. Properties stay, for every digest. */
void remarks_report(Remarks *remarks, Digest *digest, const char *host);

/* Writes the new warnings and the losses of such a digest to the log, which may block. So this
 * alone needs no lock. */
void remarks_log(Remarks *remarks, const Digest *digest);
