#include "capture/memory/shim_source.h"

#include "base/error.h"
#include "base/injected.h"
#include "capture/memory/shim_reader.h"

#define TICK_INTERVAL_NS (100 * NS_PER_MS)
#define READING_DELAY_NS (350 * NS_PER_MS)
#define SLOW_INTERVAL_BYTES (128 << 10)

/* What a process has mapped since its exec. */
typedef struct {
    char *path;
    bool has_vdso; /* which only an exec maps */
    bool has_shim;
} Program;

typedef struct {
    Source source;
    const MemoryOptions *options;
    ChannelReading steps;
    Source *listener;
    ShimReading reading;
    GHashTable *programs; /* by PID; the sequencer's */
    int64_t ticked_ns;    /* the drain thread's */
} ShimSource;

static void *open_process(void *self, int32_t pid, Attachment *attachment)
{
    return shim_reader_new(&((ShimSource *)self)->reading, pid, attachment);
}

static void watch_process(void *reader, const uint32_t settings[CHANNEL_SETTINGS])
{
    shim_reader_watch(reader, settings);
}

static ProcessNews read_process(void *reader)
{
    return shim_reader_read(reader);
}

static void close_process(void *reader)
{
    shim_reader_free(reader);
}

static void free_program(void *program)
{
    g_free(((Program *)program)->path);
    g_free(program);
}

static void warn_if_left_out(G_GNUC_UNUSED void *pid, void *data, void *sink)
{
    const Program *program = data;
    if (program && program->has_vdso && !program->has_shim) {
        sink_set_number(sink, HEAP_INCOMPLETE_PROPERTY, 1);
        sink_warn(sink,
                  "the heap of %s is not recorded: it did not load " HEAP_LIBRARY_NAME
                  ". It may be static or set-user-ID, have lost LD_PRELOAD, or be unable to read "
                  "that file. Try --heap-method uprobes",
                  program->path);
    }
}

static void observe_tasks(void *data, int32_t pid, const Mapping *mapping)
{
    ShimSource *self = data;
    Program *program = g_hash_table_lookup(self->programs, GINT_TO_POINTER(pid));
    if (!mapping) {
        warn_if_left_out(NULL, program, self->reading.context.capture->sink);
        g_hash_table_remove(self->programs, GINT_TO_POINTER(pid));
        return;
    }
    if (!program) {
        program = g_new(Program, 1);
        *program = (Program){.path = g_strdup(mapping->binary->path)};
        g_hash_table_insert(self->programs, GINT_TO_POINTER(pid), program);
    }
    program->has_vdso |= g_str_equal(mapping->binary->path, "[vdso]");
    program->has_shim |= strstr(mapping->binary->path, HEAP_LIBRARY_NAME) != NULL;
}

static bool start(Source *source, GError **error)
{
    ShimSource *self = (ShimSource *)source;
    Capture *capture = self->reading.context.capture;
    sink_set_number(capture->sink, "heap_interval_bytes", self->options->heap_interval_bytes);
    capture->sink->property(capture->sink, "heap_method", "preload");
    tasks_observe(capture->tasks, observe_tasks, self);
    return self->listener->start(self->listener, error);
}

static void tick(void *table, const Event *event)
{
    memory_table_tick(table, event->time_ns - READING_DELAY_NS);
}

static void drain(Source *source)
{
    ShimSource *self = (ShimSource *)source;
    self->listener->drain(self->listener);
    sequencer_post_tick(self->reading.context.capture->sequencer, &self->ticked_ns,
                        TICK_INTERVAL_NS, tick, self->reading.context.table);
}

static void stop(Source *source)
{
    Source *listener = ((ShimSource *)source)->listener;
    listener->stop(listener);
}

/* The listener's last step. */
static void free_reading(void *data)
{
    ShimReading *reading = &((ShimSource *)data)->reading;
    memory_table_free(reading->context.table, reading->clock.latest.time_ns);
}

static void free_source(Source *source)
{
    ShimSource *self = (ShimSource *)source;
    self->reading.is_sequencer_done = true;
    self->listener->free(self->listener);
    g_hash_table_foreach(self->programs, warn_if_left_out, self->reading.context.capture->sink);
    g_hash_table_unref(self->programs);
    g_free(self);
}

/* AddressSanitizer refuses to start behind another library, unless it is told not to mind. */
static bool preload(Capture *capture, GError **error)
{
    g_autofree char *path = injected_library_path(HEAP_LIBRARY_NAME, error);
    if (!path)
        return false;
    if (strpbrk(path, " :")) {
        return fail(error, ERROR_UNSUPPORTED,
                    "cannot preload %s: the loader takes no space or colon in a path. Move Sonde, "
                    "or use --heap-method uprobes.",
                    path);
    }
    const char *others = g_getenv("LD_PRELOAD");
    g_ptr_array_add(capture->environment,
                    g_strconcat("LD_PRELOAD=", path, others ? ":" : NULL, others, NULL));
    g_ptr_array_add(capture->environment, g_strconcat("ASAN_OPTIONS=verify_asan_link_order=0:",
                                                      g_getenv("ASAN_OPTIONS"), NULL));
    return true;
}

Source *shim_source_new(Capture *capture, const MemoryOptions *options, WaitingStacks *marked,
                        GError **error)
{
    const ChannelReading reading = {
        .name = HEAP_CHANNEL_NAME,
        .variable = HEAP_CHANNEL_VARIABLE,
        .size_bytes = sizeof(HeapChannel),
        .subject = "heap",
        .is_slow =
            options->heap_interval_bytes >= SLOW_INTERVAL_BYTES && !options->restate_interval_ns,
        .is_by_invitation = true,
        .open = open_process,
        .watch = watch_process,
        .read = read_process,
        .close = close_process,
        .free = free_reading,
    };
    if (!preload(capture, error))
        return NULL;
    g_autofree ShimSource *self = g_new(ShimSource, 1);
    *self = (ShimSource){.source = {start, drain, stop, free_source},
                         .options = options,
                         .steps = reading,
                         .reading.context = {capture, options->heap_interval_bytes,
                                             memory_table_new(capture, options, "--heap"), marked}};
    const uint32_t settings[CHANNEL_SETTINGS] = {[HEAP_SETTING_INTERVAL] =
                                                     options->heap_interval_bytes,
                                                 [HEAP_SETTING_MARKS] = marked != NULL};
    self->listener =
        listener_new(capture, &self->steps, self, &self->reading.clock, settings, error);
    if (!self->listener)
        return NULL;
    self->programs = g_hash_table_new_full(NULL, NULL, NULL, free_program);
    return &g_steal_pointer(&self)->source;
}

bool shim_source_has_seen_shim(Source *source)
{
    return listener_has_heard(((ShimSource *)source)->listener);
}
