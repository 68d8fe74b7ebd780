/* sonde doctor */
#include "cli/command.h"
#include "cli/json.h"
#include "cli/page.h"
#include "doctor/check.h"

#define HEALTH_COLUMNS 9
#define NAME_COLUMNS 14

static void print_check(const Page *page, const Check *check)
{
    static const Style styles[] = {STYLE_PLAIN, STYLE_ALERT, STYLE_ALERT, STYLE_FAINT};
    page_cell(page, styles[check->health], health_name(check->health), HEALTH_COLUMNS);
    page_cell(page, STYLE_STRONG, check->name, NAME_COLUMNS);
    page_wrap(page, HEALTH_COLUMNS + NAME_COLUMNS, check->detail);
    if (check->remedy) {
        fprintf(page->stream, "%*s →", HEALTH_COLUMNS + NAME_COLUMNS, "");
        page_wrap(page, HEALTH_COLUMNS + NAME_COLUMNS + 2, check->remedy);
    }
}

static json_t *check_json(const Check *check)
{
    return json_pack("{ss ss so so}", "name", check->name, "status", health_name(check->health),
                     "detail", json_text(check->detail), "remedy", json_text(check->remedy));
}

static int run(const Command *command, int argc, char **argv)
{
    g_autofree char *python = NULL;
    gboolean as_json = false;
    const GOptionEntry options[] = {
        {"python", 0, 0, G_OPTION_ARG_FILENAME, &python,
         "Check this Python's PyTorch against the CUDA driver (python3)", "PATH"},
        {"json", 0, 0, G_OPTION_ARG_NONE, &as_json, "Print one JSON object", NULL},
        {0},
    };
    g_autoptr(GError) error = NULL;
    g_autoptr(GOptionContext) parser = command_parser(command, options);
    if (!command_parse(command, parser, &argc, &argv, &error))
        return command_fail(error);
    if (argc > 1) {
        command_say("doctor takes no arguments. See 'sonde doctor --help'.");
        return EXIT_BAD_INPUT;
    }
    g_autoptr(GArray) checks = doctor_examine(python);
    json_t *list = as_json ? json_array() : NULL;
    for (guint i = 0; i < checks->len; i++) {
        if (as_json)
            json_array_append_new(list, check_json(&g_array_index(checks, Check, i)));
        else
            print_check(&(Page){stdout, command_may_colour(stdout)},
                        &g_array_index(checks, Check, i));
    }
    if (as_json)
        json_print(json_pack("{so}", "checks", list), stdout);
    return 0;
}

const Command doctor_command = {
    .name = "doctor",
    .arguments = "",
    .summary = "Say what works on this machine, and how to mend what does not",
    .examples = "  sudo sonde doctor\n"
                "  sonde doctor --python ~/venv/bin/python\n\n"
                "It changes nothing. Run it as the user who will record.\n",
    .run = run,
};
