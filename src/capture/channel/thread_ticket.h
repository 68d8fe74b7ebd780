/* Asks for the id, in the recording, of the thread that writes a ring. Only the sequencer's thread
 * can tell, once it has caught up with the ring's opening; until then records wait in the ring. */
#pragma once

#include "capture/source.h"
#include "wire/channel.h"

typedef struct ThreadTicket ThreadTicket;

/* `pid` is the channel's process as we see it; `earliest_ns` is when recording it began. */
ThreadTicket *thread_ticket_new(Capture *capture, int32_t pid, const ChannelHeader *header,
                                const Ring *ring, int64_t earliest_ns);

/* The same for any thread. It copies the key's names, which may be NULL. */
ThreadTicket *thread_ticket_for(Capture *capture, const TaskKey *key);

void thread_ticket_free(ThreadTicket *ticket);

/* 0 until it is known. */
uint32_t thread_ticket_id(const ThreadTicket *ticket);

/* The TID, as we see it, of the thread that writes a ring. */
int32_t ring_thread_id(int32_t pid, const ChannelHeader *header, const Ring *ring);
