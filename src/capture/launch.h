/* Starts a command in two steps, so that it can be observed from its first instruction. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

typedef struct Launch Launch;

/* Why a command did not start. These are the exit statuses of shells. */
#define LAUNCH_ERROR launch_error_quark()
GQuark launch_error_quark(void);
enum {
    LAUNCH_CANNOT_RUN = 126,
    LAUNCH_NOT_FOUND = 127,
};

/* Forks a process that waits to run `argv`, as `user` unless that is NULL. Call it before starting
 * threads or changing limits and signals, which the command would inherit. */
Launch *launch_new(char **argv, const char *user, GError **error);

/* A process that still waits exits; a running command is left alone. */
void launch_free(Launch *launch);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Launch, launch_free)

int32_t launch_pid(const Launch *launch);

/* Lets it run, with these "NAME=VALUE" strings added to its environment. */
bool launch_release(Launch *launch, const GPtrArray *environment, GError **error);

/* Signals the command and its descendants, as a terminal does. */
void launch_signal(const Launch *launch, int signal_number);

/* True once it has exited, with its status: 128+N if signal N ended it. Does not wait. */
bool launch_has_exited(Launch *launch, int *status);
