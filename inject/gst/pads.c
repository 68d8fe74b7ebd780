#include "pads.h"

#include "elements.h"

#define MAX_GHOSTS 256

Slot pad_slots[PIPELINE_SLOTS];
uint32_t pads_generation = 1;

static G_DEFINE_QUARK(sonde_slot, slot)

    static void release(void *data)
{
    Slot *slot = data;
    if (tracer_is_on() && slot->role == PAD_LINKED)
        message_send(&(Message){MESSAGE_LINK_END, .words = {slot_number(slot)}});
    shared_store(slot->generation, 0);
    shared_store(slot->role, PAD_IGNORED);
    shared_release(slot->pad, NULL);
}

/* The pad itself remembers its slot, which settles a race between two threads. */
static Slot *claim(GstPad *pad)
{
    Slot *slot = g_object_get_qdata(G_OBJECT(pad), slot_quark());
    for (uint32_t hash = pad_hash(pad), i = 0; !slot && i < SLOT_CHOICES; i++) {
        Slot *choice = slot_choice(hash, i);
        if (!__atomic_compare_exchange_n(&choice->pad, &(GstPad *){NULL}, pad, false,
                                         __ATOMIC_ACQ_REL, __ATOMIC_RELAXED))
            continue;
        if (!g_object_replace_qdata(G_OBJECT(pad), slot_quark(), NULL, choice, release, NULL))
            release(choice);
        slot = g_object_get_qdata(G_OBJECT(pad), slot_quark());
    }
    return slot;
}

/* A new reference to the pad beyond any ghost pads, or NULL. */
static GstPad *real_peer(GstPad *pad)
{
    GstPad *peer = gst_pad_get_peer(pad);
    for (int i = 0; peer && GST_IS_PROXY_PAD(peer) && i < MAX_GHOSTS; i++) {
        g_autoptr(GstPad) ghost = peer;
        g_autoptr(GstPad) inner = GST_PAD(gst_proxy_pad_get_internal(GST_PROXY_PAD(ghost)));
        peer = inner ? gst_pad_get_peer(inner) : NULL;
    }
    return peer;
}

static GstObject *owner_of(GstPad *pad)
{
    GstElement *element = gst_pad_get_parent_element(pad);
    return element ? GST_OBJECT(element) : gst_object_ref(pad);
}

/* Codec headers and keys are long, and no setting. */
static gboolean is_plain_field(G_GNUC_UNUSED GQuark name, GValue *value, G_GNUC_UNUSED void *data)
{
    return !GST_VALUE_HOLDS_BUFFER(value) && !GST_VALUE_HOLDS_ARRAY(value);
}

static void tell_caps(const Slot *slot, const GstCaps *caps)
{
    g_autoptr(GstCaps) copy = gst_caps_copy(caps);
    for (guint i = 0; i < gst_caps_get_size(copy); i++) {
        G_GNUC_BEGIN_IGNORE_DEPRECATIONS /* since 1.26, for a call that 1.14 lacks */
            gst_structure_filter_and_map_in_place(gst_caps_get_structure(copy, i), is_plain_field,
                                                  NULL);
        G_GNUC_END_IGNORE_DEPRECATIONS
    }
    g_autofree char *text = gst_caps_to_string(copy);
    message_send(&(Message){MESSAGE_CAPS, {slot_number(slot)}, {text}});
}

/* A rate of 0 says that there is no running time. */
static void tell_segment(const Slot *slot, const GstSegment *segment)
{
    uint64_t start =
        segment->rate > 0 ? segment->start + segment->offset : segment->stop - segment->offset;
    int64_t rate = segment->format == GST_FORMAT_TIME ? (int64_t)(segment->rate * 1e6) : 0;
    message_send(
        &(Message){MESSAGE_SEGMENT, .words = {slot_number(slot), start, segment->base, rate}});
}

void slot_tell_event(const Slot *slot, GstEvent *event)
{
    if (GST_EVENT_TYPE(event) == GST_EVENT_CAPS) {
        GstCaps *caps;
        gst_event_parse_caps(event, &caps);
        tell_caps(slot, caps);
    } else if (GST_EVENT_TYPE(event) == GST_EVENT_SEGMENT) {
        const GstSegment *segment;
        gst_event_parse_segment(event, &segment);
        tell_segment(slot, segment);
    }
}

static bool tell_link(const Slot *slot, GstPad *from, GstPad *to)
{
    g_autoptr(GstObject) sender = owner_of(from);
    g_autoptr(GstObject) receiver = owner_of(to);
    g_autofree char *from_name = gst_pad_get_name(from), *to_name = gst_pad_get_name(to);
    if (!element_introduce(sender) || !element_introduce(receiver) ||
        !message_send(&(Message){MESSAGE_LINK,
                                 {slot_number(slot), (uintptr_t)sender, (uintptr_t)receiver},
                                 {from_name ? from_name : "", to_name ? to_name : ""}}))
        return false;
    static const GstEventType kept[] = {GST_EVENT_CAPS, GST_EVENT_SEGMENT};
    for (size_t i = 0; i < G_N_ELEMENTS(kept); i++) {
        g_autoptr(GstEvent) event = gst_pad_get_sticky_event(from, kept[i], 0);
        if (event)
            slot_tell_event(slot, event);
    }
    return true;
}

Slot *slot_renew(GstPad *pad)
{
    uint32_t generation = current_generation();
    __atomic_thread_fence(__ATOMIC_ACQUIRE);
    Slot *slot = claim(pad);
    if (!slot) {
        ring_count_unplaced();
        return NULL;
    }
    g_autoptr(GstPad) peer = GST_IS_PROXY_PAD(pad) ? NULL : real_peer(pad);
    if (peer && !(GST_PAD_IS_SRC(pad) ? tell_link(slot, pad, peer) : tell_link(slot, peer, pad)))
        return NULL;
    if (!peer && slot->role == PAD_LINKED)
        message_send(&(Message){MESSAGE_LINK_END, .words = {slot_number(slot)}});
    shared_store(slot->role, peer                    ? PAD_LINKED
                             : GST_IS_PROXY_PAD(pad) ? PAD_IGNORED
                                                     : PAD_UNLINKED);
    shared_release(slot->generation, generation);
    return slot;
}

static void after_relinking(G_GNUC_UNUSED GObject *tracer, G_GNUC_UNUSED GstClockTime time,
                            G_GNUC_UNUSED GstPad *from, G_GNUC_UNUSED GstPad *to,
                            G_GNUC_UNUSED int result)
{
    __atomic_add_fetch(&pads_generation, 2, __ATOMIC_RELEASE); /* so it is never 0 */
}

void pads_register_hooks(GstTracer *tracer)
{
    gst_tracing_register_hook(tracer, "pad-link-post", G_CALLBACK(after_relinking));
    gst_tracing_register_hook(tracer, "pad-unlink-post", G_CALLBACK(after_relinking));
}
