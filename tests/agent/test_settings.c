#include "agent/configured.h"
#include "agent/match/rules.h"
#include "model/feature.h"
#include "runtimes/list.h"
#include "unit.h"

#define DAY_NS (86400 * NS_PER_S)

static void assert_refused(const char *yaml, const char *glob)
{
    g_autoptr(GError) error = NULL;
    g_autoptr(AgentSettings) settings = configured_try(yaml, NULL, NULL, &error);
    if (settings || !g_pattern_match_simple(glob, error->message))
        g_error("%.200s\ngave '%s', not '%s'", yaml, settings ? "" : error->message, glob);
    g_assert_null(strstr(error->message, "hunter2"));
}

TEST(settings, the_defaults_are_deepflows)
{
    g_autoptr(AgentSettings) settings = configured("");
    g_assert_true(settings->on_cpu.is_on && !settings->on_cpu.is_by_cpu);
    g_assert_cmpint(settings->on_cpu.frequency_hz, ==, 99);
    g_assert_false(settings->off_cpu.is_on || settings->java.is_on ||
                   settings->memory.records_gpu || settings->memory.heap_interval_bytes ||
                   settings->unwanted_runtimes);
    g_assert_cmpint(settings->off_cpu.min_block_ns, ==, 50000);
    g_assert_cmpint(settings->memory.report_interval_ns, ==, 10 * NS_PER_S);
    g_assert_cmpint(settings->memory.allocated_addresses_lru_len, ==, 131072);
    g_assert_cmpint(settings->memory.sort_interval_ns, ==, 1500 * NS_PER_MS);
    g_assert_cmpint(settings->java.max_depth, ==, 98);
    g_assert_cmpint(settings->java.symbols.max_size_bytes, ==, 10 << 20);
    g_assert_cmpint(settings->retention.age_ns, ==, 30 * DAY_NS);
    g_assert_cmpint(settings->retention.size_bytes, ==, INT64_C(2) << 30);
    g_assert_cmpfloat_with_epsilon(settings->budget.cpu_share, 0.01, 1e-12);
    g_assert_cmpstr(settings->host, ==, g_getenv("SONDE_HOST") ?: g_get_host_name());
    g_assert_cmpstr(settings->clickhouse.database, ==, "sonde");
    g_assert_null(settings->clickhouse.remote.url);
    g_assert_cmpint(settings->matcher->rules->len, ==, 8);
}

TEST(settings, each_of_deepflows_keys_reaches_its_field)
{
    g_autoptr(AgentSettings) settings = configured(
        "inputs:\n"
        "  proc: {symbol_table: {golang_specific: {enabled: true},\n"
        "         java: {refresh_defer_duration: 1m30s, max_symbol_file_size: 3}}}\n"
        "  ebpf:\n"
        "    profile:\n"
        "      languages: {php_disabled: true, lua_disabled: True}\n"
        "      on_cpu: {disabled: true, sampling_frequency: 7, aggregate_by_cpu: yes}\n"
        "      off_cpu: {disabled: false, min_blocking_time: 0}\n"
        "      memory: {disabled: false, report_interval: 2 seconds, sort_length: 5,\n"
        "               allocated_addresses_lru_len: 2000, sort_interval: 3ns, queue_size: 5000}\n"
        "  java: {profile: {cpu: {enabled: true, frequency: 11, max_depth: 12,\n"
        "                         sample_ring_size: 113, method_cache_size: 114}}}\n");
    const MemoryOptions *memory = &settings->memory;
    const JavaOptions *java = &settings->java;
    g_assert_true(settings->names_go_specially);
    g_assert_cmpuint(settings->unwanted_runtimes, ==,
                     1u << RUNTIME_PHP | 1u << RUNTIME_LUA | 1u << RUNTIME_LUAJIT);
    g_assert_true(!settings->on_cpu.is_on && settings->on_cpu.is_by_cpu);
    g_assert_cmpint(settings->on_cpu.frequency_hz, ==, 7);
    g_assert_true(settings->off_cpu.is_on && !settings->off_cpu.is_by_cpu);
    g_assert_cmpint(settings->off_cpu.min_block_ns, ==, 0);
    g_assert_true(memory->records_gpu && memory->heap_interval_bytes);
    g_assert_true(memory->report_interval_ns == 2 * NS_PER_S && memory->sort_length == 5 &&
                  memory->allocated_addresses_lru_len == 2000 && memory->sort_interval_ns == 3 &&
                  memory->queue_size == 5000);
    g_assert_true(java->is_on && java->frequency_hz == 11 && java->max_depth == 12 &&
                  java->ring_size == 113 && java->cache_size == 114);
    g_assert_true(java->symbols.refresh_defer_ns == 90 * NS_PER_S &&
                  java->symbols.max_size_bytes == 3 << 20);
    g_assert_cmpuint(settings->matcher->allowed_features, ==,
                     FEATURE_OFF_CPU | FEATURE_MEMORY | FEATURE_JAVA | FEATURE_INFO);
}

TEST(settings, each_of_our_keys_reaches_its_field)
{
    g_autoptr(AgentSettings) settings = configured(
        "sonde:\n"
        "  {host: h, data: /d, cgroup: c, listen: '[::1]:1', backend: perf, command_lines: none,\n"
        "   flush_interval: 1s, counter_interval: 0, poll_interval: 3s,\n"
        "   spans: {enabled: true, level: 2, deadline: 4ms}, pipelines: {enabled: true},\n"
        "   retention: {age: 5d, size: 6M}, budget: {cpu: 0.5%, memory: 7M},\n"
        "   clickhouse: {url: 'http://a', database: b, cluster: c, user: d, password_file: e,\n"
        "                ca_file: f, timeout: 8s, spool_size: 9M, retention: 10d},\n"
        "   pyroscope: {url: 'https://g', user: h, password_file: i, token_file: j, tenant: k,\n"
        "               ca_file: l, timeout: 11s, spool_size: 12M}}\n");
    const RemoteSettings *fleet = &settings->clickhouse.remote, *push = &settings->pyroscope.remote;
    g_autofree char *texts = g_strjoin(
        " ", settings->host, settings->data_path, settings->cgroup_path, settings->listen_address,
        fleet->url, settings->clickhouse.database, settings->clickhouse.cluster, fleet->user,
        fleet->password_file, fleet->ca_file, push->url, push->user, push->password_file,
        push->token_file, settings->pyroscope.tenant, push->ca_file, NULL);
    g_assert_cmpstr(texts, ==, "h /d c [::1]:1 http://a b c d e f https://g h i j k l");
    g_assert_true(settings->backend == BACKEND_PERF &&
                  settings->command_lines == COMMAND_LINES_NONE);
    g_assert_true(settings->flush_interval_ns == NS_PER_S && settings->counter_interval_ns == 0 &&
                  settings->poll_interval_ns == 3 * NS_PER_S);
    g_assert_true(settings->spans.is_on && settings->spans.level == 2 &&
                  settings->spans.deadline_ns == 4 * NS_PER_MS && settings->records_pipelines);
    g_assert_true(settings->retention.age_ns == 5 * DAY_NS &&
                  settings->retention.size_bytes == 6 << 20);
    g_assert_cmpfloat_with_epsilon(settings->budget.cpu_share, 0.005, 1e-12);
    g_assert_cmpint(settings->budget.memory_bytes, ==, 7 << 20);
    g_assert_true(fleet->timeout_ns == 8 * NS_PER_S && fleet->spool_bytes == 9 << 20 &&
                  settings->clickhouse.retention_ns == 10 * DAY_NS);
    g_assert_true(push->timeout_ns == 11 * NS_PER_S && push->spool_bytes == 12 << 20);
}

TEST(settings, a_range_takes_its_ends_and_nothing_beyond)
{
    static const char *const ranges[][5] = {
        {"proc.symbol_table.java.refresh_defer_duration", "4999ms", "5s", "1h", "3601s"},
        {"proc.symbol_table.java.max_symbol_file_size", "1", "2", "100", "101"},
        {"ebpf.profile.on_cpu.sampling_frequency", "0", "1", "1000", "1001"},
        {"ebpf.profile.off_cpu.min_blocking_time", "-1us", "0ns", "1h", "1h 1ns"},
        {"ebpf.profile.memory.report_interval", "999ms", "1s", "60s", "61s"},
        {"ebpf.profile.memory.allocated_addresses_lru_len", "1023", "1024", "4194704", "4194705"},
        {"ebpf.profile.memory.sort_length", "-1", "0", "65536", "65537"},
        {"ebpf.profile.memory.sort_interval", "0", "1ns", "10s", "10001ms"},
        {"ebpf.profile.memory.queue_size", "4095", "4096", "64000000", "64000001"},
        {"java.profile.cpu.frequency", "0", "1", "1000", "4294967297"},
        {"java.profile.cpu.max_depth", "0", "1", "128", "129"},
        {"java.profile.cpu.sample_ring_size", "63", "64", "8192", "8193"},
        {"java.profile.cpu.method_cache_size", "63", "64", "8192", "8193"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(ranges); i++) {
        for (int j = 1; j <= 4; j++) {
            g_autofree char *yaml = g_strdup_printf("\ninputs.%s: %s", ranges[i][0], ranges[i][j]);
            if (j == 1 || j == 4)
                assert_refused(yaml, "agent.yaml: line 2: inputs.* takes * from * to *, not '*'.");
            else
                agent_settings_unref(configured(yaml));
        }
    }
}

TEST(settings, a_mistake_is_named_with_its_line)
{
    static const char *const cases[][2] = {
        {"inputs:\n  proc:\n    process_macher: []", "*line 3: *Did you mean process_matcher?"},
        {"\ninput: {}", "*line 2: *Did you mean inputs?"},
        {"inputs:\n  epbf: {}", "*line 2: *Did you mean ebpf?"},
        {"inputs:\n  ebpf:\n    on_cpu: {}", "*line 3: *Did you mean inputs.ebpf.profile.on_cpu?"},
        {"clickhouse: {}", "*line 1: *Did you mean sonde.clickhouse?"},
        {"sonde:\n  colour: red", "*line 2: sonde has no key 'colour'. Its keys are host, *"},
        {"sonde.clickhouse.ulr: x", "*line 1: *has no key*"},
        {"sonde:\n  spans: true", "*line 2: sonde.spans takes lines of*"},
        {"sonde:\n  spans:\n    enabled: maybe", "*line 3: *true or false, not 'maybe'."},
        {"sonde:\n  flush_interval: 5", "*line 2: *a duration from 100ms to 60s, not '5'."},
        {"sonde:\n  flush_interval:", "*line 2: *not an empty value."},
        {"sonde.retention.age: 6M", "*a duration*"},
        {"sonde.budget.cpu: 2", "*a percentage*"},
        {"sonde.listen: http://127.0.0.1:80", "*line 1: *an address*"},
        {"sonde.listen: 127.0.0.1:65536", "*an address*"},
        {"sonde.listen: 65536", "*an address*"},
        {"sonde.pyroscope.tenant: team a", "*line 1: *letters, digits and*"},
        {"sonde.clickhouse.database: my-db", "*line 1: *letters, digits and _*"},
        {"inputs.ebpf:\n  profiling: {on_cpu: {}}", "*line 2: *has no key 'profiling'*"},
        {"agent: {retention: {age: 1d}}", "*line 1: *has no key 'agent'*"},
        {"sonde.clickhouse.database: ''", "*cannot be empty*"},
        {"sonde: {host: a}\nsonde: {data: b}", "*line 2: this key is also on line 1*"},
        {"sonde: {host: a}\nsonde.host: b", "*line 2: sonde.host is also set on line 1*"},
        {"sonde:\n\thost: a", "*line 2: this is not YAML*"},
        {"sonde:\n  host:\u00a0a\n  data: b", "*line 2: this has a no-break space*"},
        {"sonde:\n\u00a0\u00a0host: a", "*line 2: *has no key*"},
        {"sonde: {}\n---\nsonde: {}", "*line 3: a second document*"},
        {"a: 1\nb: \xff", "*line 2: *UTF-8*"},
        {"a: &a [*a]", "*line 1: this alias has no anchor*"},
        {"sonde.host: \"a\\0b\"", "*zero byte*"},
        {"just words", "*line 1: the configuration takes lines*"},
        {"inputs.proc.process_blacklist:", "*a list*not an empty value."},
        {"inputs.proc.process_matcher:\n  match_regex: a", "*line 2: *a list of rules*"},
        {"inputs.proc.process_matcher:\n- ignore: no\n  match_regex: (", "*line 3: *missing )*"},
        {"inputs.proc.process_matcher:\n- match_regex: (?=a)", "*line 2: *RE2*"},
        {"inputs.proc.process_matcher:\n- match_type: cmd_line", "*line 2: *mean cmdline?"},
        {"inputs.proc.process_matcher:\n- match_regexp: a", "*line 2: *mean match_regex?"},
        {"inputs.proc.process_matcher:\n- enabled_features:\n  - ebpf.profile.oncpu",
         "*line 3: *Did you mean ebpf.profile.on_cpu?"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++)
        assert_refused(cases[i][0], cases[i][1]);
}

TEST(settings, a_password_is_refused_and_never_repeated)
{
    static const char *const cases[] = {
        "sonde.clickhouse: {password: hunter2}",
        "sonde.pyroscope: {token: hunter2}",
        "sonde.clickhouse.url: http://me:hunter2@db:8123",
        "sonde.clickhouse.url: http://me:hunter2/x@db",
        "sonde.clickhouse.url: http://db/?password=hunter2",
        "sonde.pyroscope.url: https://hunter2@db",
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++)
        assert_refused(cases[i], "*line 1: *environment*");
    assert_refused("sonde.clickhouse.url: me:hunter2@db", "*http://*");
    assert_refused("sonde.clickhouse.timeout: http://me:hunter2@db", "*duration*");
    assert_refused("sonde.clickhouse: http://me:hunter2@db", "*'url: ...'*");
}

TEST(settings, limits_hold_against_depth_and_aliases)
{
    g_autofree char *deep = g_strnfill(500000, '[');
    assert_refused(deep, "*nested more than 32 deep*");
    g_autoptr(GString) bomb = g_string_new("a0: &a0 [x, x, x, x]\n");
    for (int i = 1; i < 40; i++)
        g_string_append_printf(bomb, "a%d: &a%d [*a%d, *a%d, *a%d]\n", i, i, i - 1, i - 1, i - 1);
    assert_refused(bomb->str, "*aliases stand for more than 4 MB*");
    g_autoptr(GString) many = g_string_new("inputs.proc.process_matcher:\n");
    for (int i = 0; i < 257; i++)
        g_string_append(many, "- {}\n");
    assert_refused(many->str, "*at most 256 rules, not 257*");
}

TEST(settings, unrelated_sections_get_one_notice)
{
    g_autoptr(GPtrArray) notices = g_ptr_array_new_with_free_func(g_free);
    g_autoptr(AgentSettings) settings =
        configured_try("global: {limits: {max_memory: 768}}\n"
                       "outputs: {socket: {}}\n"
                       "controller-ips: [127.0.0.1]\n"
                       "inputs:\n"
                       "  cbpf: {common: {capture_mode: 0}}\n"
                       "  proc:\n"
                       "    min_lifetime: 3s\n"
                       "    process_matcher: [{enabled_features: [proc.socket_list]}]\n"
                       "  ebpf: {tunning: {}, profile: {unwinding: {dwarf_disabled: true}}}\n",
                       NULL, notices, NULL);
    g_assert_nonnull(settings);
    g_assert_cmpuint(notices->len, ==, 1);
    g_assert_true(g_pattern_match_simple(
        "agent.yaml: skipped *global*outputs*inputs.cbpf*unwinding*", notices->pdata[0]));
}

TEST(settings, a_file_reads_the_same_however_it_is_saved)
{
    static const char *const forms[] = {
        "\xef\xbb\xbf---\r\nsonde:\r\n\r\n  host: a # b\r\n  spans:\r\n    enabled: on\r\n...\r\n",
        "{\"sonde\": {\"host\": \"a\", \"spans\": {\"enabled\": true}}}",
        "Sonde:\n  HOST: a\n  spans.enabled: ON\ninputs:\n---\n",
        "x: &x {host: b, spans: {enabled: true}}\nsonde:\n  <<: *x\n  host: a",
    };
    g_autoptr(AgentSettings) clean = configured("sonde: {host: a, spans: {enabled: true}}");
    for (size_t i = 0; i < G_N_ELEMENTS(forms); i++) {
        g_autoptr(AgentSettings) settings = configured(forms[i]);
        g_assert_cmpstr(settings->yaml, ==, clean->yaml);
    }
}

TEST(settings, flags_override_the_file_and_any_text_prints_back)
{
    static const char *const pieces[] = {"a",  " ",  "'",  "\"",     "\\",     "#",
                                         ": ", "\n", "\t", "~",      "[",      ",",
                                         "no", "é",  "😀",  "\u2028", "\ufeff", "null"};
    for (int round = 0; round < 60; round++) {
        g_autoptr(GString) text = g_string_new(NULL);
        for (int i = g_test_rand_int_range(1, 5); i > 0; i--)
            g_string_append(text, pieces[g_test_rand_int_range(0, G_N_ELEMENTS(pieces))]);
        g_autofree char *pattern = g_strconcat("\\Q", text->str, NULL);
        AgentFlags flags = {.data_path = text->str, .patterns = (char *[]){pattern, NULL}};
        g_autoptr(AgentSettings) settings = configured_try("sonde.data: /x", &flags, NULL, NULL);
        g_autoptr(AgentSettings) again = configured(settings->yaml);
        g_assert_cmpstr(again->data_path, ==, text->str);
        g_assert_cmpstr(((Rule *)again->matcher->rules->pdata[0])->expression, ==, pattern);
        g_assert_cmpstr(again->yaml, ==, settings->yaml);
    }
}

TEST(settings, a_url_may_not_name_a_command)
{
    g_autoptr(GError) error = NULL;
    g_assert_null(configured_try("inputs.proc:\n"
                                 "  process_matcher: [{match_type: tag}]\n"
                                 "  tag_extraction: {script_command: [date]}",
                                 &(AgentFlags){.location = "http://localhost/agent.yaml"}, NULL,
                                 &error));
    g_assert_nonnull(strstr(error->message, "line 3: a configuration from a URL may not run"));
}
