/* The GStreamer plugin, with its one tracer: GST_TRACERS=sonde. */
#include <string.h>

#include "elements.h"
#include "hooks.h"
#include "options.h"
#include "pads.h"
#include "recorder.h"

#define PACKAGE "sonde" /* for GST_PLUGIN_DEFINE */

static char channel_name[sizeof PIPELINE_AGENT_CHANNEL_NAME] = PIPELINE_CHANNEL_NAME;

static void inherit(Channel *child, const Channel *parent)
{
    ((PipelineChannel *)child)->wants = ((const PipelineChannel *)parent)->wants;
}

const ChannelKind channel_kind = {
    .name = channel_name,
    .variable = PIPELINE_CHANNEL_VARIABLE,
    .size_bytes = sizeof(PipelineChannel),
    .inherit = inherit,
};

/* With an invitation, Sonde launched the program, and if its recorder is gone none is wanted. */
static bool meet_recorder(GError **error)
{
    tracer_options.is_for_agent &= !g_getenv(PIPELINE_CHANNEL_VARIABLE);
    if (tracer_options.is_for_agent)
        g_strlcpy(channel_name, PIPELINE_AGENT_CHANNEL_NAME, sizeof channel_name);
    channel_open();
    PipelineChannel *channel =
        shared_load(channel_header->magic) ? (PipelineChannel *)channel_map() : NULL;
    if (!channel) {
        g_set_error(error, G_FILE_ERROR, G_FILE_ERROR_NOMEM,
                    "cannot map memory to share with the recorder");
        return false;
    }
    shared_release(channel->wants, tracer_options.wants);
    if (tracer_options.is_for_agent)
        return true;
    return g_getenv(PIPELINE_CHANNEL_VARIABLE) ? tracer_is_on() : recorder_spawn(error);
}

/* Older versions of GStreamer cut the parameters at their first ')', which may be a pattern's. */
static char *whole_parameters(GObject *tracer)
{
    g_autofree char *given = NULL;
    g_object_get(tracer, "params", &given, NULL);
    const char *tracers = g_getenv("GST_TRACERS");
    g_auto(GStrv) items = g_strsplit(tracers && given ? tracers : "", ";", -1);
    for (char **item = items; *item; item++) {
        const char *list = g_str_has_prefix(*item, "sonde(") ? *item + strlen("sonde(") : NULL;
        if (list && g_str_has_prefix(list, given) && g_str_has_suffix(list, ")"))
            return g_strndup(list, strlen(list) - 1);
    }
    return g_steal_pointer(&given);
}

/* Named twice in GST_TRACERS, it still runs once, with the first parameters. */
static void start(GObject *tracer)
{
    static bool has_started;
    G_OBJECT_CLASS(g_type_class_peek(GST_TYPE_TRACER))->constructed(tracer);
    if (has_started)
        return;
    has_started = true;
    g_autofree char *parameters = whole_parameters(tracer);
    g_autoptr(GPtrArray) warnings = tracer_options_parse(parameters);
    g_autoptr(GError) error = NULL;
    if (!meet_recorder(&error)) {
        if (error)
            g_printerr("sonde: the pipeline is not recorded: %s.\n", error->message);
        return;
    }
    for (guint i = 0; i < warnings->len; i++) {
        if (tracer_options.is_for_agent)
            g_printerr("sonde: %s\n", (char *)warnings->pdata[i]);
        else
            message_send(&(Message){MESSAGE_WARNING, .texts = {warnings->pdata[i]}});
    }
    elements_register_hooks(GST_TRACER(tracer));
    pads_register_hooks(GST_TRACER(tracer));
    hooks_register(GST_TRACER(tracer));
}

static void set_up_class(void *class, G_GNUC_UNUSED void *data)
{
    G_OBJECT_CLASS(class)->constructed = start;
}

static gboolean set_up_plugin(GstPlugin *plugin)
{
    GType type =
        g_type_register_static_simple(GST_TYPE_TRACER, "SondeTracer", sizeof(GstTracerClass),
                                      set_up_class, sizeof(GstTracer), NULL, 0);
    return gst_tracer_register(plugin, "sonde", type);
}

/* GStreamer refuses a plugin that claims a later version than its own, and this uses none. 1.14
 * also refuses a licence that it does not know, as it does not know Apache 2.0. */
GST_PLUGIN_DEFINE(1, 14, sonde, "Records pipelines for the Sonde profiler", set_up_plugin,
                  SONDE_VERSION, GST_LICENSE_UNKNOWN, "Sonde", "Sonde")
