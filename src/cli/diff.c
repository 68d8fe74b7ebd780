/* sonde diff */
#include <glob.h>

#include "base/error.h"
#include "base/text.h"
#include "cli/diff_output.h"
#include "cli/reader.h"
#include "formats/svg.h"
#include "view/page.h"
#include "view/profile.h"

#define DEFAULT_ROW_LIMIT 15

/* As typed. */
static struct {
    char *output;
    char *fail_above;
    char *per;
    char *ranges[2];
    FilterText sides[2]; /* only their names */
    gboolean as_json;
    gboolean shows_all;
    int row_limit;
} flags = {.row_limit = DEFAULT_ROW_LIMIT};

/* clang-format off */
#define SIDE_ENTRY(name, list, help)                                                               \
    {name, 0, 0, G_OPTION_ARG_FILENAME_ARRAY, &flags.list, help, "NAME,..."}
/* clang-format on */

static const GOptionEntry entries[] = {
    {"fail-above", 0, 0, G_OPTION_ARG_FILENAME, &flags.fail_above,
     "Exit with 1 if a main figure is worse by more than this, beyond its noise", "PERCENT"},
    {"per", 0, 0, G_OPTION_ARG_FILENAME, &flags.per, "Divide costs by this unit of work (chosen)",
     "run|second|SPAN"},
    {"before", 0, 0, G_OPTION_ARG_FILENAME, &flags.ranges[0], "Only this time of the first side",
     "FROM..TO"},
    {"after", 0, 0, G_OPTION_ARG_FILENAME, &flags.ranges[1], "Only this time of the second side",
     "FROM..TO"},
    SIDE_ENTRY("before-host", sides[0].hosts, "--host, for the first side alone"),
    SIDE_ENTRY("after-host", sides[1].hosts, "--host, for the second side alone"),
    SIDE_ENTRY("before-process", sides[0].processes, "--process, for the first side alone"),
    SIDE_ENTRY("after-process", sides[1].processes, "--process, for the second side alone"),
    SIDE_ENTRY("before-container", sides[0].containers, "--container, for the first side alone"),
    SIDE_ENTRY("after-container", sides[1].containers, "--container, for the second side alone"),
    SIDE_ENTRY("before-pod", sides[0].pods, "--pod, for the first side alone"),
    SIDE_ENTRY("after-pod", sides[1].pods, "--pod, for the second side alone"),
    {"output", 'o', 0, G_OPTION_ARG_FILENAME, &flags.output,
     "Also write a page, or a differential flame graph", "OUT.html|OUT.svg"},
    {"limit", 0, 0, G_OPTION_ARG_INT, &flags.row_limit, "Show N functions (15)", "N"},
    {"all", 0, 0, G_OPTION_ARG_NONE, &flags.shows_all, "Show every percentile and counter", NULL},
    {"json", 0, 0, G_OPTION_ARG_NONE, &flags.as_json, "Print one JSON object", NULL},
    {0},
};

/* A word is a file, or several parted by commas, each of which may be a glob. */
static void add_paths(GPtrArray *paths, const char *word)
{
    bool exists = g_file_test(word, G_FILE_TEST_EXISTS) || history_is_at(word);
    g_auto(GStrv) parts = g_strsplit(word, ",", exists ? 1 : -1);
    for (char **part = parts; *part; part++) {
        glob_t found = {0};
        if (exists || glob(*part, 0, NULL, &found) != 0)
            g_ptr_array_add(paths, g_strdup(*part));
        for (size_t i = 0; i < found.gl_pathc; i++)
            g_ptr_array_add(paths, g_strdup(found.gl_pathv[i]));
        globfree(&found);
    }
}

static bool is_narrowed(int side)
{
    const FilterText *own = &flags.sides[side];
    return flags.ranges[side] || own->hosts || own->processes || own->containers || own->pods;
}

static bool find_sides(int count, char **words, GPtrArray *const paths[2], GError **error)
{
    int middle = 0;
    while (middle < count && !g_str_equal(words[middle], "vs"))
        middle++;
    bool is_split = middle < count, is_within_one = is_narrowed(0) && is_narrowed(1);
    for (int i = 0; i < count && (is_split || count == 2); i++) {
        if (i != middle)
            add_paths(paths[is_split ? i > middle : i], words[i]);
    }
    for (int side = 0; side < 2 && is_within_one && count < 2; side++)
        add_paths(paths[side], count ? words[0] : DEFAULT_RECORDING);
    if (!paths[0]->len && count == 1 && history_is_at(words[0]))
        return fail(error, ERROR_USAGE,
                    "say what to compare there: --before A..B --after C..D, or such as "
                    "--before-host NAME --after-host NAME.");
    return (paths[0]->len && paths[1]->len) ||
           fail(error, ERROR_USAGE,
                "name two recordings, or several a side with 'vs' between: sonde diff old-*.sonde "
                "vs new-*.sonde");
}

static bool load_side(Reader *reader, const GPtrArray *paths, int side, GPtrArray *runs,
                      GError **error)
{
    const char *range = flags.ranges[side];
    const char *dots = range ? strstr(range, "..") : NULL;
    if (range && !dots)
        return fail(error, ERROR_USAGE, "'%s' is not a range of time, such as 10s..20s.", range);
    FilterText *filter = &reader->filter_text;
    g_autofree char *from = dots && dots > range ? g_strndup(range, dots - range) : NULL;
    FilterText common = *filter;
    filter->hosts = flags.sides[side].hosts ?: filter->hosts;
    filter->processes = flags.sides[side].processes ?: filter->processes;
    filter->containers = flags.sides[side].containers ?: filter->containers;
    filter->pods = flags.sides[side].pods ?: filter->pods;
    filter->from = dots ? from : filter->from;
    filter->to = !dots ? filter->to : dots[2] ? (char *)dots + 2 : NULL;
    for (guint i = 0; i < paths->len && runs->len == i; i++) {
        Run *run = reader_open(reader, 1, (char **)&paths->pdata[i], error) &&
                           reader_spares(reader, flags.output, error)
                       ? reader_take_run(reader, error)
                       : NULL;
        if (run)
            g_ptr_array_add(runs, run);
    }
    *filter = common;
    return runs->len == paths->len;
}

static bool read_flags(double *limit_percent, GError **error)
{
    char *unit = "";
    *limit_percent = flags.fail_above ? g_ascii_strtod(flags.fail_above, &unit) : NAN;
    if (flags.fail_above &&
        (unit == flags.fail_above || !(*limit_percent >= 0) || (*unit && !g_str_equal(unit, "%"))))
        return fail(error, ERROR_USAGE, "--fail-above takes a percentage, not '%s'.",
                    flags.fail_above);
    if (flags.output && !text_has_extension(flags.output, ".html") &&
        !text_has_extension(flags.output, ".svg"))
        return fail(error, ERROR_USAGE, "-o takes a file that ends in .html or .svg.");
    return flags.row_limit > 0 || fail(error, ERROR_USAGE, "--limit must be 1 or more.");
}

static bool write_output(const Diff *diff, double limit_percent, GError **error)
{
    FILE *stream = reader_open_output(NULL, flags.output, error);
    if (!stream)
        return false;
    const Run *model = diff->sides[1]->pdata[0];
    g_autoptr(DiffTree) merged = diff_tree_new(diff);
    if (text_has_extension(flags.output, ".svg")) {
        svg_write_difference(model->profile, merged, stream);
    } else {
        json_auto_t *data = json_pack("{so so}", "diff", diff_to_json(diff, limit_percent),
                                      "profile", view_difference(merged));
        view_page_write("sonde diff", data, stream);
    }
    return reader_close_output(stream, flags.output, error);
}

static bool has_gate(const Diff *diff)
{
    for (guint i = 0; i < diff->changes->len; i++) {
        if (g_array_index(diff->changes, Change, i).gates)
            return true;
    }
    return false;
}

static int run(const Command *command, int argc, char **argv)
{
    g_auto(Reader) reader = {.hides_interpreters = true};
    g_autoptr(GError) error = NULL;
    g_autoptr(GPtrArray) first = g_ptr_array_new_with_free_func(g_free),
                         second = g_ptr_array_new_with_free_func(g_free);
    g_autoptr(GPtrArray) before = g_ptr_array_new_with_free_func((GDestroyNotify)run_free);
    g_autoptr(GPtrArray) after = g_ptr_array_new_with_free_func((GDestroyNotify)run_free);
    double limit_percent;
    if (!reader_parse(&reader, command, entries, &argc, &argv, &error) ||
        !read_flags(&limit_percent, &error) ||
        !find_sides(argc - 1, argv + 1, (GPtrArray *[]){first, second}, &error) ||
        !load_side(&reader, first, 0, before, &error) ||
        !load_side(&reader, second, 1, after, &error))
        return command_fail(error);
    g_autoptr(Diff) diff = diff_new(before, after, flags.per, &error);
    if (diff && flags.fail_above && !has_gate(diff) && !diff->is_untrusted)
        error_set(&error, ERROR_INPUT,
                  "the sides have no CPU time, span, frame rate or peak of memory in common for "
                  "--fail-above to test.");
    if (error || !diff || (flags.output && !write_output(diff, limit_percent, &error)))
        return command_fail(error);
    if (flags.as_json)
        json_print(diff_to_json(diff, limit_percent), stdout);
    else
        diff_print(diff, limit_percent, flags.row_limit, flags.shows_all,
                   &(Page){stdout, command_may_colour(stdout)});
    return diff_fails(diff, limit_percent) ? EXIT_CHECK_FAILED : 0;
}

const Command diff_command = {
    .name = "diff",
    .arguments = "BEFORE AFTER",
    .summary = "Compare recordings before and after a change",
    .examples = "  sonde diff recording.sonde.old recording.sonde -o diff.html\n"
                "  sonde diff old-*.sonde vs new-*.sonde --fail-above 5\n"
                "  sonde diff run.sonde --before 0s..10s --after 50s..60s\n"
                "  sonde diff /var/lib/sonde --process api --before 02:00..03:00 --after -10m..\n"
                "  sonde diff http://clickhouse:8123 --before-host robot1 --after-host robot2\n\n"
                "A side may also be files parted by commas, or a quoted glob.\n",
    .run = run,
};
