/* sonde suggest. Only the command goes to standard output, so that a shell can run it. */
#include "analysis/report.h"
#include "analysis/suggestion.h"
#include "base/error.h"
#include "base/text.h"
#include "base/units.h"
#include "cli/page.h"
#include "cli/reader.h"

#define DEFAULT_PERCENT 80
#define DEFAULT_LIMIT 10
#define MAX_LIMIT 256 /* what --trace takes */
#define NAME_COLUMNS 62
#define BINARY_COLUMNS 26

static const char *const obstacles[UNTRACEABLE_COUNT] = {
    [UNTRACEABLE_KERNEL] = "the kernel",
    [UNTRACEABLE_INLINED] = "inlined functions",
    [UNTRACEABLE_UNNAMED] = "code without symbols",
    [UNTRACEABLE_GENERATED] = "scripts, JIT code, the vDSO or PLT stubs",
    [UNTRACEABLE_GO] = "Go, whose moving stacks a return probe would break",
    [UNTRACEABLE_ENTRY] = "functions that start a thread and never return",
};

/* "12.0% in the kernel, 3.1% in inlined functions", as a new string. */
static char *list_obstacles(const int64_t *samples, int64_t total)
{
    GString *text = g_string_new(NULL);
    for (Untraceable obstacle = 0; obstacle < UNTRACEABLE_COUNT; obstacle++) {
        if (samples[obstacle]) {
            g_string_append_printf(text, "%s%.1f%% in %s", text->len ? "; " : "",
                                   100 * report_share(samples[obstacle], total),
                                   obstacles[obstacle]);
        }
    }
    return g_string_free(text, FALSE);
}

static void print_chosen(const Page *page, const Suggestion *suggestion, int64_t total)
{
    const Candidate *chosen = (const Candidate *)suggestion->chosen->data;
    guint count = suggestion->chosen->len;
    g_autofree char *title = g_strdup_printf("%u function%s %.1f%% of the CPU time (%s samples)",
                                             count, count == 1 ? " holds" : "s hold",
                                             100 * report_share(suggestion->chosen_samples, total),
                                             units_count(total).text);
    page_line(page, STYLE_STRONG, title);
    size_t width = 0;
    for (guint i = 0; i < count; i++) {
        g_autofree char *name = page_shorten(chosen[i].function, NAME_COLUMNS);
        width = MAX(width, page_width(name));
    }
    for (guint i = 0; i < count; i++) {
        g_autofree char *binary = page_shorten(chosen[i].binary, BINARY_COLUMNS);
        fprintf(page->stream, "%7.1f%%  ", 100 * report_share(chosen[i].samples, total));
        page_cell(page, STYLE_PLAIN, chosen[i].function, width);
        fputs("  ", page->stream);
        page_line(page, STYLE_FAINT, binary);
    }
}

static void explain(const Suggestion *suggestion, int64_t total)
{
    Page page = {stderr, command_may_colour(stderr)};
    print_chosen(&page, suggestion, total);
    g_autofree char *charged = list_obstacles(suggestion->charged_to_caller, total);
    g_autofree char *left_out = list_obstacles(suggestion->left_out, total);
    fputc('\n', stderr);
    if (*charged)
        page_item(&page, STYLE_FAINT, "Charged", "to the nearest caller that can be traced: %s",
                  charged);
    if (*left_out)
        page_item(&page, STYLE_FAINT, "Left out", "with no such caller: %s", left_out);
    if (suggestion->other_count) {
        page_item(&page, STYLE_FAINT, "The rest",
                  "%.1f%% in %s lighter function%s; --share and --limit take more",
                  100 * report_share(suggestion->other_samples, total),
                  units_count(suggestion->other_count).text,
                  suggestion->other_count == 1 ? "" : "s");
    }
    if (*charged || *left_out || suggestion->other_count)
        fputc('\n', stderr);
}

/* The arguments of `record` that name the recording's target again, as a new string. */
static char *target_arguments(const Recording *recording)
{
    const char *command = recording_property(recording, "command");
    const char *target = recording_property(recording, "target");
    if (command) {
        g_autofree char *printable = text_printable(command);
        return g_strconcat("-- ", printable, NULL);
    }
    if (target && g_str_has_prefix(target, "cgroup "))
        return text_shell_words((const char *[]){"--cgroup", target + strlen("cgroup "), NULL});
    if (target &&
        g_regex_match_simple("^process(es)? [0-9]+(, [0-9]+)*\\z", target, G_REGEX_RAW, 0)) {
        g_auto(GStrv) pids = g_strsplit(strchr(target, ' ') + 1, " ", -1);
        g_autofree char *list = g_strjoinv("", pids);
        return g_strconcat("-p ", list, NULL);
    }
    return g_strdup("-p PID");
}

static void print_command(const Suggestion *suggestion, const Recording *recording, FILE *stream)
{
    fputs("sonde record", stream);
    for (guint i = 0; i < suggestion->chosen->len; i++) {
        const char *pattern = g_array_index(suggestion->chosen, Candidate, i).pattern;
        g_autofree char *words = text_shell_words((const char *[]){"--trace", pattern, NULL});
        fprintf(stream, " %s", words);
    }
    g_autofree char *target = target_arguments(recording);
    fprintf(stream, " %s\n", target);
}

static bool suggest(const Reader *reader, int percent, int limit, GError **error)
{
    g_autoptr(Profile) profile = profile_query(reader->filter, reader->type, error);
    if (!profile)
        return false;
    if (!profile->count) {
        return fail(error, ERROR_INPUT,
                    "there are no CPU samples to choose from. Record without --no-cpu, for longer, "
                    "or at a higher rate with -F.");
    }
    reader_warn(reader);
    g_autoptr(Suggestion) suggestion = suggestion_new(profile, percent, limit);
    if (!suggestion->chosen->len) {
        g_autofree char *left_out = list_obstacles(suggestion->left_out, profile->count);
        return fail(error, ERROR_INPUT,
                    "no function in this profile can be traced: %s. If symbols are missing, "
                    "install them and run 'sonde symbolize'; otherwise add probes with sonde.h.",
                    left_out);
    }
    FILE *stream = reader_open_output(reader, NULL, error);
    if (!stream)
        return false;
    explain(suggestion, profile->count);
    print_command(suggestion, reader->recording, stream);
    return reader_close_output(stream, NULL, error);
}

static int run(const Command *command, int argc, char **argv)
{
    int percent = DEFAULT_PERCENT, limit = DEFAULT_LIMIT;
    const GOptionEntry options[] = {
        {"share", 0, 0, G_OPTION_ARG_INT, &percent, "Cover this much of the time (default 80)",
         "PERCENT"},
        {"limit", 0, 0, G_OPTION_ARG_INT, &limit, "Choose at most N functions (default 10)", "N"},
        {0},
    };
    g_auto(Reader) reader = {0};
    g_autoptr(GError) error = NULL;
    if (!reader_parse(&reader, command, options, &argc, &argv, &error))
        return command_fail(error);
    if (percent < 1 || percent > 100)
        error_set(&error, ERROR_USAGE, "--share takes 1 to 100.");
    else if (limit < 1 || limit > MAX_LIMIT)
        error_set(&error, ERROR_USAGE, "--limit takes 1 to %d.", MAX_LIMIT);
    else if (reader.type != PROFILE_CPU)
        error_set(&error, ERROR_USAGE, "suggest reads CPU samples only. Leave out --type.");
    bool done =
        !error && reader_open(&reader, argc - 1, argv + 1, &error) &&
        reader_refuse_history(&reader, "suggest", "the symbols of functions", &error) &&
        (g_strcmp0(recording_property(reader.recording, IMPORT_FORMAT_PROPERTY), "folded") != 0 ||
         fail(&error, ERROR_INPUT,
              "folded stacks name no binaries to trace. Use a profile of 'sonde record'.")) &&
        suggest(&reader, percent, limit, &error);
    return done ? 0 : command_fail(error);
}

const Command suggest_command = {
    .name = "suggest",
    .arguments = "[FILE]",
    .summary = "Print a command that times a CPU profile's hottest functions exactly",
    .examples = "  sudo sonde record -- ./app && sonde suggest\n"
                "  sonde suggest --thread encoder --share 95\n\n"
                "The command goes to standard output, and the reasons for it to standard error.\n",
    .run = run,
};
