#include "capture/gst/source.h"

#include "base/error.h"
#include "base/injected.h"
#include "capture/gst/reader.h"
#include "wire/pipeline_channel.h"

typedef struct {
    PipelineContext context;
    ChannelReading reading;
    bool has_samples;
    bool has_met_tracer;
    char *folder; /* the tracer's, if we launch the target */
} Pipelines;

static void start(void *data)
{
    Pipelines *self = data;
    self->context.rows.sink = self->context.capture->sink;
    self->context.loads = loads_new(self->context.capture, !self->has_samples);
}

static void *open_process(void *data, int32_t pid, Attachment *attachment)
{
    Pipelines *self = data;
    self->has_met_tracer = true;
    return pipeline_reader_new(&self->context, pid, attachment);
}

static void watch_process(void *reader, const uint32_t settings[CHANNEL_SETTINGS])
{
    pipeline_reader_watch(reader, settings);
}

static ProcessNews read_process(void *reader)
{
    return pipeline_reader_read(reader);
}

static void explain_silence(const Pipelines *self, Sink *sink)
{
    if (self->has_met_tracer) {
        sink->warning(sink, "no pipeline was seen: the tracer was loaded, but no buffer passed "
                            "between two elements. The pipeline failed to start, or got no data; "
                            "look at the program's own errors.");
    } else {
        sink_warn(sink,
                  "no pipeline was seen: no process loaded the tracer. Either none called "
                  "gst_init(), or it did not get GST_TRACERS and GST_PLUGIN_PATH (sudo and "
                  "containers drop them), or could not read %s, or its GStreamer is older than "
                  "1.14, is built without tracer hooks, or has GST_REGISTRY_UPDATE=no.",
                  self->folder ? self->folder : "the tracer's folder");
    }
}

static void free_pipelines(void *data)
{
    Pipelines *self = data;
    g_clear_pointer(&self->context.loads, loads_free);
    if (self->context.rows.sink && !self->context.rows.has_seen_buffer && !self->context.is_agent)
        explain_silence(self, self->context.rows.sink);
    g_free(self->folder);
    g_free(self);
}

/* Ours comes first, and what the user has set is kept. */
static void prepend_setting(Capture *capture, const char *name, const char *value, char separator)
{
    const char *before = g_getenv(name);
    g_ptr_array_add(capture->environment,
                    before && *before ? g_strdup_printf("%s=%s%c%s", name, value, separator, before)
                                      : g_strdup_printf("%s=%s", name, value));
}

static char *set_up_tracer(Capture *capture, const char *measures, GError **error)
{
    g_autofree char *library = injected_library_path(TRACER_LIBRARY, error);
    if (!library) {
        g_prefix_error(error, "--gst needs the tracer, which is built only where GStreamer's "
                              "headers are (libgstreamer1.0-dev): ");
        return NULL;
    }
    char *folder = g_path_get_dirname(library);
    g_autofree char *tracer = g_strdup_printf("sonde(%s)", measures);
    prepend_setting(capture, "GST_TRACERS", g_strdelimit(tracer, ";", ','), ';');
    prepend_setting(capture,
                    g_getenv("GST_PLUGIN_PATH_1_0") ? "GST_PLUGIN_PATH_1_0" : "GST_PLUGIN_PATH",
                    folder, ':');
    return folder;
}

Source *pipeline_source_new(Capture *capture, const PipelineOptions *options, bool has_samples,
                            GError **error)
{
    bool launches = !options->has_tracer && !options->is_agent;
    const ChannelReading reading = {
        .name = options->is_agent ? PIPELINE_AGENT_CHANNEL_NAME : PIPELINE_CHANNEL_NAME,
        .variable = PIPELINE_CHANNEL_VARIABLE,
        .size_bytes = sizeof(PipelineChannel),
        .subject = "pipelines",
        .is_slow = true,
        .is_by_invitation = launches,
        .start = start,
        .open = open_process,
        .watch = watch_process,
        .read = read_process,
        .close = (GDestroyNotify)pipeline_reader_free,
        .free = free_pipelines,
    };
    char *folder = launches ? set_up_tracer(capture, options->measures, error) : NULL;
    if (launches && !folder)
        return NULL;
    Pipelines *self = g_new0(Pipelines, 1);
    self->context.capture = capture;
    self->context.is_agent = options->is_agent;
    self->reading = reading;
    self->has_samples = has_samples;
    self->folder = folder;
    return listener_new(capture, &self->reading, self, &self->context.clock,
                        (const uint32_t[CHANNEL_SETTINGS]){[PIPELINE_SETTING_ON] = true}, error);
}
