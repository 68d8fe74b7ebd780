#include "cli/reader.h"

#include <sys/stat.h>
#include <unistd.h>

#include "base/error.h"
#include "base/output.h"
#include "store/interpreter_frames.h"

void reader_clear(Reader *reader)
{
    g_clear_pointer(&reader->filter, filter_free);
    g_clear_pointer(&reader->recording, recording_free);
    g_free(reader->input);
    g_free(reader->type_name);
    g_free(reader->interpreter_frames);
    g_free(reader->step);
    filter_text_clear(&reader->filter_text);
    g_clear_pointer(&reader->history, history_free);
    history_query_clear(&reader->query);
}

/* Only the recording knows the names of its events. */
bool reader_find_type(const Recording *recording, const char *wanted, ProfileType *type,
                      GError **error)
{
    g_autoptr(GString) names = g_string_new(NULL);
    for (*type = 0; *type < PROFILE_TYPE_COUNT; (*type)++) {
        const char *name = profile_type_name(*type);
        if (!wanted || g_str_equal(wanted, name))
            return true;
        g_string_append_printf(names, "%s%s", names->len ? "|" : "", name);
    }
    const RecordedEvent *event = recording_event_named(recording, wanted);
    g_autofree char *events = recording_list_events(recording);
    *type = event ? event->type : PROFILE_CPU;
    return event || fail(error, ERROR_USAGE, "'%s' is not a profile type. Use --type %s%s%s.",
                         wanted, names->str, *events ? ", or one of the events " : "", events);
}

static bool parse_interpreter_frames(Reader *reader, GError **error)
{
    const char *choice = reader->interpreter_frames;
    if (!choice)
        return true;
    reader->hides_interpreters = g_str_equal(choice, "hide");
    return reader->hides_interpreters || g_str_equal(choice, "show") ||
           fail(error, ERROR_USAGE, "--interpreter-frames takes show or hide, not '%s'.", choice);
}

bool reader_parse(Reader *reader, const Command *command, const GOptionEntry *options, int *argc,
                  char ***argv, GError **error)
{
    /* GLib leaves file names as they are, whereas it would convert strings from the locale. */
    const GOptionArg text = G_OPTION_ARG_FILENAME, texts = G_OPTION_ARG_FILENAME_ARRAY;
    FilterText *filter = &reader->filter_text;
    const GOptionEntry shared[] = {
        {"input", 'i', 0, text, &reader->input, "Read FILE (default " DEFAULT_RECORDING ")",
         "FILE"},
        {"type", 0, 0, text, &reader->type_name,
         "The profile type (default cpu), or an event of record -e", "TYPE"},
        {"process", 0, 0, texts, &filter->processes, "Only processes with these names", "NAME,..."},
        {"pid", 0, 0, texts, &filter->pids, "Only these processes", "PID,..."},
        {"thread", 0, 0, texts, &filter->threads, "Only threads with these names or ids",
         "NAME|TID,..."},
        {"cpu", 0, 0, texts, &filter->cpus, "Only these CPUs, as in 0,2-3", "LIST"},
        {"host", 0, 0, texts, &filter->hosts, "Only these hosts", "NAME,..."},
        {"container", 0, 0, texts, &filter->containers,
         "Only an agent's processes in these containers", "ID,..."},
        {"pod", 0, 0, texts, &filter->pods, "Only those in these pods", "NAME,..."},
        {"element", 0, 0, texts, &filter->elements, "Only these elements or bins of a pipeline",
         "NAME|PATH,..."},
        {"stream", 0, 0, texts, &filter->streams,
         "Only a pipeline's streams from these sources or muxer pads", "NAME|N,..."},
        {"fps", 0, 0, text, &filter->fps,
         "The frame rate that they should have, in place of their caps'", "RATE"},
        {"from", 0, 0, text, &filter->from,
         "Start at 1.5s, -10m (from the end), 03:12 or an RFC 3339 time", "TIME"},
        {"to", 0, 0, text, &filter->to, "Stop before such a time", "TIME"},
        {"step", 0, 0, text, &reader->step,
         "Sum an agent's data over steps of this length (chosen)", "DURATION"},
        {"interpreter-frames", 0, 0, text, &reader->interpreter_frames,
         "An interpreter's own native frames; 'report' hides them", "show|hide"},
        {0},
    };
    g_autoptr(GOptionContext) parser = command_parser(command, options);
    g_option_context_add_main_entries(parser, shared, NULL);
    return command_parse(command, parser, argc, argv, error) &&
           parse_interpreter_frames(reader, error);
}

static bool narrow(Reader *reader, const FilterText *text, GError **error)
{
    if (reader->recording && !reader->type_name)
        reader->type_name = g_strdup(recording_property(reader->recording, DEFAULT_TYPE_PROPERTY));
    if (reader->recording &&
        reader_find_type(reader->recording, reader->type_name, &reader->type, error))
        reader->filter = filter_new(reader->recording, text, error);
    if (reader->filter && reader->hides_interpreters)
        reader->filter->stack_aliases = recording_hide_interpreters(reader->recording);
    return reader->filter != NULL;
}

static bool make_query(Reader *reader, GError **error)
{
    HistoryQuery *query = &reader->query;
    history_query_clear(query);
    if (!history_query_parse(query, reader->history, &reader->filter_text, error))
        return false;
    query->step_ns = history_query_step_ns(query, reader->step_count ?: READER_STEP_COUNT);
    query->sums_stacks_whole = !reader->needs_stack_times;
    query->merges_threads = reader->needs_no_threads;
    query->keeps_ids |= !reader->needs_no_ids;
    query->needs_only_stacks = reader->needs_no_ids;
    return command_read_duration("--step", reader->step, &query->step_ns, error);
}

bool reader_reopen(Reader *reader, GError **error)
{
    g_clear_pointer(&reader->filter, filter_free);
    g_clear_pointer(&reader->recording, recording_free);
    if (!make_query(reader, error))
        return false;
    reader->recording = history_recording(reader->history, &reader->query, error);
    if (!reader->recording ||
        (!reader->recording->threads->len &&
         !history_query_check_names(&reader->query, reader->history, error))) {
        g_clear_pointer(&reader->recording, recording_free);
        return false;
    }
    FilterText rest = reader->filter_text;
    rest.hosts = rest.containers = rest.pods = rest.processes = NULL;
    rest.from = rest.to = NULL;
    if (!narrow(reader, &rest, error)) {
        g_clear_pointer(&reader->recording, recording_free);
        return false;
    }
    /* With an end, as in any recording, what exited processes held is no longer in use. */
    if (reader->filter_text.to)
        reader->filter->to_ns = reader->recording->end_ns + 1;
    return true;
}

bool reader_open(Reader *reader, int file_count, char **files, GError **error)
{
    if (file_count + (reader->input != NULL) > 1) {
        return fail(error, ERROR_USAGE, "unexpected argument '%s': name only one recording.",
                    files[file_count - 1]);
    }
    const char *path = file_count ? files[0] : reader->input ? reader->input : DEFAULT_RECORDING;
    g_clear_pointer(&reader->history, history_free);
    if (history_is_at(path))
        return (reader->history = history_open(path, error)) && reader_reopen(reader, error);
    if (reader->step)
        return fail(error, ERROR_USAGE, "--step goes with an agent's data folder or a URL.");
    reader->recording = recording_open(path, error);
    return narrow(reader, &reader->filter_text, error);
}

bool reader_refuse_history(const Reader *reader, const char *command, const char *lack,
                           GError **error)
{
    return !reader->history ||
           fail(error, ERROR_INPUT,
                "'sonde %s' needs %s, and an agent keeps only sums. Make a recording with 'sonde "
                "record -p PID'.",
                command, lack);
}

Run *reader_take_run(Reader *reader, GError **error)
{
    if (reader->history)
        reader_warn(reader);
    return run_new(g_steal_pointer(&reader->recording), g_steal_pointer(&reader->filter),
                   reader->type, error);
}

void reader_warn(const Reader *reader)
{
    const char *unfinished = recording_state_warning(reader->recording);
    if (unfinished)
        command_say("warning: %s", unfinished);
    const GPtrArray *warnings = reader->recording->warnings;
    for (guint i = 0; reader->history && i < warnings->len; i++)
        command_say("warning: %s", (const char *)warnings->pdata[i]);
}

static bool is_standard_output(const char *path)
{
    return !path || g_str_equal(path, "-");
}

static bool is_part_of_recording(const Recording *recording, const struct stat *output)
{
    static const char *const suffixes[] = {"", "-wal", "-shm"};
    g_autofree char *real_path = realpath(recording->path, NULL);
    for (size_t i = 0; real_path && i < G_N_ELEMENTS(suffixes); i++) {
        g_autofree char *path = g_strconcat(real_path, suffixes[i], NULL);
        struct stat part;
        if (stat(path, &part) == 0 && part.st_dev == output->st_dev &&
            part.st_ino == output->st_ino)
            return true;
    }
    return false;
}

bool reader_spares(const Reader *reader, const char *path, GError **error)
{
    struct stat status;
    int result = is_standard_output(path) ? fstat(STDOUT_FILENO, &status) : stat(path, &status);
    return result < 0 || !is_part_of_recording(reader->recording, &status) ||
           fail(error, ERROR_USAGE,
                "the output would overwrite the recording %s. Choose another file.",
                reader->recording->path);
}

FILE *reader_open_output(const Reader *reader, const char *path, GError **error)
{
    if (reader && !reader_spares(reader, path, error))
        return NULL;
    if (is_standard_output(path))
        return stdout;
    int fd = output_overwrite(path, error);
    return fd < 0 ? NULL : fdopen(fd, "w");
}

bool reader_close_output(FILE *stream, const char *path, GError **error)
{
    bool written = fflush(stream) == 0 && !ferror(stream);
    if (stream != stdout)
        written &= fclose(stream) == 0;
    return written ||
           fail_errno(error, "cannot write %s", is_standard_output(path) ? "the output" : path);
}
