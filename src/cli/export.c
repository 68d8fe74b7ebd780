/* sonde export */
#include <unistd.h>

#include "base/error.h"
#include "cli/reader.h"
#include "formats/csv.h"
#include "formats/format.h"

static bool check_table(const Format *format, const char *table, GError **error)
{
    if (table && format != &format_csv)
        return fail(error, ERROR_USAGE, "--table is for --format csv.");
    return !table || csv_check_table(table, error);
}

static bool export(Reader *reader, const Format *format, const char *path, const char *table,
                   GError **error)
{
    g_autoptr(Profile) profile = NULL;
    if (format->write) {
        profile = profile_query(reader->filter, reader->type, error);
        if (!profile)
            return false;
    }
    FILE *stream = reader_open_output(reader, path, error);
    if (!stream)
        return false;
    reader_warn(reader);
    g_autofree char *sampled = recording_list_events(reader->recording);
    if (profile && *sampled && !reader->type_name)
        command_say("this is CPU time; --type EVENT gives the stacks of %s", sampled);
    if (profile && !profile->entries->len && profile_type_is_memory(profile->type)) {
        command_say("all the memory that was recorded had been freed");
    } else if (profile && !profile->count) {
        command_say("warning: the recording has no CPU samples%s",
                    reader->recording->probes->len ? "; --format perfetto and csv hold its probes"
                                                   : "");
    }
    if (reader->history && format == &format_perfetto)
        command_say("a timeline of an agent's sums has counters and late spans, but no stacks");
    Export events = {reader->filter, reader->type_name ? &reader->type : NULL, table, stream};
    bool written = format->is_binary && isatty(fileno(stream))
                       ? fail(error, ERROR_USAGE,
                              "%s is binary, and would garble the terminal. Name a file with -o.",
                              format->name)
                   : profile ? format->write(profile, stream, error)
                             : format->write_events(&events, error);
    return reader_close_output(stream, path, written ? error : NULL) && written;
}

static int run(const Command *command, int argc, char **argv)
{
    g_autofree char *format_name = NULL, *path = NULL, *table = NULL;
    const GOptionEntry options[] = {
        {"format", 'f', 0, G_OPTION_ARG_FILENAME, &format_name,
         "folded, svg, pprof, perfetto, csv or dot (default: by OUT's extension)", "FORMAT"},
        {"output", 'o', 0, G_OPTION_ARG_FILENAME, &path, "Write to OUT, not standard output",
         "OUT"},
        {"table", 0, 0, G_OPTION_ARG_FILENAME, &table,
         "For csv: spans, span-summary, counters, tallies, events, memory, readings, samples, or a "
         "measure of pipelines such as proctime",
         "TABLE"},
        {0},
    };
    g_auto(Reader) reader = {0};
    g_autoptr(GError) error = NULL;
    if (!reader_parse(&reader, command, options, &argc, &argv, &error))
        return command_fail(error);
    const Format *format = format_find(format_name, path, &error);
    reader.needs_stack_times = format == &format_csv;
    reader.needs_no_ids = reader.needs_no_threads =
        format == &format_folded || format == &format_svg;
    if (!format || !check_table(format, table, &error) ||
        !reader_open(&reader, argc - 1, argv + 1, &error) ||
        !export(&reader, format, path, table, &error))
        return command_fail(error);
    return 0;
}

const Command export_command = {
    .name = "export",
    .arguments = "[FILE]",
    .summary = "Write a recording as a flame graph, a timeline, folded stacks, pprof, CSV or DOT",
    .examples = "  sonde export -o flame.svg\n"
                "  sonde export -o timeline.pftrace      # for ui.perfetto.dev\n"
                "  sonde export --format csv --table span-summary\n"
                "  sonde export --format folded --process xz --from 2s\n"
                "  sonde export run.sonde -o cpu.pprof && go tool pprof -top cpu.pprof\n",
    .run = run,
};
