/* sonde check */
#include "analysis/compare/assertion.h"
#include "base/error.h"
#include "cli/json.h"
#include "cli/page.h"
#include "cli/reader.h"
#include "history/history.h"

static void print_judgement(const Page *page, const Judgement *judgement)
{
    g_autoptr(GString) text = g_string_new(judgement->assertion->text);
    if (judgement->figure) {
        g_string_append_printf(text, ": %s is %s", judgement->figure->key,
                               figure_format(judgement->unit, judgement->value).text);
    }
    if (judgement->problem)
        g_string_append_printf(text, "%s%s", judgement->figure ? ", but " : ": ",
                               judgement->problem);
    page_put(page, judgement->holds ? STYLE_FAINT : STYLE_ALERT,
             judgement->holds ? "ok    " : "FAIL  ");
    page_line(page, STYLE_PLAIN, text->str);
}

static json_t *judgement_json(const Judgement *judgement)
{
    return json_pack("{so sb so so ss so}", "assertion", json_text(judgement->assertion->text),
                     "passed", judgement->holds, "figure",
                     json_text(judgement->figure ? judgement->figure->key : NULL), "value",
                     json_number(judgement->value), "unit", judgement->unit, "problem",
                     json_text(judgement->problem));
}

static int print_judgements(const GArray *judgements, bool as_json)
{
    json_auto_t *list = json_array();
    bool all_hold = true;
    for (guint i = 0; i < judgements->len; i++) {
        const Judgement *judgement = &g_array_index(judgements, Judgement, i);
        all_hold &= judgement->holds;
        if (as_json)
            json_array_append_new(list, judgement_json(judgement));
        else
            print_judgement(&(Page){stdout, command_may_colour(stdout)}, judgement);
    }
    if (as_json)
        json_print(json_pack("{sb sO}", "passed", all_hold, "results", list), stdout);
    return all_hold ? 0 : EXIT_CHECK_FAILED;
}

static void print_figures(const Figures *figures)
{
    for (guint i = 0; i < figures->all->len; i++) {
        const Figure *figure = &g_array_index(figures->all, Figure, i);
        printf("%12s  %s\n", figure_format(figure->unit, figure->value).text, figure->key);
    }
}

static bool parse_all(char **texts, GArray *assertions, GError **error)
{
    for (; texts && *texts; texts++) {
        Assertion assertion;
        if (!assertion_parse(*texts, &assertion, error))
            return false;
        g_array_append_val(assertions, assertion);
    }
    return true;
}

static int run(const Command *command, int argc, char **argv)
{
    g_auto(GStrv) texts = NULL;
    gboolean as_json = false, lists = false;
    const GOptionEntry options[] = {
        {"assert", 0, 0, G_OPTION_ARG_FILENAME_ARRAY, &texts,
         "A limit that must hold; may be repeated", "EXPRESSION"},
        {"list", 0, 0, G_OPTION_ARG_NONE, &lists, "List the recording's figures", NULL},
        {"json", 0, 0, G_OPTION_ARG_NONE, &as_json, "Print one JSON object", NULL},
        {0},
    };
    g_auto(Reader) reader = {.hides_interpreters = true};
    g_autoptr(GError) error = NULL;
    g_autoptr(GArray) assertions = g_array_new(FALSE, FALSE, sizeof(Assertion));
    g_array_set_clear_func(assertions, (GDestroyNotify)assertion_clear);
    if (!reader_parse(&reader, command, options, &argc, &argv, &error) ||
        !parse_all(texts, assertions, &error))
        return command_fail(error);
    /* "--assert A B" gives two. */
    for (; argc > 1 && strpbrk(argv[argc - 1], "<>=") &&
           !g_file_test(argv[argc - 1], G_FILE_TEST_EXISTS) && !history_is_at(argv[argc - 1]);
         argc--) {
        if (!parse_all((char *[]){argv[argc - 1], NULL}, assertions, &error))
            return command_fail(error);
    }
    if (lists == (assertions->len > 0)) {
        command_say("give --assert 'span:control.p99<2ms' or the like, or else --list.");
        return EXIT_BAD_INPUT;
    }
    g_autoptr(Run) analysed =
        reader_open(&reader, argc - 1, argv + 1, &error) ? reader_take_run(&reader, &error) : NULL;
    g_autoptr(GArray) judgements = judgements_new();
    for (guint i = 0; !error && i < assertions->len; i++)
        assertion_judge(&g_array_index(assertions, Assertion, i), analysed, judgements, &error);
    if (error || !analysed)
        return command_fail(error);
    if (lists)
        print_figures(analysed->figures);
    return lists ? 0 : print_judgements(judgements, as_json);
}

const Command check_command = {
    .name = "check",
    .arguments = "[FILE]",
    .summary = "Test a recording against limits",
    .examples = "  sonde check --assert 'span:control.p99<2ms' --assert 'fps>=25'\n"
                "  sonde check --assert 'memory.peak<512M' --assert 'element:*.p95<=40ms'\n"
                "  sonde check --list\n\n"
                "The exit status is 1 if a limit is broken, or its figure is missing or lossy.\n",
    .run = run,
};
