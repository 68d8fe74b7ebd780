/* sonde export */
#include <unistd.h>

#include "base/error.h"
#include "cli/reader.h"
#include "formats/format.h"

static bool export(Reader *reader, const Format *format, const char *path, GError **error)
{
    g_autoptr(Profile) profile = profile_query(reader->filter, reader->type, error);
    FILE *stream = profile ? reader_open_output(reader, path, error) : NULL;
    if (!stream)
        return false;
    reader_warn(reader);
    if (!profile->count)
        command_say("warning: the recording has no CPU samples");
    bool written = format->is_binary && isatty(fileno(stream))
                       ? fail(error, ERROR_USAGE,
                              "%s is binary, and would garble the terminal. Name a file with -o.",
                              format->name)
                       : format->write(profile, stream, error);
    return reader_close_output(stream, path, written ? error : NULL) && written;
}

static int run(const Command *command, int argc, char **argv)
{
    g_autofree char *format_name = NULL, *path = NULL;
    const GOptionEntry options[] = {
        {"format", 'f', 0, G_OPTION_ARG_FILENAME, &format_name,
         "folded, svg or pprof (default: by OUT's extension)", "FORMAT"},
        {"output", 'o', 0, G_OPTION_ARG_FILENAME, &path, "Write to OUT, not standard output",
         "OUT"},
        {0},
    };
    g_auto(Reader) reader = {0};
    g_autoptr(GError) error = NULL;
    if (!reader_parse(&reader, command, options, &argc, &argv, &error))
        return command_fail(error);
    const Format *format = format_find(format_name, path, &error);
    if (!format || !reader_open(&reader, argc - 1, argv + 1, &error) ||
        !export(&reader, format, path, &error))
        return command_fail(error);
    return 0;
}

const Command export_command = {
    .name = "export",
    .arguments = "[FILE]",
    .summary = "Write a recording as a flame graph, folded stacks or pprof",
    .examples = "  sonde export -o flame.svg\n"
                "  sonde export --format folded --process xz --from 2s\n"
                "  sonde export run.sonde -o cpu.pprof && go tool pprof -top cpu.pprof\n",
    .run = run,
};
