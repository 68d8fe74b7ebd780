/* sonde import */
#include "import/import.h"

#include "base/clock.h"
#include "base/error.h"
#include "base/text.h"
#include "base/units.h"
#include "cli/command.h"

#define MAX_INTERVAL_NS (86400 * NS_PER_S)
#define MAX_FREQUENCY_HZ 1000000

static bool read_type(const char *name, ProfileType *type, GError **error)
{
    for (*type = 0; *type < PROFILE_TYPE_COUNT; (*type)++) {
        if (!name || g_str_equal(name, profile_type_name(*type)))
            return true;
    }
    return fail(error, ERROR_USAGE, "'%s' is not a profile type, such as off-cpu or mem-alloc.",
                name);
}

static bool check(const ImportOptions *options, int argc, GError **error)
{
    if (argc != 2)
        return fail(error, ERROR_USAGE, "name one file to import, or - for standard input.");
    return (options->frequency_hz >= 0 && options->frequency_hz <= MAX_FREQUENCY_HZ &&
            options->cpu_count >= 0 && options->interval_ns <= MAX_INTERVAL_NS) ||
           fail(error, ERROR_USAGE,
                "-F takes 1 to 1000000, --cpus 1 or more, and --interval at most 1d.");
}

static int run(const Command *command, int argc, char **argv)
{
    g_autofree char *output = NULL, *format = NULL, *type = NULL, *process = NULL, *interval = NULL;
    ImportOptions options = {0};
    const GOptionEntry entries[] = {
        {"output", 'o', 0, G_OPTION_ARG_FILENAME, &output,
         "Where to write (" DEFAULT_RECORDING "); an existing file is kept as FILE.old", "FILE"},
        {"format", 'f', 0, G_OPTION_ARG_FILENAME, &format,
         "folded, perf, pprof, gstreamer, tegrastats or vmstat (recognised)", "FORMAT"},
        {"type", 0, 0, G_OPTION_ARG_FILENAME, &type, "What folded stacks measure (cpu)", "TYPE"},
        {"process", 0, 0, G_OPTION_ARG_FILENAME, &process,
         "The process of folded stacks that begin with a function", "NAME"},
        {"freq", 'F', 0, G_OPTION_ARG_INT, &options.frequency_hz,
         "How often folded stacks were sampled, which gives their CPU time", "HZ"},
        {"interval", 0, 0, G_OPTION_ARG_FILENAME, &interval,
         "The time between the rows of vmstat or tegrastats (by their dates, or 1s)", "DURATION"},
        {"cpus", 0, 0, G_OPTION_ARG_INT, &options.cpu_count, "How many CPUs vmstat's machine had",
         "N"},
        {0},
    };
    g_autoptr(GError) error = NULL;
    g_autoptr(GOptionContext) parser = command_parser(command, entries);
    if (!command_parse(command, parser, &argc, &argv, &error) ||
        !read_type(type, &options.type, &error) ||
        !command_read_duration("--interval", interval, &options.interval_ns, &error) ||
        !check(&options, argc, &error))
        return command_fail(error);
    options.format = format;
    options.process = process;
    const char *path = output ? output : DEFAULT_RECORDING;
    ImportResult result;
    if (!import_file(argv[1], path, &options, &result, &error))
        return command_fail(error);
    for (guint i = 0; i < result.warnings->len; i++)
        command_say("warning: %s", (const char *)result.warnings->pdata[i]);
    g_ptr_array_unref(result.warnings);
    g_autofree char *word = text_shell_words((const char *[]){path, NULL});
    command_say("wrote %s (%s; %s: %s). Next: sonde report %s", path, result.importer->name,
                result.importer->unit, units_count(result.count).text, word);
    return 0;
}

const Command import_command = {
    .name = "import",
    .arguments = "INPUT",
    .summary = "Make a recording from folded stacks, perf script, pprof or a log",
    .examples = "  sonde import stacks.folded -o run.sonde && sonde report run.sonde -o run.html\n"
                "  perf script | sonde import -\n"
                "  sonde import cpu.pprof\n\n"
                "Logs are those of GstShark, GStreamer's latency tracer, tegrastats and vmstat.\n"
                "Any input may be gzipped.\n",
    .run = run,
};
