/* What `sonde record` says on standard error: how it records, its warnings, a live line on a
 * terminal, and a summary. */
#pragma once

#include "recorder/recorder.h"

typedef struct RecordStatus RecordStatus;

/* Borrows the recorder. With `shares_terminal`, a command prints there too. */
RecordStatus *record_status_new(Recorder *recorder, bool shares_terminal);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(RecordStatus, g_free)

void record_status_introduce(RecordStatus *status, const Target *target, bool explains_backend,
                             bool runs_until_interrupted);
void record_status_update(RecordStatus *status);
void record_status_naming(RecordStatus *status);

/* Removes the live line, and prints the warnings that are left. */
void record_status_clear(RecordStatus *status);

void record_status_summarise(const RecordStatus *status, const char *path);
