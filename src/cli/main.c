/* Chooses the subcommand. */
#include <locale.h>

#include "cli/command.h"
#include "recorder/services.h"

static const Command *const commands[] = {
    &record_command,    &report_command,   &why_command,
    &agent_command,     &serve_command,    &diff_command,
    &check_command,     &annotate_command, &export_command,
    &import_command,    &sql_command,      &suggest_command,
    &symbolize_command, &stat_command,     &top_command,
    &jitter_command,    &doctor_command,   NULL,
};

static void print_help(FILE *stream)
{
    fputs("Sonde is a Linux profiler: it says where the time went.\n\n"
          "Usage: sonde COMMAND [OPTION...]\n\nCommands:\n",
          stream);
    for (const Command *const *command = commands; *command; command++)
        fprintf(stream, "  %-10s %s\n", (*command)->name, (*command)->summary);
    fputs("\nExample:\n"
          "  sudo sonde record -- xz -k big.file && sonde report\n\n"
          "'sonde COMMAND --help' has each command's options and examples; 'sonde --version' the "
          "version.\n",
          stream);
}

static int run(const char *name, int argc, char **argv)
{
    for (const Command *const *command = commands; *command; command++) {
        if (g_str_equal(name, (*command)->name))
            return (*command)->run(*command, argc, argv);
    }
    command_say("'%s' is not a command. See 'sonde --help'.", name);
    return EXIT_BAD_INPUT;
}

int main(int argc, char **argv)
{
    if (services_requested(argc, argv))
        return services_run(argv);

    /* Only the character set: numbers are printed alike everywhere. */
    setlocale(LC_CTYPE, "");
    if (argc < 2) {
        print_help(stderr);
        return EXIT_BAD_INPUT;
    }
    if (g_str_equal(argv[1], "--version")) {
        puts("sonde " SONDE_VERSION);
        return 0;
    }
    if (g_str_equal(argv[1], "help") && argc > 2)
        return run(argv[2], 2, (char *[]){argv[2], "--help", NULL});
    if (g_strv_contains((const char *[]){"--help", "-h", "help", NULL}, argv[1])) {
        print_help(stdout);
        return 0;
    }
    return run(argv[1], argc - 1, argv + 1);
}
