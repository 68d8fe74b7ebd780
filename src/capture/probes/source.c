#include "capture/probes/source.h"

#include "capture/probes/process_reader.h"

typedef struct {
    ProbeContext context;
    ProbeOptions options;
} Probes;

static void start(void *data)
{
    ProbeContext *context = data;
    context->registry =
        registry_new(context->capture->sink, context->options, tick_clock_cost_ns(&context->clock));
}

static void *open_process(void *context, int32_t pid, Attachment *attachment)
{
    return process_reader_new(context, pid, attachment);
}

static void watch_process(void *reader, const uint32_t settings[CHANNEL_SETTINGS])
{
    process_reader_watch(reader, settings);
}

static ProcessNews read_process(void *reader)
{
    return process_reader_read(reader);
}

static void free_probes(void *data)
{
    Probes *probes = data;
    g_clear_pointer(&probes->context.registry, registry_free);
    g_free(probes);
}

Source *probe_source_new(Capture *capture, const ProbeOptions *options, GError **error)
{
    static const ChannelReading reading = {
        .name = PROBE_CHANNEL_NAME,
        .variable = PROBE_CHANNEL_VARIABLE,
        .size_bytes = sizeof(ProbeChannel),
        .subject = "probes",
        .start = start,
        .open = open_process,
        .watch = watch_process,
        .read = read_process,
        .close = (GDestroyNotify)process_reader_free,
        .free = free_probes,
    };
    Probes *probes = g_new(Probes, 1);
    *probes = (Probes){{.capture = capture, .options = &probes->options}, *options};
    const uint32_t settings[CHANNEL_SETTINGS] = {
        [SETTING_LEVELS] = options->level + 1, [SETTING_HOOKS] = options->patterns != NULL};
    return listener_new(capture, &reading, probes, &probes->context.clock, settings, error);
}

void probe_source_set_level(Source *source, uint32_t level)
{
    listener_set(source, SETTING_LEVELS, level + 1);
}

bool probe_source_has_seen_probes(Source *source)
{
    return listener_has_heard(source);
}
