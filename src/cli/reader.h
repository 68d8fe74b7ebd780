/* What the commands that read a recording share: FILE, the filters, and where results go. */
#pragma once

#include "analysis/compare/run.h"
#include "cli/command.h"
#include "history/query.h"
#include "store/profile.h"

#define READER_STEP_COUNT 150 /* the default for `step_count` */

typedef struct {
    char *input; /* perf's -i */
    char *type_name;
    FilterText filter_text;
    char *interpreter_frames;
    bool hides_interpreters; /* a command may set it first, as its default */
    char *step;
    /* A command may set these first too. They say how a history is summed unless --step does: into
     * about this many steps, or for 0 a default; and whether stacks go by those, or are summed
     * whole. */
    int step_count;
    bool needs_stack_times;
    bool needs_no_threads; /* with the next: a process's threads may merge */
    bool needs_no_ids; /* processes and threads of one name may merge, unless a filter names one */

    /* Set by reader_open(). */
    Recording *recording;
    Filter *filter;
    ProfileType type;
    History *history;   /* NULL for a recording's file */
    HistoryQuery query; /* what was read of it */
} Reader;

void reader_clear(Reader *reader);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Reader, reader_clear)

/* Parses the command's own options and the shared ones. argv is left with what is no option. */
bool reader_parse(Reader *reader, const Command *command, const GOptionEntry *options, int *argc,
                  char ***argv, GError **error);

/* Opens the recording, which `files` names if it has an item. For a data folder or a URL, that is
 * the part of its history that the filters choose. */
bool reader_open(Reader *reader, int file_count, char **files, GError **error);

/* Reads its history again, by the filters and wishes that the reader has now. It need only have a
 * history. A failure leaves it without a recording. */
bool reader_reopen(Reader *reader, GError **error);

/* Fails for a history. `lack` says what the command needs: "single samples' addresses". */
bool reader_refuse_history(const Reader *reader, const char *command, const char *lack,
                           GError **error);

/* Analyses what is open, and leaves the reader free to open another. */
Run *reader_take_run(Reader *reader, GError **error);

/* `wanted` is as --type takes it; NULL is the CPU. */
bool reader_find_type(const Recording *recording, const char *wanted, ProfileType *type,
                      GError **error);

/* Says on standard error what the user must know of the recording. */
void reader_warn(const Reader *reader);

/* Fails if writing to the file at `path`, or to standard output for NULL and "-", would overwrite
 * the recording. */
bool reader_spares(const Reader *reader, const char *path, GError **error);

/* Opens such an output, having checked it so unless the reader is NULL. */
FILE *reader_open_output(const Reader *reader, const char *path, GError **error);

/* Closes such a stream, and fails if anything could not be written. */
bool reader_close_output(FILE *stream, const char *path, GError **error);
