/* Every key of the configuration, with its default and its range. docs/configuration.md has their
 * meanings. */
#pragma once

#include "agent/config/value.h"
#include "agent/match/rules.h"

/* What the keys are read into. Those beside `settings` are still to be worked into it. */
typedef struct {
    AgentSettings settings;
    char **blacklist;
    char **tag_command;
    char *tag_user_name;
    int64_t java_symbol_mib;
    bool has_info;
    struct {
        bool ebpf, on_cpu, off_cpu, memory, python, php, nodejs, lua;
    } disabled;
} Draft;

typedef struct {
    const Key *keys; /* those of a section lie together */
    size_t count;
    const char *name; /* of the whole, for messages */
    /* These end with NULL. DeepFlow's keys that do not concern us, and the sections in which it
     * may have yet more. */
    const char *const *foreign_paths;
    const char *const *shared_sections;
} Schema;

extern const Schema settings_schema; /* for a Draft */
extern const Schema rule_schema;     /* for a Rule */

/* The index of a key, or -1. */
int schema_find(const Schema *schema, const char *path);
