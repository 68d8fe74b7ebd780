#include "elements.h"

#include <string.h>

#include "backlog.h"
#include "options.h"

static G_DEFINE_QUARK(sonde_told, told);
static G_DEFINE_QUARK(sonde_told_to, told_to); /* the last reader's mark */
static G_DEFINE_QUARK(sonde_watched, watched);

static bool has_source_template(GstElement *element)
{
    for (const GList *item =
             gst_element_class_get_pad_template_list(GST_ELEMENT_GET_CLASS(element));
         item; item = item->next) {
        if (GST_PAD_TEMPLATE_DIRECTION(item->data) == GST_PAD_SRC)
            return true;
    }
    return false;
}

/* DeepStream's nvstreammux and nvstreamdemux call their class "Generic", so names count too. */
static TracedKind kind_of(GstElement *element, const char *factory)
{
    static const char *const queues[] = {"queue", "queue2", "multiqueue", NULL};
    const char *class =
        gst_element_class_get_metadata(GST_ELEMENT_GET_CLASS(element), GST_ELEMENT_METADATA_KLASS);
    GType aggregator = g_type_from_name("GstAggregator");
    if (GST_IS_BIN(element))
        return TRACED_BIN;
    if (g_strv_contains(queues, factory))
        return TRACED_QUEUE;
    if (GST_OBJECT_FLAG_IS_SET(element, GST_ELEMENT_FLAG_SOURCE))
        return TRACED_SOURCE;
    if (GST_OBJECT_FLAG_IS_SET(element, GST_ELEMENT_FLAG_SINK) ||
        (!element->numsrcpads && !has_source_template(element)))
        return TRACED_SINK;
    if ((class && strstr(class, "Demux")) || g_str_has_suffix(factory, "demux"))
        return TRACED_DEMUXER;
    if ((class && strstr(class, "Muxer")) || g_str_has_suffix(factory, "mux") ||
        (aggregator && g_type_is_a(G_OBJECT_TYPE(element), aggregator)))
        return TRACED_AGGREGATOR;
    return TRACED_FILTER;
}

static void tell_end(void *address)
{
    if (tracer_is_on())
        message_send(&(Message){MESSAGE_ELEMENT_END, .words = {(uintptr_t)address}});
}

static bool tell(GstObject *object)
{
    g_autoptr(GstObject) bin = GST_IS_ELEMENT(object) ? gst_object_get_parent(object) : NULL;
    GstElementFactory *maker =
        GST_IS_ELEMENT(object) ? gst_element_get_factory(GST_ELEMENT(object)) : NULL;
    const char *factory = maker ? GST_OBJECT_NAME(maker) : G_OBJECT_TYPE_NAME(object);
    TracedKind kind = GST_IS_ELEMENT(object)   ? kind_of(GST_ELEMENT(object), factory)
                      : GST_PAD_IS_SRC(object) ? TRACED_SOURCE
                                               : TRACED_SINK;
    g_autofree char *name = gst_object_get_name(object);
    bool is_hidden = tracer_options.filter && kind != TRACED_BIN &&
                     !g_regex_match(tracer_options.filter, name ? name : "", 0, NULL);
    if ((bin && !element_introduce(bin)) ||
        !message_send(&(Message){MESSAGE_ELEMENT,
                                 {(uintptr_t)object, (uintptr_t)bin, kind, is_hidden},
                                 {name ? name : "", factory}}))
        return false;
    g_object_replace_qdata(G_OBJECT(object), told_quark(), NULL, object, tell_end, NULL);
    return true;
}

static bool is_known(GstObject *element)
{
    void *mark = g_object_get_qdata(G_OBJECT(element), told_to_quark());
    return mark && mark == GUINT_TO_POINTER(reader_mark());
}

bool element_introduce(GstObject *element)
{
    uint32_t mark = reader_mark();
    if (is_known(element))
        return true;
    if (!mark || !tell(element) || (tracer_options.is_for_agent && !backlog_repeat(element)))
        return false;
    g_object_set_qdata(G_OBJECT(element), told_to_quark(), GUINT_TO_POINTER(mark));
    return true;
}

bool elements_are_wanted(void)
{
    return tracer_is_on() || tracer_options.is_for_agent;
}

void element_report(GstObject *element, const Message *message)
{
    if (tracer_options.is_for_agent)
        backlog_keep(element, message);
    if (tracer_is_on())
        message_send(message);
}

/* Others hold objects, which say nothing as text, or are results rather than settings. */
static bool is_setting(const GParamSpec *property)
{
    GType type = property->value_type, base = G_TYPE_FUNDAMENTAL(type);
    return (property->flags & (G_PARAM_READWRITE | G_PARAM_DEPRECATED)) == G_PARAM_READWRITE &&
           property->owner_type != GST_TYPE_OBJECT &&
           ((base >= G_TYPE_CHAR && base <= G_TYPE_STRING) || type == GST_TYPE_CAPS ||
            type == GST_TYPE_STRUCTURE || type == GST_TYPE_FRACTION);
}

static char *value_text(const GValue *value)
{
    GType type = G_VALUE_TYPE(value);
    if (type == G_TYPE_STRING)
        return g_value_dup_string(value);
    /* Older versions serialise an enum by its description, such as "Not Leaky". */
    const GEnumValue *choice =
        G_TYPE_IS_ENUM(type) ? g_enum_get_value(g_type_class_peek(type), g_value_get_enum(value))
                             : NULL;
    if (choice)
        return g_strdup(choice->value_nick);
    if (type != GST_TYPE_CAPS && type != GST_TYPE_STRUCTURE)
        return gst_value_serialize(value);
    const void *boxed = g_value_get_boxed(value);
    return !boxed                  ? NULL
           : type == GST_TYPE_CAPS ? gst_caps_to_string(boxed)
                                   : gst_structure_to_string(boxed);
}

/* Defaults are told too: the recorder needs a queue's limits, and whether a sink waits. */
static void tell_property(GObject *element, GParamSpec *property, G_GNUC_UNUSED void *data)
{
    if (!elements_are_wanted() || !is_setting(property))
        return;
    g_auto(GValue) value = G_VALUE_INIT;
    g_value_init(&value, property->value_type);
    g_object_get_property(element, property->name, &value);
    g_autofree char *text = value_text(&value);
    element_report(GST_OBJECT(element),
                   &(Message){MESSAGE_PROPERTY,
                              {(uintptr_t)element, g_param_value_defaults(property, &value)},
                              {property->name, text ? text : ""}});
}

/* A getter may take any of its element's locks, so this is not done on a streaming thread's way. */
static void tell_properties(GObject *element)
{
    guint count;
    g_autofree GParamSpec **properties =
        g_object_class_list_properties(G_OBJECT_GET_CLASS(element), &count);
    for (guint i = 0; i < count; i++)
        tell_property(element, properties[i], NULL);
    if (g_object_replace_qdata(element, watched_quark(), NULL, element, NULL, NULL))
        g_signal_connect(element, "notify", G_CALLBACK(tell_property), NULL);
}

static void tell_base_time(GstElement *element)
{
    g_autoptr(GstClock) clock = gst_element_get_clock(element);
    if (!clock)
        return;
    GstClockTime running_time = gst_clock_get_time(clock) - gst_element_get_base_time(element);
    element_report(
        GST_OBJECT(element),
        &(Message){MESSAGE_BASE_TIME,
                   .words = {(uintptr_t)element, ticks_now(TICKS_MONOTONIC) - running_time}});
}

static bool can_report(GstElement *element)
{
    return element_introduce(GST_OBJECT(element)) || tracer_options.is_for_agent;
}

static void before_change(G_GNUC_UNUSED GObject *tracer, G_GNUC_UNUSED GstClockTime time,
                          GstElement *element, GstStateChange change)
{
    if (!elements_are_wanted())
        return;
    if (change == GST_STATE_CHANGE_READY_TO_PAUSED && can_report(element))
        tell_properties(G_OBJECT(element));
    if (change == GST_STATE_CHANGE_PAUSED_TO_PLAYING && !GST_IS_BIN(element))
        tell_base_time(element);
}

static void after_change(G_GNUC_UNUSED GObject *tracer, G_GNUC_UNUSED GstClockTime time,
                         GstElement *element, GstStateChange change, GstStateChangeReturn result)
{
    GstState from = GST_STATE_TRANSITION_CURRENT(change), to = GST_STATE_TRANSITION_NEXT(change);
    if (from != to && can_report(element))
        element_report(GST_OBJECT(element),
                       &(Message){MESSAGE_STATE, .words = {(uintptr_t)element, from, to, result}});
}

static void tell_again(const GValue *item, G_GNUC_UNUSED void *data)
{
    GstObject *element = g_value_get_object(item);
    if (!is_known(element) || !tell(element) || !GST_IS_BIN(element))
        return;
    GstIterator *children = gst_bin_iterate_elements(GST_BIN(element));
    gst_iterator_foreach(children, tell_again, NULL);
    gst_iterator_free(children);
}

/* An element may be started before it is put into a bin, as decodebin's multiqueue is. */
static void after_adding(G_GNUC_UNUSED GObject *tracer, G_GNUC_UNUSED GstClockTime time,
                         G_GNUC_UNUSED GstBin *bin, GstElement *element, gboolean is_added)
{
    if (!is_added || !tracer_is_on())
        return;
    g_auto(GValue) item = G_VALUE_INIT;
    g_value_set_object(g_value_init(&item, GST_TYPE_ELEMENT), element);
    tell_again(&item, NULL);
}

void elements_register_hooks(GstTracer *tracer)
{
    gst_tracing_register_hook(tracer, "bin-add-post", G_CALLBACK(after_adding));
    gst_tracing_register_hook(tracer, "element-change-state-pre", G_CALLBACK(before_change));
    gst_tracing_register_hook(tracer, "element-change-state-post", G_CALLBACK(after_change));
}
