/* GStreamer elements whose times are known beforehand. Each times itself by the clock, and at its
 * end prints "truth NAME WHAT COUNT TOTAL_NS", so the answers hold on a busy machine.
 *
 *   planted     spins and sleeps for each buffer; it can reorder them, or gather them into lists
 *   plantedjob  takes buffers on one thread and works on another, as a hardware decoder does
 *   batchmux, batchdemux  have the shape of DeepStream's nvstreammux and nvstreamdemux */
#include <gst/gst.h>
#include <stdio.h>

#include "planted.h"

#define PACKAGE "planted"
#define MAX_PADS 8

enum {
    SPIN_US = 1,
    SLEEP_US,
    EVERY,   /* only one buffer in this many takes that time */
    REORDER, /* gives each run of this many buffers in reverse */
    LIST,    /* gives lists of this many */
    DEPTH,   /* how many buffers may wait for its thread, on each pad */
    TIMEOUT_US,
    SETTING_END,
    PASSWORD = SETTING_END,
};

typedef struct {
    GstBuffer *buffer; /* NULL for the stream's end */
    gint64 since_ns;
} Job;

typedef struct {
    gint64 count;
    gint64 total_ns;
} Truth;

typedef struct {
    GstElement parent;
    guint settings[SETTING_END];
    char *password;
    GstPad *output;
    GstPad *pads[MAX_PADS]; /* those on request */
    GQueue held;
    GMutex lock; /* over the next four */
    GCond changed;
    GQueue jobs[MAX_PADS];
    guint ended; /* a bit for each pad */
    gboolean is_stopping;
    GThread *thread;
    Truth own;
    Truth transit;
} Planted;

static GstElementClass *parent_class;

static gint64 now_ns(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * 1000000000L + now.tv_nsec;
}

static void note(Truth *truth, gint64 since_ns)
{
    truth->count++;
    truth->total_ns += now_ns() - since_ns;
}

PLANTED void planted_spin(guint duration_us)
{
    for (long end_ns = THREAD_TIME_NS() + duration_us * 1000L; THREAD_TIME_NS() < end_ns;) {
        for (int turn = 0; turn < 10000; turn++)
            STAY();
    }
}

static void work(Planted *self)
{
    gint64 start_ns = now_ns();
    if (self->own.count % MAX(self->settings[EVERY], 1) == 0) {
        if (self->settings[SPIN_US])
            planted_spin(self->settings[SPIN_US]);
        if (self->settings[SLEEP_US])
            g_usleep(self->settings[SLEEP_US]);
    }
    note(&self->own, start_ns);
}

static Job *job_new(GstBuffer *buffer)
{
    Job *job = g_new(Job, 1);
    *job = (Job){buffer, now_ns()};
    return job;
}

/* Another buffer with the same times, as a converter makes. */
static GstBuffer *job_finish(Planted *self, Job *job)
{
    GstBuffer *copy = gst_buffer_copy(job->buffer);
    gst_buffer_unref(job->buffer);
    note(&self->transit, job->since_ns);
    g_free(job);
    return copy;
}

static GstFlowReturn work_inline(G_GNUC_UNUSED GstPad *pad, GstObject *object, GstBuffer *buffer)
{
    Planted *self = (Planted *)object;
    GstFlowReturn result = GST_FLOW_OK;
    g_queue_push_tail(&self->held, job_new(buffer));
    work(self);
    if (self->held.length < MAX(self->settings[REORDER], self->settings[LIST]))
        return result;
    if (self->settings[LIST]) {
        GstBufferList *list = gst_buffer_list_new();
        while (self->held.length)
            gst_buffer_list_add(list, job_finish(self, g_queue_pop_head(&self->held)));
        return gst_pad_push_list(self->output, list);
    }
    while (self->held.length)
        result = gst_pad_push(self->output, job_finish(self, g_queue_pop_tail(&self->held)));
    return result;
}

static guint number_of(GstPad *pad)
{
    return GPOINTER_TO_UINT(gst_pad_get_element_private(pad));
}

static GstFlowReturn submit(GstPad *pad, GstObject *object, GstBuffer *buffer)
{
    Planted *self = (Planted *)object;
    GQueue *jobs = &self->jobs[number_of(pad)];
    Job *job = job_new(buffer);
    g_mutex_lock(&self->lock);
    while (jobs->length >= MAX(self->settings[DEPTH], 1) && !self->is_stopping)
        g_cond_wait(&self->changed, &self->lock);
    g_queue_push_tail(jobs, job);
    g_cond_broadcast(&self->changed);
    g_mutex_unlock(&self->lock);
    return GST_FLOW_OK;
}

static gboolean submit_event(GstPad *pad, GstObject *object, GstEvent *event)
{
    Planted *self = (Planted *)object;
    if (GST_EVENT_TYPE(event) != GST_EVENT_EOS && number_of(pad) == 0)
        return gst_pad_push_event(self->output, event);
    if (GST_EVENT_TYPE(event) == GST_EVENT_EOS)
        submit(pad, object, NULL);
    gst_event_unref(event);
    return TRUE;
}

/* Waits for a job from every pad, or for the timeout after the first. False at the end. */
static gboolean take_jobs(Planted *self, Job *taken[MAX_PADS])
{
    guint all = (1U << self->parent.numsinkpads) - 1, found = 0;
    gint64 deadline_us = G_MAXINT64;
    g_mutex_lock(&self->lock);
    for (gboolean has_time = TRUE; has_time && !self->is_stopping;) {
        for (guint i = 0; i < MAX_PADS; i++) {
            Job *job = taken[i] ? NULL : g_queue_pop_head(&self->jobs[i]);
            *(job && job->buffer ? &found : &self->ended) |= job ? 1U << i : 0;
            if (job && job->buffer)
                taken[i] = job;
            else
                g_free(job);
        }
        g_cond_broadcast(&self->changed);
        if (found && self->settings[TIMEOUT_US])
            deadline_us = MIN(deadline_us, g_get_monotonic_time() + self->settings[TIMEOUT_US]);
        has_time =
            (found | self->ended) != all &&
            g_cond_wait_until(&self->changed, &self->lock,
                              MIN(deadline_us, g_get_monotonic_time() + 100 * G_USEC_PER_SEC));
    }
    g_mutex_unlock(&self->lock);
    return found != 0;
}

/* A batch is an empty buffer with a time of its own. The frames ride on it, out of sight. */
static GstBuffer *batch_of(Planted *self, Job *jobs[MAX_PADS])
{
    GstBuffer *batch = gst_buffer_new();
    GST_BUFFER_PTS(batch) = self->own.count;
    for (guint i = 0; i < MAX_PADS; i++) {
        if (jobs[i])
            gst_mini_object_set_qdata(GST_MINI_OBJECT(batch), i + 1, job_finish(self, jobs[i]),
                                      (GDestroyNotify)gst_buffer_unref);
    }
    return batch;
}

static void *serve(void *data)
{
    Planted *self = data;
    for (Job *jobs[MAX_PADS] = {0}; take_jobs(self, jobs); memset(jobs, 0, sizeof jobs)) {
        work(self);
        gst_pad_push(self->output,
                     self->pads[0] ? batch_of(self, jobs) : job_finish(self, jobs[0]));
    }
    gst_pad_push_event(self->output, gst_event_new_eos());
    return NULL;
}

static GstFlowReturn unbatch(G_GNUC_UNUSED GstPad *pad, GstObject *object, GstBuffer *batch)
{
    Planted *self = (Planted *)object;
    for (guint i = 0; i < MAX_PADS; i++) {
        GstBuffer *frame = gst_mini_object_get_qdata(GST_MINI_OBJECT(batch), i + 1);
        if (frame)
            gst_pad_push(self->pads[i], gst_buffer_copy(frame));
    }
    gst_buffer_unref(batch);
    return GST_FLOW_OK;
}

static GstPad *add_pad(GstElement *element, const char *name, GstPadDirection direction,
                       GstPadChainFunction chain)
{
    GstPad *pad = gst_pad_new(name, direction);
    if (chain)
        gst_pad_set_chain_function(pad, chain);
    if (chain == submit)
        gst_pad_set_event_function(pad, submit_event);
    if (chain == work_inline)
        GST_PAD_SET_PROXY_CAPS(pad);
    if (chain)
        GST_PAD_SET_ACCEPT_TEMPLATE(pad);
    gst_element_add_pad(element, pad);
    return pad;
}

static GstPad *request_pad(GstElement *element, GstPadTemplate *template, const char *name,
                           G_GNUC_UNUSED const GstCaps *caps)
{
    guint number = name[strlen(name) - 1] - '0';
    GstPad *pad = add_pad(element, name, template->direction,
                          template->direction == GST_PAD_SINK ? submit : NULL);
    gst_pad_set_element_private(pad, GUINT_TO_POINTER(number));
    return ((Planted *)element)->pads[number] = pad;
}

static void print_truth(const Planted *self, const char *what, const Truth *truth)
{
    if (truth->count)
        printf("truth %s %s %ld %ld\n", GST_OBJECT_NAME(self), what, truth->count, truth->total_ns);
    fflush(stdout);
}

static GstStateChangeReturn change_state(GstElement *element, GstStateChange change)
{
    Planted *self = (Planted *)element;
    if (change == GST_STATE_CHANGE_READY_TO_PAUSED &&
        GST_PAD_CHAINFUNC(element->sinkpads->data) == submit)
        self->thread = g_thread_new(GST_OBJECT_NAME(self), serve, self);
    if (change == GST_STATE_CHANGE_PAUSED_TO_READY) {
        g_mutex_lock(&self->lock);
        self->is_stopping = TRUE;
        g_cond_broadcast(&self->changed);
        g_mutex_unlock(&self->lock);
        g_clear_pointer(&self->thread, g_thread_join);
        print_truth(self, "own", &self->own);
        print_truth(self, "transit", &self->transit);
    }
    return parent_class->change_state(element, change);
}

static void set_setting(GObject *object, guint id, const GValue *value,
                        G_GNUC_UNUSED GParamSpec *about)
{
    if (id == PASSWORD)
        ((Planted *)object)->password = g_value_dup_string(value);
    else
        ((Planted *)object)->settings[id] = g_value_get_uint(value);
}

static void get_setting(GObject *object, guint id, GValue *value, G_GNUC_UNUSED GParamSpec *about)
{
    if (id == PASSWORD)
        g_value_set_string(value, ((Planted *)object)->password);
    else
        g_value_set_uint(value, ((Planted *)object)->settings[id]);
}

typedef struct {
    const char *name;
    GstPadChainFunction chain; /* NULL if its inputs come on request */
    const char *input;
    const char *output;
} Kind;

static const Kind kinds[] = {
    {"planted", work_inline, "sink", "src"},
    {"plantedjob", submit, "sink", "src"},
    {"batchmux", NULL, "sink_%u", "src"},
    {"batchdemux", unbatch, "sink", "src_%u"},
};

typedef struct {
    GstElementClass parent;
    const Kind *kind;
} PlantedClass;

static void add_template(GstElementClass *class, const char *name, GstPadDirection direction)
{
    GstPadPresence presence = strchr(name, '%') ? GST_PAD_REQUEST : GST_PAD_ALWAYS;
    gst_element_class_add_pad_template(
        class, gst_pad_template_new(name, direction, presence, GST_CAPS_ANY));
}

static void set_up_class(void *class, void *data)
{
    static const char *const names[] = {NULL,      "spin-us", "sleep-us", "every",
                                        "reorder", "list",    "depth",    "timeout-us"};
    const Kind *kind = ((PlantedClass *)class)->kind = data;
    parent_class = g_type_class_peek_parent(class);
    G_OBJECT_CLASS(class)->set_property = set_setting;
    G_OBJECT_CLASS(class)->get_property = get_setting;
    for (guint id = 1; id < SETTING_END; id++)
        g_object_class_install_property(
            class, id, g_param_spec_uint(names[id], "", "", 0, G_MAXUINT, 0, G_PARAM_READWRITE));
    g_object_class_install_property(
        class, PASSWORD, g_param_spec_string("user-pw", "", "", NULL, G_PARAM_READWRITE));
    GST_ELEMENT_CLASS(class)->change_state = change_state;
    GST_ELEMENT_CLASS(class)->request_new_pad = request_pad;
    gst_element_class_set_static_metadata(class, kind->name, "Generic", "For tests", "Sonde");
    add_template(class, kind->input, GST_PAD_SINK);
    add_template(class, kind->output, GST_PAD_SRC);
}

static void set_up(GTypeInstance *instance, void *class)
{
    const Kind *kind = ((PlantedClass *)class)->kind;
    if (kind->chain)
        add_pad(GST_ELEMENT(instance), kind->input, GST_PAD_SINK, kind->chain);
    if (kind->chain != unbatch)
        ((Planted *)instance)->output =
            add_pad(GST_ELEMENT(instance), kind->output, GST_PAD_SRC, NULL);
}

static gboolean set_up_plugin(GstPlugin *plugin)
{
    for (size_t i = 0; i < G_N_ELEMENTS(kinds); i++) {
        GTypeInfo info = {.class_size = sizeof(PlantedClass),
                          .class_init = set_up_class,
                          .class_data = &kinds[i],
                          .instance_size = sizeof(Planted),
                          .instance_init = set_up};
        gst_element_register(plugin, kinds[i].name, GST_RANK_NONE,
                             g_type_register_static(GST_TYPE_ELEMENT, kinds[i].name, &info, 0));
    }
    return TRUE;
}

GST_PLUGIN_DEFINE(1, 14, planted, "Elements for tests", set_up_plugin, "1", GST_LICENSE_UNKNOWN,
                  "Sonde", "Sonde")
