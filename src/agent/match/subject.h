/* A process that is being judged. Each fact is read when it is first asked for, and the subject
 * owns it. A text may hold any bytes; it is empty if it cannot be read. */
#pragma once

#include "agent/match/container.h"
#include "capture/procfs.h"

#define SUBJECT_MAX_COMMAND_LINE_BYTES (256 << 10)

typedef struct {
    int32_t pid;
    int32_t tid; /* of a live thread */
    TaskStatus status;

    /* Private, from here on. */
    char *words; /* as the kernel gives them */
    size_t words_size_bytes;
    char *command_line;
    char *executable;
    GPtrArray *ancestors;
    Container container;
    uint32_t languages;
    bool knows_container;
    bool is_in_container;
    bool knows_languages;
} Subject;

/* False if it has gone. It must be cleared either way. */
bool subject_open(Subject *subject, int32_t pid);
void subject_clear(Subject *subject);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Subject, subject_clear)

/* Its words, with one space between them. */
const char *subject_command_line(Subject *subject);

/* The same as a new string of about 4 KB at most, without what looks like a password. */
char *subject_masked_command_line(Subject *subject);

/* A new string: the first word. */
char *subject_program(Subject *subject);

/* The base name of its executable. */
const char *subject_executable(Subject *subject);

/* The names of its parent and of up to nine more ancestors, ending with NULL. */
const char *const *subject_ancestors(Subject *subject);

bool subject_is_in_container(Subject *subject);
const Container *subject_container(Subject *subject);

/* A set of Speaks. */
uint32_t subject_languages(Subject *subject);

/* Whether its effective user has one of these names or numbers. */
bool subject_has_user(const Subject *subject, char *const *names);

/* A new string from the environment that it started with, or NULL. */
char *subject_variable(const Subject *subject, const char *name);

/* A new string: this process's command line without the first word. */
char *subject_own_arguments(void);
