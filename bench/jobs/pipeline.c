/* Runs a pipeline in batches. Each line of input lets that many buffers leave the element called
 * "in", and is answered with the CPU time that the process took for them, in nanoseconds.
 * Usage: pipeline DESCRIPTION [empty]     where "empty" adds a tracer whose hooks do nothing */
#define GST_USE_UNSTABLE_API
#include <gst/gst.h>
#include <stdio.h>
#include <stdlib.h>

static gint64 cpu_time_ns(void)
{
    struct timespec now;
    clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &now);
    return now.tv_sec * 1000000000L + now.tv_nsec;
}

static GstPadProbeReturn gate(G_GNUC_UNUSED GstPad *pad, G_GNUC_UNUSED GstPadProbeInfo *info,
                              G_GNUC_UNUSED void *data)
{
    static long left;
    static gint64 start_ns;
    if (left-- > 0)
        return GST_PAD_PROBE_OK;
    if (start_ns)
        printf("{\"cpu_ns\": %ld}\n", cpu_time_ns() - start_ns);
    char line[32];
    if (fflush(stdout) != 0 || !fgets(line, sizeof line, stdin))
        _Exit(0);
    left = strtol(line, NULL, 10) - 1;
    start_ns = cpu_time_ns();
    return GST_PAD_PROBE_OK;
}

static void do_nothing(void)
{
}

int main(int argc, char **argv)
{
    gst_init(NULL, NULL);
    if (argc > 2) {
        GstTracer *tracer = g_object_new(
            g_type_register_static_simple(GST_TYPE_TRACER, "EmptyTracer", sizeof(GstTracerClass),
                                          NULL, sizeof(GstTracer), NULL, 0),
            NULL);
        gst_tracing_register_hook(tracer, "pad-push-pre", do_nothing);
        gst_tracing_register_hook(tracer, "pad-push-post", do_nothing);
    }
    GstElement *pipeline = gst_parse_launch(argv[1], NULL);
    GstPad *pad = gst_element_get_static_pad(gst_bin_get_by_name(GST_BIN(pipeline), "in"), "src");
    gst_pad_add_probe(pad, GST_PAD_PROBE_TYPE_BUFFER, gate, NULL, NULL);
    gst_element_set_state(pipeline, GST_STATE_PLAYING);
    gst_bus_timed_pop_filtered(GST_ELEMENT_BUS(pipeline), GST_CLOCK_TIME_NONE, GST_MESSAGE_ERROR);
    return 1;
}
