#include "capture/java/source.h"

#include "base/clock.h"
#include "capture/java/loader.h"
#include "capture/java/reader.h"

#define LAST_NAMES_PATIENCE_NS (250 * NS_PER_MS)

typedef struct {
    Source source;
    Source *listener;
    JavaLoader *loader;
    JavaSamples samples;
    TickClock clock;
    GHashTable *readers; /* a set; the listener's until it stops */
} JavaSource;

/* What the listener holds of each process. */
typedef struct {
    JavaSource *source;
    JavaReader *reader;
} Entry;

static void *open_process(void *data, int32_t pid, Attachment *attachment)
{
    JavaSource *self = data;
    Entry *entry = g_new(Entry, 1);
    *entry = (Entry){self, java_reader_new(&self->samples, &self->clock, pid, attachment)};
    g_hash_table_add(self->readers, entry->reader);
    return entry;
}

static void watch_process(void *entry, const uint32_t settings[CHANNEL_SETTINGS])
{
    java_reader_watch(((Entry *)entry)->reader, settings);
}

static ProcessNews read_process(void *entry)
{
    return java_reader_read(((Entry *)entry)->reader);
}

static void close_process(void *data)
{
    Entry *entry = data;
    g_hash_table_remove(entry->source->readers, entry->reader);
    java_reader_free(entry->reader);
    g_free(entry);
}

static void free_readers(void *self)
{
    g_hash_table_unref(((JavaSource *)self)->readers);
}

static bool start(Source *source, GError **error)
{
    JavaSource *self = (JavaSource *)source;
    java_loader_start(self->loader, self->listener);
    return self->listener->start(self->listener, error);
}

static void drain(Source *source)
{
    JavaSource *self = (JavaSource *)source;
    JavaSamples *samples = &self->samples;
    self->listener->drain(self->listener);
    if (sampling_period_follow(&samples->pace, samples->capture)) {
        listener_set(self->listener, JAVA_SETTING_PERIOD_NS,
                     java_samples_period_ns(samples, samples->pace.set_ns));
    }
}

static void stop(Source *source)
{
    JavaSource *self = (JavaSource *)source;
    java_loader_stop(self->loader);
    self->listener->stop(self->listener);
    int64_t deadline_ns = clock_now_ns() + LAST_NAMES_PATIENCE_NS;
    GHashTableIter iterator;
    g_hash_table_iter_init(&iterator, self->readers);
    for (void *reader; g_hash_table_iter_next(&iterator, &reader, NULL);)
        java_reader_finish(reader, deadline_ns);
}

static void free_source(Source *source)
{
    JavaSource *self = (JavaSource *)source;
    Sink *sink = self->samples.capture->sink;
    bool has_met_jvm = java_loader_free(self->loader) || java_source_has_seen_agent(source);
    self->listener->free(self->listener);
    if (sink && has_met_jvm)
        java_samples_report(&self->samples);
    else if (sink && !self->samples.capture->target->roster)
        sink->warning(sink, "--java found no JVM among the recorded processes.");
    g_free(self);
}

Source *java_source_new(Capture *capture, const JavaOptions *options, int frequency_hz,
                        bool kernel_samples, GError **error)
{
    static const ChannelReading reading = {
        .name = JAVA_CHANNEL_NAME,
        .variable = JAVA_CHANNEL_VARIABLE,
        .size_bytes = sizeof(JavaChannel),
        .subject = "Java stacks",
        .feature = FEATURE_JAVA,
        .open = open_process,
        .watch = watch_process,
        .read = read_process,
        .close = close_process,
        .free = free_readers,
    };
    JavaLoader *loader = java_loader_new(capture, options->has_other_user, error);
    if (!loader)
        return NULL;
    int64_t period_ns =
        NS_PER_S / (options->frequency_hz ?: (uint32_t)MIN(frequency_hz, JAVA_MAX_FREQUENCY_HZ));
    int64_t pace_ns = NS_PER_S / frequency_hz;
    g_autofree JavaSource *self = g_new(JavaSource, 1);
    *self = (JavaSource){
        .source = {start, drain, stop, free_source},
        .loader = loader,
        .samples = {capture, *options, period_ns, .kernel_period_ns = kernel_samples ? pace_ns : 0,
                    .pace = {pace_ns, pace_ns}, .first_pace_ns = pace_ns},
        .readers = g_hash_table_new(NULL, NULL),
    };
    const uint32_t settings[CHANNEL_SETTINGS] = {
        [JAVA_SETTING_PERIOD_NS] = period_ns,
        [JAVA_SETTING_DEPTH] = options->max_depth,
        [JAVA_SETTING_RING_SIZE] = options->ring_size,
        [JAVA_SETTING_CACHE_SIZE] = options->cache_size,
    };
    self->listener = listener_new(capture, &reading, self, &self->clock, settings, error);
    if (self->listener)
        return &g_steal_pointer(&self)->source;
    java_loader_free(loader);
    return NULL;
}

bool java_source_has_seen_agent(Source *source)
{
    return listener_has_heard(((JavaSource *)source)->listener);
}
