/* Reads one JVM's agent. A sample waits here for the names of its methods, and then goes to the
 * sequencer. */
#pragma once

#include "capture/channel/listener.h"
#include "capture/java/samples.h"

typedef struct JavaReader JavaReader;

/* Takes the attachment, and borrows the rest. */
JavaReader *java_reader_new(JavaSamples *samples, TickClock *clock, int32_t pid,
                            Attachment *attachment);
void java_reader_free(JavaReader *reader);

/* As in ChannelReading. */
void java_reader_watch(JavaReader *reader, const uint32_t settings[CHANNEL_SETTINGS]);
ProcessNews java_reader_read(JavaReader *reader);

/* For the end of the recording, while the sequencer still runs. It gives the agent until the
 * deadline to name the last methods; later reads do nothing. */
void java_reader_finish(JavaReader *reader, int64_t deadline_ns);
