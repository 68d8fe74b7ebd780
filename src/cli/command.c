#include "cli/command.h"

#include <unistd.h>

#include "base/error.h"
#include "base/text.h"
#include "base/units.h"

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

static bool takes_value(const GOptionEntry *options, const char *word)
{
    for (const GOptionEntry *option = options; option->long_name; option++) {
        if (word[1] == '-' ? g_str_equal(word + 2, option->long_name)
                           : word[1] == option->short_name)
            return option->arg != G_OPTION_ARG_NONE &&
                   !(option->flags & G_OPTION_FLAG_OPTIONAL_ARG);
    }
    return false;
}

char **command_split_values(const GOptionEntry *options, char **argv)
{
    GPtrArray *words = g_ptr_array_new();
    g_ptr_array_add(words, g_strdup(*argv++));
    while (*argv && (*argv)[0] == '-' && (*argv)[1] && !g_str_equal(*argv, "--")) {
        const char *word = *argv++;
        bool has_value = takes_value(options, word);
        bool is_attached = has_value && word[1] != '-' && word[2];
        /* GLib would take the command for its value. */
        bool is_bare = g_str_equal(word, "--heap");
        g_ptr_array_add(words, is_attached ? g_strndup(word, 2)
                                           : g_strconcat(word, is_bare ? "=" : NULL, NULL));
        if (is_attached || (has_value && *argv))
            g_ptr_array_add(words, g_strdup(is_attached ? word + 2 : *argv++));
    }
    while (*argv)
        g_ptr_array_add(words, g_strdup(*argv++));
    g_ptr_array_add(words, NULL);
    return (char **)g_ptr_array_free(words, FALSE);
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

char **command_parse_launch(const Command *command, const GOptionEntry *options, char **argv,
                            GError **error)
{
    g_autoptr(GOptionContext) parser = command_parser(command, options);
    g_option_context_set_strict_posix(parser, TRUE); /* the options after COMMAND are its own */
    g_auto(GStrv) words = command_split_values(options, argv);
    int argc = (int)g_strv_length(words);
    g_autofree char **borrowed = argv = g_new(char *, argc + 1); /* parsing overwrites it */
    memcpy(borrowed, words, (argc + 1) * sizeof *words);
    if (!command_parse(command, parser, &argc, &argv, error))
        return NULL;
    argv[argc] = NULL;
    return g_strdupv(argv + 1);
}

bool command_read_duration(const char *flag, const char *text, int64_t *duration_ns, GError **error)
{
    return !text ||
           (units_parse_duration(text, duration_ns, error) &&
            (*duration_ns > 0 || fail(error, ERROR_USAGE, "%s must be longer than 0.", flag)));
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
