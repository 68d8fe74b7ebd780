/* sonde why */
#include "base/error.h"
#include "cli/reader.h"
#include "cli/why_output.h"

static int explain(const Reader *reader, const WhyOptions *options, bool as_json,
                   bool fails_if_late)
{
    g_autoptr(GError) error = NULL;
    g_autoptr(Why) why = why_new(reader->filter, options, &error);
    FILE *stream = why ? reader_open_output(reader, NULL, &error) : NULL;
    if (!stream)
        return command_fail(error);
    if (as_json)
        why_print_json(why, json_object(), stream);
    else
        why_print(why, &(Page){stream, command_may_colour(stream)});
    if (!reader_close_output(stream, NULL, &error))
        return command_fail(error);
    return fails_if_late && (why->miss_count || why->is_partial) ? EXIT_CHECK_FAILED : 0;
}

static int list_misses(const Reader *reader, const WhyOptions *options, bool as_json,
                       bool fails_if_late)
{
    g_autoptr(GError) error = NULL;
    int64_t late_count;
    reader_warn(reader);
    if (!why_print_history(reader->filter, options, as_json,
                           &(Page){stdout, command_may_colour(stdout)}, &late_count, &error) ||
        !reader_close_output(stdout, NULL, &error))
        return command_fail(error);
    return fails_if_late && late_count ? EXIT_CHECK_FAILED : 0;
}

static int run(const Command *command, int argc, char **argv)
{
    g_autofree char *span = NULL, *deadline = NULL, *period = NULL;
    gboolean as_json = FALSE, fails_if_late = FALSE;
    const GOptionEntry entries[] = {
        {"span", 0, 0, G_OPTION_ARG_FILENAME, &span, "Examine the spans with this name", "NAME"},
        {"deadline", 0, 0, G_OPTION_ARG_FILENAME, &deadline,
         "A longer span is late, whatever its own deadline", "DURATION"},
        {"period", 0, 0, G_OPTION_ARG_FILENAME, &period,
         "The loop's period: a span that starts late is a miss too", "DURATION"},
        {"json", 0, 0, G_OPTION_ARG_NONE, &as_json, "Print one JSON object", NULL},
        {"fail", 0, 0, G_OPTION_ARG_NONE, &fails_if_late,
         "Exit with 1 if any span is late, or some were not timed", NULL},
        {0},
    };
    g_auto(Reader) reader = {0};
    g_autoptr(GError) error = NULL;
    WhyOptions options = {0};
    if (!reader_parse(&reader, command, entries, &argc, &argv, &error) ||
        !command_read_duration("--deadline", deadline, &options.deadline_ns, &error) ||
        !command_read_duration("--period", period, &options.period_ns, &error) ||
        !reader_open(&reader, argc - 1, argv + 1, &error))
        return command_fail(error);
    options.span = span;
    return (reader.history ? list_misses : explain)(&reader, &options, as_json, fails_if_late);
}

const Command why_command = {
    .name = "why",
    .arguments = "[FILE]",
    .summary = "Explain each span that missed its deadline",
    .examples = "  sudo sonde record --sched -- ./robot && sonde why\n"
                "  sudo sonde record --sched --trace render -- ./game\n"
                "  sonde why --deadline 16ms --period 16.7ms\n"
                "  sonde why --span control --fail\n\n"
                "With no deadline, in the program or here, it explains the outliers.\n"
                "In an agent's data it only lists the missed deadlines.\n",
    .run = run,
};
