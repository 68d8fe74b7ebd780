/* What the agent is asked to do; docs/configuration.md has the keys. The settings own their
 * strings, which are NULL where nothing is set. */
#pragma once

#include "capture/backend.h"
#include "capture/java/options.h"
#include "capture/memory/options.h"

typedef struct Matcher Matcher;

typedef enum {
    COMMAND_LINES_MASKED,   /* whole, but for what looks like a password */
    COMMAND_LINES_REDACTED, /* only the program, without its arguments */
    COMMAND_LINES_NONE,
} CommandLines;

/* A server that profiles are sent to. No secret is ever held here. */
typedef struct {
    char *url; /* NULL if it is not used */
    char *user;
    char *password_file;
    char *token_file;
    char *ca_file;
    int64_t timeout_ns;
    int64_t spool_bytes;
} RemoteSettings;

typedef struct {
    RemoteSettings remote;
    char *database;
    char *cluster;
    char **shard_urls;
    int64_t retention_ns;
} ClickHouseSettings;

typedef struct {
    RemoteSettings remote;
    char *tenant;
} PyroscopeSettings;

typedef struct {
    /* From `inputs:`. */
    Matcher *matcher;
    bool names_go_specially; /* symbol_table.golang_specific */
    uint32_t unwanted_runtimes;
    struct {
        bool is_on;
        bool is_by_cpu;
        int frequency_hz;
    } on_cpu;
    struct {
        bool is_on;
        bool is_by_cpu;
        int64_t min_block_ns;
    } off_cpu;
    MemoryOptions memory; /* with both the heap and GPUs on, or neither */
    JavaOptions java;

    /* From `sonde:`. */
    char *host; /* never NULL */
    char *data_path;
    char *cgroup_path;
    char *listen_address;
    Backend backend;
    CommandLines command_lines;
    int64_t flush_interval_ns;
    int64_t counter_interval_ns; /* 0 for no counters */
    int64_t poll_interval_ns;    /* of a configuration at a URL */
    struct {
        bool is_on;
        uint32_t level;
        int64_t deadline_ns; /* for spans without their own; 0 for none */
    } spans;
    bool records_pipelines;
    struct {
        int64_t age_ns;
        int64_t size_bytes;
    } retention;
    struct {
        double cpu_share; /* of the whole machine; 0 for no limit */
        int64_t memory_bytes;
    } budget;
    ClickHouseSettings clickhouse;
    PyroscopeSettings pyroscope;

    char *yaml; /* all of the above, as --print-config shows it */
} AgentSettings;

/* They never change once they are made, and are shared by reference count. */
AgentSettings *agent_settings_ref(AgentSettings *settings);
void agent_settings_unref(AgentSettings *settings);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(AgentSettings, agent_settings_unref)
