#include "planted.h"

#include <unistd.h>

#define FIRST_OFFSET 0x1000

Planted *planted_new(void)
{
    Planted *planted = g_new0(Planted, 1);
    g_autoptr(GError) error = NULL;
    planted->folder = g_dir_make_tmp("sonde-XXXXXX", NULL);
    planted->path = g_build_filename(planted->folder, "a ?#%.sonde", NULL);
    planted->writer = store_writer_create(planted->path, PLANTED_START_NS, &error);
    g_assert_no_error(error);
    planted->program = binary_new(BINARY_ELF, "/usr/bin/app", -1, NULL);
    planted->kernel = binary_new(BINARY_KERNEL, "[kernel]", -1, NULL);
    planted->labels = g_ptr_array_new_with_free_func(g_free);
    planted->now_ns = PLANTED_START_NS;
    Sink *sink = planted->sink = store_writer_sink(planted->writer);
    sink->process(sink,
                  &(Process){1, 100, 1, PLANTED_START_NS, 0, "app", .command_line = "app --fast"});
    sink->thread(sink, &(Thread){1, 1, 100, "main"});
    return planted;
}

void planted_free(Planted *planted)
{
    g_clear_pointer(&planted->writer, store_writer_free);
    g_autoptr(GDir) folder = g_dir_open(planted->folder, 0, NULL);
    for (const char *name; (name = g_dir_read_name(folder));) {
        g_autofree char *path = g_build_filename(planted->folder, name, NULL);
        unlink(path);
    }
    rmdir(planted->folder);
    binary_unref(planted->program);
    binary_unref(planted->kernel);
    g_ptr_array_unref(planted->labels);
    g_free(planted->folder);
    g_free(planted->path);
    g_free(planted);
}

void planted_add(Planted *planted, uint32_t thread_id, const char *stack, StackEnd end, int count)
{
    g_auto(GStrv) labels = g_strsplit(stack, " ", -1);
    guint depth = g_strv_length(labels);
    g_autofree Frame *frames = g_new(Frame, depth);
    for (guint i = 0; i < depth; i++) {
        guint position = planted->labels->len;
        if (!g_ptr_array_find_with_equal_func(planted->labels, labels[i], g_str_equal, &position))
            g_ptr_array_add(planted->labels, g_strdup(labels[i]));
        Binary *binary = g_str_has_prefix(labels[i], "k:") ? planted->kernel : planted->program;
        frames[depth - 1 - i] = (Frame){binary, FIRST_OFFSET + position};
    }
    for (int i = 0; i < count; i++, planted->now_ns += NS_PER_MS) {
        Sample sample = {.time_ns = planted->now_ns,
                         .thread_id = thread_id,
                         .cpu = (int32_t)thread_id - 1,
                         .count = 1,
                         .value = NS_PER_MS,
                         .stack = {frames, depth, end}};
        planted->sink->sample(planted->sink, &sample);
    }
}

static void name_frame(Planted *planted, const StoredFrame *stored)
{
    if (stored->frame.binary->kind == BINARY_SCRIPT)
        return;
    const char *label = planted->labels->pdata[stored->frame.offset - FIRST_OFFSET];
    if (g_str_equal(label, "?"))
        return;
    bool in_kernel = stored->frame.binary == planted->kernel;
    g_auto(GStrv) functions = g_strsplit(label + (in_kernel ? 2 : 0), ">", -1);
    guint count = g_strv_length(functions);
    g_autofree FrameName *names = g_new(FrameName, count);
    for (guint i = 0; i < count; i++) {
        names[count - 1 - i] = (FrameName){functions[i], in_kernel ? NULL : "/src/app.c",
                                           in_kernel ? 0 : 10 + i, NULL};
    }
    FrameNaming naming = {in_kernel ? NAMING_SYMBOL : NAMING_SOURCE,
                          stored->frame.offset + 0x400000, functions[0], names, count};
    store_writer_name_frame(planted->writer, stored->id, &naming);
}

void planted_commit(Planted *planted)
{
    g_autoptr(GArray) frames = store_writer_seal(planted->writer, planted->now_ns);
    for (guint i = 0; i < frames->len; i++)
        name_frame(planted, &g_array_index(frames, StoredFrame, i));
    store_writer_set_build_id(planted->writer, planted->program->id, "00c0ffee");
    g_autoptr(GError) error = NULL;
    store_writer_commit(planted->writer, &error);
    g_assert_no_error(error);
}

Recording *planted_finish(Planted *planted)
{
    planted_commit(planted);
    g_assert_true(store_writer_finish(planted->writer, NULL));
    g_clear_pointer(&planted->writer, store_writer_free);
    g_autoptr(GError) error = NULL;
    Recording *recording = recording_open(planted->path, &error);
    g_assert_no_error(error);
    return recording;
}
