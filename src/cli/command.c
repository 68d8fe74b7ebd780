#include "cli/command.h"

#include <unistd.h>

#include "base/error.h"
#include "base/text.h"

GOptionContext *command_parser(const Command *command, const GOptionEntry *options)
{
    g_autofree char *program = g_strconcat("sonde ", command->name, NULL);
    g_autofree char *examples = g_strconcat("Examples:\n", command->examples, NULL);
    g_set_prgname(program);

    GOptionContext *parser = g_option_context_new(command->arguments);
    g_option_context_set_summary(parser, command->summary);
    g_option_context_set_description(parser, examples);
    if (options)
        g_option_context_add_main_entries(parser, options, NULL);
    return parser;
}

bool command_parse(const Command *command, GOptionContext *parser, int *argc, char ***argv,
                   GError **error)
{
    g_autoptr(GError) cause = NULL;
    if (!g_option_context_parse(parser, argc, argv, &cause)) {
        return fail(error, ERROR_USAGE, "%s%s See 'sonde %s --help'.", cause->message,
                    g_str_has_suffix(cause->message, ".") ? "" : ".", command->name);
    }
    /* GLib leaves the separator in when an argument after it starts with a dash. */
    if (*argc > 1 && g_str_equal((*argv)[1], "--")) {
        (*argv)[1] = (*argv)[0];
        (*argv)++;
        (*argc)--;
    }
    return true;
}

void command_say(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *message = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    g_autofree char *printable = text_printable(message);
    fprintf(stderr, "sonde: %s\n", printable);
}

int command_fail(const GError *error)
{
    command_say("%s", error->message);
    return EXIT_BAD_INPUT;
}

bool command_may_colour(FILE *stream)
{
    const char *no_colour = g_getenv("NO_COLOR");
    return isatty(fileno(stream)) && !(no_colour && *no_colour);
}
