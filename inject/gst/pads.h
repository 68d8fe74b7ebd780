/* Gives each pad that hands over buffers a slot, in a table that hooks read without a lock. Its
 * link is told at its first use, when every ghost pad on the way has a target, and again after any
 * pad has been linked or unlinked, or another reader has come. */
#pragma once

#include <gst/gst.h>

#include "message.h"

#pragma GCC visibility push(hidden)

/* How many slots may be a pad's. */
#define SLOT_CHOICES 16
#define NEAR_CHOICES 3
#define NEAR_SLOTS 1024

typedef enum {
    PAD_IGNORED, /* part of a ghost pad, whose call only carries on another's */
    PAD_LINKED,
    PAD_UNLINKED, /* a probe may hold it until it is linked */
} PadRole;

typedef struct {
    GstPad *pad;
    uint32_t generation; /* current_generation() when its link was told */
    uint32_t role;       /* PadRole */
} Slot;

extern Slot pad_slots[PIPELINE_SLOTS];
extern uint32_t pads_generation;

/* It is odd, so never 0. */
static inline uint32_t current_generation(void)
{
    return shared_load(pads_generation) + 2 * reader_mark();
}

static inline uint32_t pad_hash(const GstPad *pad)
{
    return (uint32_t)((uintptr_t)pad * UINT64_C(0x9e3779b97f4a7c15) >> 32) % PIPELINE_SLOTS;
}

/* The first choices lie close together, so that most pipelines touch only a few pages. */
static inline Slot *slot_choice(uint32_t hash, uint32_t number)
{
    return &pad_slots[(hash + number) % (number < NEAR_CHOICES ? NEAR_SLOTS : PIPELINE_SLOTS)];
}

static inline uint32_t slot_number(const Slot *slot)
{
    return slot - pad_slots;
}

/* The first choice is nearly always the one. NULL if it has none. */
static inline Slot *slot_find(const GstPad *pad)
{
    for (uint32_t hash = pad_hash(pad), i = 0; i < SLOT_CHOICES; i++) {
        Slot *slot = slot_choice(hash, i);
        if (likely(shared_load(slot->pad) == pad))
            return slot;
    }
    return NULL;
}

Slot *slot_renew(GstPad *pad);

/* The pad's slot, with its link told; NULL if that cannot be. */
static inline Slot *slot_prepare(GstPad *pad)
{
    Slot *slot = slot_find(pad);
    bool is_current = slot && shared_acquire(slot->generation) == current_generation();
    return likely(is_current) ? slot : slot_renew(pad);
}

/* Tells of a caps or segment event, and ignores others. */
void slot_tell_event(const Slot *slot, GstEvent *event);

void pads_register_hooks(GstTracer *tracer);

#pragma GCC visibility pop
