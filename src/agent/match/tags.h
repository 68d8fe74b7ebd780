/* The tags of processes, which a command of the user's prints, as DeepFlow defines it. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

typedef struct Tags Tags;

/* Nothing runs yet. */
Tags *tags_new(char *const *command, const char *user_name);
void tags_free(Tags *tags);

/* Runs the command once, and waits for it. After a failure the old tags stay. */
bool tags_refresh(Tags *tags, GError **error);

/* From now on a thread does that every ten seconds, and the log hears of failures. */
void tags_watch(Tags *tags);

/* A new list of "KEY:VALUE", or NULL if it has none. Any thread may call these two. */
char **tags_of_process(Tags *tags, int32_t pid);

/* 0 at first, and a number that no Tags has had whenever some process's tags change. */
uint32_t tags_version(Tags *tags);
