#include "hooks.h"

#include "elements.h"
#include "options.h"
#include "pads.h"

#define HOOK(name, ...)                                                                            \
    static void name(G_GNUC_UNUSED GObject *tracer, G_GNUC_UNUSED GstClockTime time, GstPad *pad,  \
                     __VA_ARGS__)

#define CARGO_WORDS 3

typedef struct {
    uint64_t words[CARGO_WORDS];
} Cargo;

static inline Cargo cargo_of(const void *address, const GstBuffer *first, uint64_t size_bytes,
                             uint64_t count)
{
    return (Cargo){{(uintptr_t)address, GST_BUFFER_PTS(first),
                    size_bytes | MIN(count, UINT16_MAX) << CARGO_COUNT_SHIFT}};
}

static inline bool wants_details(void)
{
    return unlikely(tracer_options.wants & WANTS_BUFFER_DETAILS);
}

static void put_details(const Slot *slot, GstBuffer *buffer)
{
    const uint64_t words[] = {
        GST_BUFFER_PTS(buffer),
        GST_BUFFER_DTS(buffer),
        GST_BUFFER_DURATION(buffer),
        GST_BUFFER_OFFSET(buffer),
        GST_BUFFER_OFFSET_END(buffer),
        gst_buffer_get_size(buffer),
        GST_BUFFER_FLAGS(buffer) | (uint64_t)GST_MINI_OBJECT_REFCOUNT_VALUE(buffer) << 32,
    };
    record_put(RECORD_DETAILS, slot_number(slot), words, G_N_ELEMENTS(words));
}

/* The slot of a linked pad, whose call the caller then records; otherwise NULL. */
static inline const Slot *enter(GstPad *pad)
{
    const Slot *slot = likely(tracer_is_on()) ? slot_prepare(pad) : NULL;
    PadRole role = slot ? shared_load(slot->role) : PAD_IGNORED;
    if (unlikely(role == PAD_UNLINKED))
        record_put_slowly(RECORD_HOLD, slot_number(slot), NULL, 0);
    return role == PAD_LINKED ? slot : NULL;
}

static inline const Slot *leave(GstPad *pad)
{
    const Slot *slot = likely(tracer_is_on()) ? slot_find(pad) : NULL;
    PadRole role = slot ? shared_load(slot->role) : PAD_IGNORED;
    if (unlikely(role == PAD_UNLINKED))
        record_put_slowly(RECORD_RELEASE, slot_number(slot), NULL, 0);
    return role == PAD_LINKED ? slot : NULL;
}

HOOK(before_push, GstBuffer *buffer)
{
    const Slot *slot = enter(pad);
    if (!slot)
        return;
    if (wants_details())
        put_details(slot, buffer);
    Cargo cargo = cargo_of(buffer, buffer, gst_buffer_get_size(buffer), 1);
    record_put(RECORD_PUSH, slot_number(slot), cargo.words, CARGO_WORDS);
}

HOOK(before_list, GstBufferList *list)
{
    const Slot *slot = enter(pad);
    guint count = slot ? gst_buffer_list_length(list) : 0;
    for (guint i = 0; wants_details() && i < count; i++)
        put_details(slot, gst_buffer_list_get(list, i));
    if (count) {
        Cargo cargo = cargo_of(list, gst_buffer_list_get(list, 0),
                               gst_buffer_list_calculate_size(list), count);
        record_put(RECORD_PUSH, slot_number(slot), cargo.words, CARGO_WORDS);
    }
}

HOOK(after_push, G_GNUC_UNUSED GstFlowReturn result)
{
    const Slot *slot = leave(pad);
    if (slot)
        record_put(RECORD_RETURN, slot_number(slot), NULL, 0);
}

HOOK(before_pull, G_GNUC_UNUSED guint64 offset, G_GNUC_UNUSED guint size)
{
    const Slot *slot = enter(pad);
    if (slot)
        record_put(RECORD_PULL, slot_number(slot), NULL, 0);
}

HOOK(after_pull, GstBuffer *buffer, GstFlowReturn result)
{
    const Slot *slot = leave(pad);
    if (slot && result == GST_FLOW_OK && buffer) {
        Cargo cargo = cargo_of(buffer, buffer, gst_buffer_get_size(buffer), 1);
        record_put(RECORD_RETURN, slot_number(slot), cargo.words, CARGO_WORDS);
        if (wants_details())
            put_details(slot, buffer);
    } else if (slot) {
        record_put(RECORD_RETURN, slot_number(slot), NULL, 0);
    }
}

/* What follows an event downstream, such as an encoder's start or its draining, is not the sender's
 * work. So events are calls too. */
HOOK(before_event, GstEvent *event)
{
    GstEventType type = GST_EVENT_TYPE(event);
    if (type == GST_EVENT_LATENCY && GST_PAD_IS_SINK(pad) && GST_OBJECT_PARENT(pad) &&
        elements_are_wanted()) {
        GstClockTime latency;
        gst_event_parse_latency(event, &latency);
        element_report(
            GST_OBJECT_PARENT(pad),
            &(Message){MESSAGE_LATENCY, .words = {(uintptr_t)GST_OBJECT_PARENT(pad), latency}});
    }
    const Slot *slot = GST_PAD_IS_SRC(pad) ? enter(pad) : NULL;
    if (!slot)
        return;
    slot_tell_event(slot, event);
    uint64_t kind = type == GST_EVENT_FLUSH_STOP ? PAD_EVENT_FLUSHED
                    : type == GST_EVENT_EOS      ? PAD_EVENT_END_OF_STREAM
                                                 : PAD_EVENT_OTHER;
    record_put(RECORD_EVENT, slot_number(slot), &kind, 1);
}

HOOK(after_event, G_GNUC_UNUSED gboolean result)
{
    if (GST_PAD_IS_SRC(pad))
        after_push(NULL, 0, pad, GST_FLOW_OK);
}

/* A serialized query waits for every queue on its way to empty. Its subject is no slot's. */
static void mark_query(unsigned type, GstPad *pad, GstQuery *query)
{
    if (GST_QUERY_IS_SERIALIZED(query) && tracer_is_on())
        record_put_slowly(type, PIPELINE_SLOTS + pad_hash(pad), NULL, 0);
}

HOOK(before_query, GstQuery *query)
{
    mark_query(RECORD_HOLD, pad, query);
}

HOOK(after_query, GstQuery *query, G_GNUC_UNUSED gboolean result)
{
    mark_query(RECORD_RELEASE, pad, query);
}

void hooks_register(GstTracer *tracer)
{
    static const struct {
        const char *name;
        GCallback call;
    } hooks[] = {
        {"pad-push-pre", G_CALLBACK(before_push)},
        {"pad-push-post", G_CALLBACK(after_push)},
        {"pad-push-list-pre", G_CALLBACK(before_list)},
        {"pad-push-list-post", G_CALLBACK(after_push)},
        {"pad-pull-range-pre", G_CALLBACK(before_pull)},
        {"pad-pull-range-post", G_CALLBACK(after_pull)},
        {"pad-push-event-pre", G_CALLBACK(before_event)},
        {"pad-push-event-post", G_CALLBACK(after_event)},
        {"pad-query-pre", G_CALLBACK(before_query)},
        {"pad-query-post", G_CALLBACK(after_query)},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(hooks); i++)
        gst_tracing_register_hook(tracer, hooks[i].name, hooks[i].call);
}
