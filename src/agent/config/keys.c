#include "agent/config/keys.h"
#include "history/clickhouse/link.h"

#define FIELD(type, member) offsetof(type, member), sizeof(((type *)0)->member)
#define DRAFT(member) FIELD(Draft, member)
#define SETTING(member) DRAFT(settings.member)
#define RULE(member) FIELD(Rule, member)

#define PROC "inputs.proc."
#define SYMBOLS PROC "symbol_table."
#define PORT_PATTERN "0*([1-5]?\\d{1,4}|6[0-4]\\d{3}|65[0-4]\\d\\d|655[0-2]\\d|6553[0-5])"
#define ADDRESS_PATTERN                                                                            \
    "(" PORT_PATTERN "|(?!\\d+\\z)(\\[[^]]*\\]|[^][:/ ]*)(:(" PORT_PATTERN ")?)?)\\z"

#define PROFILE "inputs.ebpf.profile."
#define JAVA "inputs.java.profile.cpu."

#define MOST_BYTES "1048576G"

/* A process that runs a script, named after it. */
#define SCRIPT_RULE(expression, name)                                                              \
    "- {match_regex: '" expression "', match_type: cmdline_with_args, rewrite_name: '" name "',"   \
    "   " PROFILED_ANYWHERE "}\n"
#define PROFILED_ANYWHERE                                                                          \
    "only_in_container: false, enabled_features: [ebpf.profile.on_cpu, proc.gprocess_info]"
#define JAVA_WORD "[$_A-Za-z][$_0-9A-Za-z]*"

/* clang-format off */
static const char default_rules[] =
    SCRIPT_RULE("\\bjava( +\\S+)* +-jar +(\\S*/)*([^ /]+\\.jar)", "$3")
    SCRIPT_RULE("\\bjava( +\\S+)* +-(?:cp|classpath) +\\S+ +"
                "(?P<CLASS_NAME>" JAVA_WORD "(?:\\." JAVA_WORD ")*)", "${CLASS_NAME}")
    SCRIPT_RULE("\\bpython(\\S)*( +-\\S+)* +(\\S*/)*([^ /]+)", "$4")
    SCRIPT_RULE("\\b(?:lua|luajit)(\\S)*( +-\\S+)* +(\\S*/)*([^ /]+)", "$5")
    SCRIPT_RULE("\\bphp(\\d+)?(-fpm|-cli|-cgi)?( +-\\S+)* +(\\S*/)*([^ /]+\\.php)", "$5")
    SCRIPT_RULE("\\b(node|nodejs)( +--\\S+)* +(\\S*/)*([^ /]+\\.js)", "$4")
    "- {match_regex: '^deepflow-', " PROFILED_ANYWHERE "}\n"
    "- {match_regex: '.*', enabled_features: [proc.gprocess_info]}\n";
/* clang-format on */

static const char *const backend_names[] = {
    [BACKEND_AUTO] = "auto", [BACKEND_BPF] = "bpf", [BACKEND_PERF] = "perf", NULL};
static const char *const command_line_names[] = {[COMMAND_LINES_MASKED] = "masked",
                                                 [COMMAND_LINES_REDACTED] = "redacted",
                                                 [COMMAND_LINES_NONE] = "none",
                                                 NULL};

/* After the field come the default and, for an amount, the ends of its range. */
/* clang-format off */
#define SWITCH(path, ...) {path, VALUE_SWITCH, __VA_ARGS__, .names = NULL}
#define TEXT(path, ...) {path, VALUE_TEXT, __VA_ARGS__, .names = NULL}
#define AMOUNT(path, kind, ...) {path, VALUE_##kind, __VA_ARGS__, .takes_zero = false}
#define AMOUNT_OR_ZERO(path, kind, ...) {path, VALUE_##kind, __VA_ARGS__, .takes_zero = true}
/* clang-format on */

static const Key settings_keys[] = {
    SWITCH(PROC "enabled", DRAFT(has_info), "true"),
    {PROC "tag_extraction.script_command", VALUE_TEXTS, DRAFT(tag_command), .initial = NULL},
    TEXT(PROC "tag_extraction.exec_username", DRAFT(tag_user_name), "deepflow"),
    {PROC "process_blacklist", VALUE_TEXTS, DRAFT(blacklist),
     .initial = "[sleep, sh, bash, pause, runc, grep, awk, sed, curl]"},
    {PROC "process_matcher", VALUE_RULES, .initial = default_rules},
    SWITCH(SYMBOLS "golang_specific.enabled", SETTING(names_go_specially), "false"),
    AMOUNT(SYMBOLS "java.refresh_defer_duration", DURATION, SETTING(java.symbols.refresh_defer_ns),
           "60s", "5s", "3600s"),
    AMOUNT(SYMBOLS "java.max_symbol_file_size", NUMBER, DRAFT(java_symbol_mib), "10", "2", "100"),

    SWITCH("inputs.ebpf.disabled", DRAFT(disabled.ebpf), "false"),
    SWITCH(PROFILE "languages.python_disabled", DRAFT(disabled.python), "false"),
    SWITCH(PROFILE "languages.php_disabled", DRAFT(disabled.php), "false"),
    SWITCH(PROFILE "languages.nodejs_disabled", DRAFT(disabled.nodejs), "false"),
    SWITCH(PROFILE "languages.lua_disabled", DRAFT(disabled.lua), "false"),
    SWITCH(PROFILE "on_cpu.disabled", DRAFT(disabled.on_cpu), "false"),
    AMOUNT(PROFILE "on_cpu.sampling_frequency", NUMBER, SETTING(on_cpu.frequency_hz), "99", "1",
           "1000"),
    SWITCH(PROFILE "on_cpu.aggregate_by_cpu", SETTING(on_cpu.is_by_cpu), "false"),
    SWITCH(PROFILE "off_cpu.disabled", DRAFT(disabled.off_cpu), "true"),
    SWITCH(PROFILE "off_cpu.aggregate_by_cpu", SETTING(off_cpu.is_by_cpu), "false"),
    AMOUNT(PROFILE "off_cpu.min_blocking_time", DURATION, SETTING(off_cpu.min_block_ns), "50us",
           "0ns", "1h"),
    SWITCH(PROFILE "memory.disabled", DRAFT(disabled.memory), "true"),
    AMOUNT(PROFILE "memory.report_interval", DURATION, SETTING(memory.report_interval_ns), "10s",
           "1s", "60s"),
    AMOUNT(PROFILE "memory.allocated_addresses_lru_len", NUMBER,
           SETTING(memory.allocated_addresses_lru_len), "131072", "1024", "4194704"),
    AMOUNT(PROFILE "memory.sort_length", NUMBER, SETTING(memory.sort_length), "16384", "0",
           "65536"),
    AMOUNT(PROFILE "memory.sort_interval", DURATION, SETTING(memory.sort_interval_ns), "1500ms",
           "1ns", "10s"),
    AMOUNT(PROFILE "memory.queue_size", NUMBER, SETTING(memory.queue_size), "32768", "4096",
           "64000000"),

    SWITCH(JAVA "enabled", SETTING(java.is_on), "false"),
    AMOUNT(JAVA "frequency", NUMBER, SETTING(java.frequency_hz), "99", "1", "1000"),
    AMOUNT(JAVA "max_depth", NUMBER, SETTING(java.max_depth), "98", "1", "128"),
    AMOUNT(JAVA "sample_ring_size", NUMBER, SETTING(java.ring_size), "512", "64", "8192"),
    AMOUNT(JAVA "method_cache_size", NUMBER, SETTING(java.cache_size), "256", "64", "8192"),

    TEXT("sonde.host", SETTING(host), NULL),
    TEXT("sonde.data", SETTING(data_path), NULL),
    TEXT("sonde.cgroup", SETTING(cgroup_path), NULL),
    {"sonde.listen", VALUE_TEXT, SETTING(listen_address), .pattern = ADDRESS_PATTERN,
     .form = "an address such as 127.0.0.1:7664, [::1]:7664 or 7664"},
    {"sonde.backend", VALUE_CHOICE, SETTING(backend), "auto", .names = backend_names},
    {"sonde.command_lines", VALUE_CHOICE, SETTING(command_lines), "masked",
     .names = command_line_names},
    AMOUNT("sonde.flush_interval", DURATION, SETTING(flush_interval_ns), "10s", "100ms", "60s"),
    AMOUNT_OR_ZERO("sonde.counter_interval", DURATION, SETTING(counter_interval_ns), "10s", "100ms",
                   "1h"),
    AMOUNT("sonde.poll_interval", DURATION, SETTING(poll_interval_ns), "60s", "100ms", "1d"),
    SWITCH("sonde.spans.enabled", SETTING(spans.is_on), "false"),
    AMOUNT("sonde.spans.level", NUMBER, SETTING(spans.level), "0", "0", "2"),
    AMOUNT_OR_ZERO("sonde.spans.deadline", DURATION, SETTING(spans.deadline_ns), "0", "1ns", "1h"),
    SWITCH("sonde.pipelines.enabled", SETTING(records_pipelines), "false"),
    AMOUNT("sonde.retention.age", DURATION, SETTING(retention.age_ns), "30d", "1s", "3650d"),
    AMOUNT("sonde.retention.size", SIZE, SETTING(retention.size_bytes), "2G", "64K", MOST_BYTES),
    AMOUNT_OR_ZERO("sonde.budget.cpu", SHARE, SETTING(budget.cpu_share), "1%", "0.0001%", "100%"),
    AMOUNT_OR_ZERO("sonde.budget.memory", SIZE, SETTING(budget.memory_bytes), "250M", "1M",
                   MOST_BYTES),

    {"sonde.clickhouse.url", VALUE_URL, SETTING(clickhouse.remote.url), .initial = NULL},
    {"sonde.clickhouse.database", VALUE_TEXT, SETTING(clickhouse.database), "sonde",
     .pattern = CLICKHOUSE_NAME_PATTERN, .form = "letters, digits and _, with no digit first"},
    TEXT("sonde.clickhouse.cluster", SETTING(clickhouse.cluster), NULL),
    {"sonde.clickhouse.shard_urls", VALUE_TEXTS, SETTING(clickhouse.shard_urls),
     .holds_urls = true},
    TEXT("sonde.clickhouse.user", SETTING(clickhouse.remote.user), NULL),
    TEXT("sonde.clickhouse.password_file", SETTING(clickhouse.remote.password_file), NULL),
    TEXT("sonde.clickhouse.ca_file", SETTING(clickhouse.remote.ca_file), NULL),
    AMOUNT("sonde.clickhouse.timeout", DURATION, SETTING(clickhouse.remote.timeout_ns), "10s",
           "100ms", "10m"),
    AMOUNT("sonde.clickhouse.spool_size", SIZE, SETTING(clickhouse.remote.spool_bytes), "256M",
           "4K", MOST_BYTES),
    AMOUNT("sonde.clickhouse.retention", DURATION, SETTING(clickhouse.retention_ns), "30d", "1h",
           "3650d"),

    {"sonde.pyroscope.url", VALUE_URL, SETTING(pyroscope.remote.url), .initial = NULL},
    TEXT("sonde.pyroscope.user", SETTING(pyroscope.remote.user), NULL),
    TEXT("sonde.pyroscope.password_file", SETTING(pyroscope.remote.password_file), NULL),
    TEXT("sonde.pyroscope.token_file", SETTING(pyroscope.remote.token_file), NULL),
    {"sonde.pyroscope.tenant", VALUE_TEXT, SETTING(pyroscope.tenant),
     .pattern = "[A-Za-z0-9!_.*'()-]+\\z", .form = "letters, digits and !-_.*'()"},
    TEXT("sonde.pyroscope.ca_file", SETTING(pyroscope.remote.ca_file), NULL),
    AMOUNT("sonde.pyroscope.timeout", DURATION, SETTING(pyroscope.remote.timeout_ns), "10s",
           "100ms", "10m"),
    AMOUNT("sonde.pyroscope.spool_size", SIZE, SETTING(pyroscope.remote.spool_bytes), "64M", "4K",
           MOST_BYTES),
};

static const char *const foreign_paths[] = {
    "global",
    "processors",
    "outputs",
    "plugins",
    "dev",
    "inputs.cbpf",
    "inputs.resources",
    "inputs.integration",
    "inputs.vector",
    "inputs.ebpf.socket",
    "inputs.ebpf.file",
    "inputs.ebpf.tunning",
    PROC "proc_dir_path",
    PROC "sync_interval",
    PROC "socket_info_sync_interval",
    PROC "min_lifetime",
    PROC "ai_agent",
    PROFILE "unwinding",
    PROFILE "preprocess",
    NULL,
};

const Schema settings_schema = {settings_keys, G_N_ELEMENTS(settings_keys), "the configuration",
                                foreign_paths,
                                (const char *const[]){"", "inputs", "inputs.ebpf", NULL}};

static const Key rule_keys[] = {
    TEXT("match_regex", RULE(expression), NULL),
    {"match_type", VALUE_CHOICE, RULE(type), "process_name", .names = match_type_names},
    {"match_languages", VALUE_SET, RULE(languages), .names = language_names},
    {"match_usernames", VALUE_TEXTS, RULE(user_names), .initial = NULL},
    SWITCH("only_in_container", RULE(needs_container), "true"),
    SWITCH("only_with_tag", RULE(needs_tag), "false"),
    SWITCH("ignore", RULE(ignores), "false"),
    TEXT("rewrite_name", RULE(new_name), NULL),
    {"enabled_features", VALUE_SET, RULE(features), .names = feature_names},
};

static const char *const no_paths[] = {NULL};

const Schema rule_schema = {rule_keys, G_N_ELEMENTS(rule_keys), "a rule", no_paths, no_paths};

int schema_find(const Schema *schema, const char *path)
{
    for (size_t i = 0; i < schema->count; i++) {
        if (g_str_equal(schema->keys[i].path, path))
            return (int)i;
    }
    return -1;
}
