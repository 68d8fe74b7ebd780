/* Applications that do what gst-launch does not. None has a GMainLoop or calls gst_deinit().
 * Usage: gst_application SCENARIO [PIPELINE...] */
#include <gst/gst.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>

static GstElement *start(const char *description)
{
    GstElement *pipeline = gst_parse_launch(description, NULL);
    gst_element_set_state(pipeline, GST_STATE_PLAYING);
    return pipeline;
}

static void finish(GstElement *pipeline)
{
    GstMessage *end = gst_bus_timed_pop_filtered(GST_ELEMENT_BUS(pipeline), GST_CLOCK_TIME_NONE,
                                                 GST_MESSAGE_EOS | GST_MESSAGE_ERROR);
    if (GST_MESSAGE_TYPE(end) != GST_MESSAGE_EOS)
        exit(1);
    gst_element_set_state(pipeline, GST_STATE_NULL);
}

static GstPadProbeReturn count_buffer(G_GNUC_UNUSED GstPad *pad,
                                      G_GNUC_UNUSED GstPadProbeInfo *info, void *count)
{
    g_atomic_int_inc((int *)count);
    return GST_PAD_PROBE_OK;
}

/* Waits until this many more have reached the element called "out". */
static void await_buffers(GstElement *pipeline, int wanted)
{
    static int count;
    GstPad *pad = gst_element_get_static_pad(gst_bin_get_by_name(GST_BIN(pipeline), "out"), "sink");
    count = 0;
    gulong probe = gst_pad_add_probe(pad, GST_PAD_PROBE_TYPE_BUFFER, count_buffer, &count, NULL);
    while (g_atomic_int_get(&count) < wanted)
        g_usleep(1000);
    gst_pad_remove_probe(pad, probe);
}

static void run_together(char **descriptions)
{
    GstElement *first = start(descriptions[0]);
    if (descriptions[1])
        finish(start(descriptions[1]));
    finish(first);
}

static void crash(char **descriptions)
{
    await_buffers(start(descriptions[0]), 20);
    raise(SIGKILL);
}

/* Plays it for a moment, and then leaves it in that state for a second. */
static void linger_in(const char *description, GstState state)
{
    GstElement *pipeline = start(description);
    gst_element_get_state(pipeline, NULL, NULL, GST_CLOCK_TIME_NONE);
    g_usleep(100000);
    gst_element_set_state(pipeline, state);
    g_usleep(G_USEC_PER_SEC);
}

static void linger(char **descriptions)
{
    linger_in(descriptions[0], GST_STATE_PLAYING);
}

static void linger_paused(char **descriptions)
{
    linger_in(descriptions[0], GST_STATE_PAUSED);
}

static void seek_and_pause(char **descriptions)
{
    GstElement *pipeline = start(descriptions[0]);
    for (int i = 0; i < 3; i++) {
        await_buffers(pipeline, 5);
        gst_element_seek_simple(pipeline, GST_FORMAT_TIME, GST_SEEK_FLAG_FLUSH, 0);
    }
    await_buffers(pipeline, 5);
    gst_element_set_state(pipeline, GST_STATE_PAUSED);
    g_usleep(600000);
    g_object_set(gst_bin_get_by_name(GST_BIN(pipeline), "changed"), "sleep-us", 1500, NULL);
    gst_element_set_state(pipeline, GST_STATE_PLAYING);
    await_buffers(pipeline, 10);
    gst_element_set_state(pipeline, GST_STATE_NULL);
}

static GstFlowReturn swallow(G_GNUC_UNUSED GstPad *pad, G_GNUC_UNUSED GstObject *parent,
                             GstBuffer *buffer)
{
    gst_buffer_unref(buffer);
    return GST_FLOW_OK;
}

static gboolean ignore_event(G_GNUC_UNUSED GstPad *pad, G_GNUC_UNUSED GstObject *parent,
                             GstEvent *event)
{
    gst_event_unref(event);
    return TRUE;
}

/* Sends buffers without timestamps through an element, between two pads that have no parent. */
static void feed(GstElement *element, int count)
{
    g_autoptr(GstPad) feeder = gst_object_ref_sink(gst_pad_new("feeder", GST_PAD_SRC));
    g_autoptr(GstPad) drain = gst_object_ref_sink(gst_pad_new("drain", GST_PAD_SINK));
    gst_pad_set_chain_function(drain, swallow);
    gst_pad_set_event_function(drain, ignore_event);
    gst_pad_link_full(feeder, element->sinkpads->data, GST_PAD_LINK_CHECK_NOTHING);
    gst_pad_link_full(element->srcpads->data, drain, GST_PAD_LINK_CHECK_NOTHING);
    gst_pad_set_active(feeder, TRUE);
    gst_pad_set_active(drain, TRUE);
    gst_element_set_state(element, GST_STATE_PLAYING);
    GstSegment segment;
    gst_segment_init(&segment, GST_FORMAT_BYTES);
    gst_pad_push_event(feeder, gst_event_new_stream_start("bytes"));
    gst_pad_push_event(feeder, gst_event_new_segment(&segment));
    for (int i = 0; i < count; i++)
        gst_pad_push(feeder, gst_buffer_new_allocate(NULL, 100, NULL));
    gst_element_set_state(element, GST_STATE_NULL);
}

static void use_bare_pads(char **descriptions)
{
    feed(gst_parse_launch(descriptions[0], NULL), 30);
}

/* For each line of input, adds and removes that many elements, and says so. */
static void churn(G_GNUC_UNUSED char **descriptions)
{
    GstElement *pipeline = gst_pipeline_new("churn");
    for (char line[32]; fgets(line, sizeof line, stdin);) {
        for (long i = strtol(line, NULL, 10); i > 0; i--) {
            GstElement *element = gst_element_factory_make("identity", NULL);
            gst_bin_add(GST_BIN(pipeline), element);
            feed(element, 2);
            gst_bin_remove(GST_BIN(pipeline), element);
            gst_bus_set_flushing(GST_ELEMENT_BUS(pipeline), TRUE);
        }
        puts("done");
        fflush(stdout);
    }
}

int main(int argc, char **argv)
{
    static const struct {
        const char *name;
        void (*run)(char **descriptions);
    } scenarios[] = {{"together", run_together},
                     {"crash", crash},
                     {"linger", linger},
                     {"linger-paused", linger_paused},
                     {"seek", seek_and_pause},
                     {"bare-pads", use_bare_pads},
                     {"churn", churn}};
    gst_init(NULL, NULL);
    for (size_t i = 0; argc > 1 && i < G_N_ELEMENTS(scenarios); i++) {
        if (g_str_equal(argv[1], scenarios[i].name))
            scenarios[i].run(argv + 2);
    }
    return 0;
}
