/* A regular expression in RE2's syntax. Matching takes time in proportion to the text, and any
 * number of threads may do it at once. A text is valid UTF-8. */
#pragma once

#include <glib.h>
#include <stdbool.h>

G_BEGIN_DECLS

typedef struct Pattern Pattern;

/* NULL if it is wrong, and then `problem` gets a new phrase that says how. */
Pattern *pattern_new(const char *expression, char **problem);
void pattern_free(Pattern *pattern);

/* 0 is the whole match, and -1 a name or a number that no group has. */
int pattern_find_group(const Pattern *pattern, const char *name);

typedef struct {
    size_t offset;
    size_t length; /* 0 also for a group that took no part */
} PatternGroup;

/* Finds the first match, and gives its first `count` groups. It is far quicker with none. */
bool pattern_search(const Pattern *pattern, const char *text, PatternGroup *groups, int count);

G_END_DECLS
