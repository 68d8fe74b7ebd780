/* An interpreter's own native frames, which say little once its script frames are there. */
#pragma once

#include "model/script.h"
#include "store/recording.h"

/* True for a native frame of a runtime of that language; with LANGUAGE_COUNT, of any. */
bool frame_is_interpreter(const RecordedFrame *frame, Language language);

/* For each stack with script frames, adds one without its interpreter's frames to the recording,
 * which nothing may be reading yet. Returns a new array, by stack id, of the ids that stand in for
 * them; or NULL if the recording has no script frames. */
uint32_t *recording_hide_interpreters(Recording *recording);
