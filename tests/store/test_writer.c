#include <sys/stat.h>

#include "planted.h"
#include "store/labels.h"
#include "store/profile.h"
#include "unit.h"

static int count_files(const char *path)
{
    g_autoptr(GDir) folder = g_dir_open(path, 0, NULL);
    int count = 0;
    while (g_dir_read_name(folder))
        count++;
    return count;
}

TEST(writer, stores_names_and_leaves_one_private_file)
{
    g_autoptr(Planted) planted = planted_new();
    planted_add(planted, 1, "main work>middle>inner", STACK_COMPLETE, 2);
    planted_commit(planted);
    planted_add(planted, 1, "main ?", STACK_COMPLETE, 1);
    planted->sink->property(planted->sink, "backend", "bpf");
    planted->sink->warning(planted->sink, "once");
    planted->sink->warning(planted->sink, "once");
    g_autoptr(Recording) recording = planted_finish(planted);

    struct stat status;
    g_assert_cmpint(stat(planted->path, &status), ==, 0);
    g_assert_cmpint(status.st_mode & 0777, ==, 0600);
    g_assert_cmpint(count_files(planted->folder), ==, 1);
    g_assert_cmpint(recording->state, ==, RECORDING_FINISHED);
    g_assert_cmpint(recording->end_ns - recording->start_ns, ==, 3 * NS_PER_MS);
    g_assert_cmpstr(recording_property(recording, "backend"), ==, "bpf");
    g_assert_cmpuint(recording->warnings->len, ==, 1);
    g_assert_cmpuint(recording->stacks->len, ==, 4); /* the root and main are shared */

    const RecordedFrame *work = recording_frame(recording, 2);
    g_assert_cmpstr(work->binary->build_id, ==, "00c0ffee");
    g_assert_cmphex(work->naming.address, ==, 0x401001);
    g_assert_cmpuint(work->naming.name_count, ==, 3);
    g_assert_cmpstr(work->naming.names[0].function, ==, "inner");
    g_assert_cmpuint(work->naming.names[0].line, ==, 12);
    g_assert_cmpstr(work->naming.names[2].function, ==, "work");
    g_assert_cmpint(recording_frame(recording, 3)->naming.level, ==, NAMING_NONE);
}

TEST(writer, reopening_adds_names_but_never_worse_ones)
{
    g_autoptr(Planted) planted = planted_new();
    planted_add(planted, 1, "main>kept work>replaced ?", STACK_COMPLETE, 1);
    g_autoptr(Recording) before = planted_finish(planted);

    g_autoptr(StoreWriter) writer = store_writer_reopen(planted->path, NULL);
    const FrameName name = {.function = "found"};
    store_writer_name_frame(writer, 1, &(FrameNaming){NAMING_SYMBOL, 1, NULL, &name, 1});
    store_writer_name_frame(writer, 2, &(FrameNaming){NAMING_SOURCE, 2, NULL, &name, 1});
    store_writer_name_frame(writer, 3, &(FrameNaming){NAMING_SYMBOL, 3, "main", &name, 1});
    g_assert_true(store_writer_finish(writer, NULL));
    g_clear_pointer(&writer, store_writer_free);

    g_autoptr(Recording) after = recording_open(planted->path, NULL);
    g_assert_cmpstr(recording_frame(after, 1)->naming.names[0].function, ==, "kept");
    g_assert_cmpuint(recording_frame(after, 2)->naming.name_count, ==, 1);
    g_assert_cmpstr(recording_frame(after, 3)->naming.names[0].function, ==, "found");
    g_assert_cmpuint(recording_frame(after, 3)->naming.address, ==, 3);
    g_assert_cmpuint(after->names->len, ==, before->names->len + 1);
    g_assert_cmpint(count_files(planted->folder), ==, 1);
}

TEST(writer, keeps_an_existing_file_as_old_unless_it_is_being_written)
{
    g_autoptr(Planted) planted = planted_new();
    g_autoptr(GError) error = NULL;
    g_assert_null(store_writer_create(planted->path, 0, &error));
    g_assert_nonnull(strstr(error->message, "another sonde is writing it"));

    recording_free(planted_finish(planted));
    planted->writer = store_writer_create(planted->path, 0, NULL);
    g_autofree char *old_path = g_strconcat(planted->path, ".old", NULL);
    g_autoptr(Recording) old = recording_open(old_path, NULL);
    g_assert_cmpint(old->start_ns, ==, PLANTED_START_NS);
}

TEST(writer, refuses_what_is_not_a_regular_file)
{
    g_autoptr(Planted) planted = planted_new();
    g_autofree char *pipe_path = g_build_filename(planted->folder, "pipe", NULL);
    g_assert_cmpint(mkfifo(pipe_path, 0600), ==, 0);
    const char *paths[] = {pipe_path, planted->folder};
    for (size_t i = 0; i < G_N_ELEMENTS(paths); i++) {
        g_autoptr(GError) error = NULL;
        g_assert_null(store_writer_create(paths[i], 0, &error));
        g_assert_nonnull(strstr(error->message, "Name a regular file"));
        g_assert_true(g_file_test(paths[i], G_FILE_TEST_EXISTS));
    }
}

TEST(writer, batches_come_back_whole_and_a_range_reads_only_its_chunks)
{
    g_autoptr(Planted) planted = planted_new();
    g_autoptr(Batch) rows = batch_new(&timelines[TIMELINE_SAMPLES]);
    rows->row_count = 25000;
    for (int64_t round = 0; round < 4; round++) {
        for (size_t column = 0; column < rows->column_count; column++) {
            for (int64_t i = 0; i < 25000; i++)
                rows->columns[column][i] = column == SAMPLES_TIME ? round * 25000 + i : 0;
        }
        store_writer_append(planted->writer, TIMELINE_SAMPLES, rows);
    }
    g_autoptr(Recording) recording = planted_finish(planted);

    g_autoptr(Scan) scan = scan_new(recording, TIMELINE_SAMPLES, CHUNK_MAX_ROWS + 5, INT64_MAX);
    int64_t expected = CHUNK_MAX_ROWS;
    for (const Batch *batch; scan_next(scan, &batch, NULL) && batch;) {
        for (size_t i = 0; i < batch->row_count; i++, expected++)
            g_assert_cmpint(batch->columns[SAMPLES_TIME][i], ==, expected);
    }
    g_assert_cmpint(expected, ==, 100000);
}

TEST(writer, a_reader_sees_the_commits_made_before_it_opened)
{
    g_autoptr(Planted) planted = planted_new();
    planted_add(planted, 1, "main", STACK_COMPLETE, 3);
    planted_commit(planted);
    g_autoptr(Recording) recording = recording_open(planted->path, NULL);
    planted_add(planted, 1, "main later", STACK_COMPLETE, 4);
    planted_commit(planted);

    g_assert_cmpint(recording->state, ==, RECORDING_IN_PROGRESS);
    g_autoptr(Filter) filter = filter_new(recording, &(FilterText){0}, NULL);
    g_autoptr(Profile) profile = profile_query(filter, PROFILE_CPU, NULL);
    g_assert_cmpint(profile->count, ==, 3);
}

TEST(writer, a_stack_past_the_limit_keeps_its_inner_frames_and_is_marked)
{
    g_autoptr(Planted) planted = planted_new();
    g_autoptr(GString) stack = g_string_new(NULL);
    for (int i = 0; i < RECORDING_MAX_STACK_DEPTH; i++)
        g_string_append(stack, "outer ");
    planted_add(planted, 1, g_string_append(stack, "inner")->str, STACK_COMPLETE, 1);
    g_autoptr(Recording) recording = planted_finish(planted);
    const RecordedStack *deepest = recording_stack(recording, recording->stacks->len);
    g_assert_cmpuint(deepest->depth, ==, RECORDING_MAX_STACK_DEPTH);
    g_assert_cmpuint(deepest->end, ==, STACK_TOO_DEEP);
    g_assert_cmpstr(recording_frame(recording, deepest->frame_id)->naming.symbol, ==, "inner");
}

TEST(writer, script_frames_bring_their_own_names)
{
    g_autoptr(Planted) planted = planted_new();
    g_autoptr(Binary) python = script_binary_new(LANGUAGE_PYTHON);
    g_autoptr(Binary) java = script_binary_new(LANGUAGE_JAVA);
    const Frame frames[] = {
        script_frame(python, &(FrameName){0}),
        script_frame(python, &(FrameName){"Model.forward", "/app/model.py", 7, NULL}),
        script_frame(python, &(FrameName){"Model.forward", "/app/model.py", 7, NULL}),
        script_frame(python, &(FrameName){"<module>", "/app/net/__init__.py", 1, NULL}),
        script_frame(java, &(FrameName){"app.Main.run", "Main.java", 3, NULL}),
    };
    planted->sink->sample(planted->sink,
                          &(Sample){.time_ns = planted->now_ns,
                                    .thread_id = 1,
                                    .count = 1,
                                    .stack = {frames, G_N_ELEMENTS(frames), STACK_COMPLETE}});
    g_autoptr(Recording) recording = planted_finish(planted);

    static const char *const labels[] = {"app.Main.run", "<module> (net/__init__.py)",
                                         "Model.forward (model.py)", "[python]"};
    g_assert_cmpuint(recording->frames->len, ==, G_N_ELEMENTS(labels));
    for (guint i = 0; i < G_N_ELEMENTS(labels); i++) {
        g_autofree char *label = frame_label(recording_frame(recording, i + 1), 0);
        g_assert_cmpstr(label, ==, labels[i]);
    }
    const RecordedFrame *forward = recording_frame(recording, 3);
    g_assert_cmpstr(frame_source(forward, 0).file, ==, "/app/model.py");
    g_assert_cmpuint(frame_source(forward, 0).line, ==, 7);
    g_assert_cmpint(binary_language(forward->binary), ==, LANGUAGE_PYTHON);
}
