/* Merges the events of all sources and CPUs into time order, and handles them on a thread of its
 * own. So a sample meets the mappings of its moment, and slow work never holds up draining. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

typedef struct Sequencer Sequencer;

/* The first member of a source's own event struct, which is one g_malloc() block. */
typedef struct Event Event;
struct Event {
    int64_t time_ns;
    size_t size_bytes;
    void (*handle)(void *owner, const Event *event);
    void *owner;
};

Sequencer *sequencer_new(void);
void sequencer_start(Sequencer *sequencer);

/* Takes the event; any thread may post. Events of equal time keep their order, and one older than
 * the last release is handled at the next. */
void sequencer_post(Sequencer *sequencer, Event *event);

/* Posts a bare event for now, unless *last_ns, which this sets, is less than an interval ago. */
void sequencer_post_tick(Sequencer *sequencer, int64_t *last_ns, int64_t interval_ns,
                         void (*handle)(void *owner, const Event *event), void *owner);

size_t sequencer_backlog_bytes(const Sequencer *sequencer);

/* True while the backlog is at its limit. Sources then drop what they can do without, and count it.
 */
bool sequencer_is_full(const Sequencer *sequencer);

/* True from half that limit, for what should give way before more important events must. */
bool sequencer_is_crowded(const Sequencer *sequencer);

/* Says that all events up to this time have been posted. */
void sequencer_release(Sequencer *sequencer, int64_t time_ns);

/* Handles all that is left, and ends the thread. */
void sequencer_finish(Sequencer *sequencer);

void sequencer_free(Sequencer *sequencer);
