/* The rules that choose processes. They own their strings, and their lists are never NULL. */
#pragma once

#include "agent/match/pattern.h"
#include "agent/match/tags.h"
#include "agent/settings.h"

typedef enum {
    MATCH_PROCESS_NAME,
    MATCH_COMMAND,
    MATCH_COMMAND_LINE,
    MATCH_PARENT_NAME,
    MATCH_TAG,
} MatchType;

/* Each ends with NULL. A set has a bit for each name, so those of features start as Feature does,
 * and go on with DeepFlow's others. */
extern const char *const match_type_names[];
extern const char *const feature_names[];
extern const char *const language_names[];

typedef enum {
    SPEAKS_JAVA = 1 << 0,
    SPEAKS_GO = 1 << 1,
    SPEAKS_PYTHON = 1 << 2,
    SPEAKS_LUA = 1 << 3,
    SPEAKS_PHP = 1 << 4,
    SPEAKS_NODE = 1 << 5,
    SPEAKS_DOTNET = 1 << 6,
} Speaks;

typedef struct {
    char *expression;
    Pattern *pattern;
    MatchType type;
    uint32_t languages; /* 0 for any */
    char **user_names;
    bool needs_container;
    bool needs_tag;
    bool ignores;
    char *new_name;
    uint32_t features;
    int line;     /* in the configuration; 0 for a default, and for --match */
    bool is_flag; /* from --match */
} Rule;

struct Matcher {
    char **blacklist;
    GPtrArray *rules;
    uint32_t allowed_features; /* those whose global switches are on */
    char *own_arguments;       /* the agent's, if they hold a pattern */
    Tags *tags;                /* NULL unless a rule needs them and a command gives them */
};

void rule_free(Rule *rule);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Rule, rule_free)

Matcher *matcher_new(void);
void matcher_free(Matcher *matcher);

/* A new string, with ", " between the names. */
char *names_of_set(const char *const *names, uint32_t set);
