/* What subcommands share. Only cli/ prints or chooses an exit status.
 *
 * To add a subcommand: write its file, declare its Command here and list it in main.c. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdio.h>

#define DEFAULT_RECORDING "recording.sonde"

enum {
    EXIT_CHECK_FAILED = 1,
    EXIT_BAD_INPUT = 2,
};

typedef struct Command Command;
struct Command {
    const char *name;
    const char *arguments; /* for the usage line: "[FILE]" */
    const char *summary;   /* one line */
    const char *examples;  /* indented lines, and any notes after them */
    /* argv[0] is the subcommand's name. Returns the exit status. */
    int (*run)(const Command *command, int argc, char **argv);
};

extern const Command agent_command;
extern const Command annotate_command;
extern const Command check_command;
extern const Command diff_command;
extern const Command doctor_command;
extern const Command export_command;
extern const Command import_command;
extern const Command jitter_command;
extern const Command record_command;
extern const Command report_command;
extern const Command serve_command;
extern const Command sql_command;
extern const Command stat_command;
extern const Command suggest_command;
extern const Command symbolize_command;
extern const Command top_command;
extern const Command why_command;

/* A parser with the command's help and these options. */
GOptionContext *command_parser(const Command *command, const GOptionEntry *options);

/* A new vector in which "-F999", as perf's users type it, is "-F" and "999", as GLib needs it. It
 * leaves alone all that follows the options. */
char **command_split_values(const GOptionEntry *options, char **argv);

/* Removes the options, and any "--", from argv. Prints help and exits if asked to. */
bool command_parse(const Command *command, GOptionContext *parser, int *argc, char ***argv,
                   GError **error);

/* Parses the options of a command that launches another. Gives that one's words, which may be none,
 * as a new vector. */
char **command_parse_launch(const Command *command, const GOptionEntry *options, char **argv,
                            GError **error);

/* Reads a flag's duration, which must be longer than 0. NULL leaves *duration_ns alone. */
bool command_read_duration(const char *flag, const char *text, int64_t *duration_ns,
                           GError **error);

/* Prints "sonde: MESSAGE" to standard error, made printable. */
void command_say(const char *format, ...) G_GNUC_PRINTF(1, 2);

/* Prints the error and returns EXIT_BAD_INPUT. */
int command_fail(const GError *error);

/* True on a terminal, unless NO_COLOR is set. */
bool command_may_colour(FILE *stream);
