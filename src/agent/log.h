/* The agent's log. Any thread may write to it, and cli/ says where it goes. A line starts in lower
 * case, with "warning: " if something is wrong. */
#pragma once

#include <glib.h>

/* Before any thread starts. It gets lines whose control bytes are still to be escaped. */
void agent_log_to(void (*write_line)(const char *line));

void agent_say(const char *format, ...) G_GNUC_PRINTF(1, 2);

/* A fault that may last. Zero is none; one thread uses it. */
typedef struct {
    char *message;
    gint64 said_ns;
} Trouble;

/* Warns, unless it gave the same warning in the last ten minutes. */
void trouble_report(Trouble *trouble, const char *format, ...) G_GNUC_PRINTF(2, 3);

/* If there was trouble, forgets it and says `relief`, unless that is NULL. */
void trouble_end(Trouble *trouble, const char *relief);
