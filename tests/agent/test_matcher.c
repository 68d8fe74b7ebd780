#include <sys/wait.h>

#include "agent/configured.h"
#include "agent/match/judge.h"
#include "unit.h"

#define RULES "inputs.proc.process_matcher:\n"
#define ANYWHERE "only_in_container: false, "
#define ON_CPU "enabled_features: [ebpf.profile.on_cpu]"
#define BY_ARGUMENTS ANYWHERE "match_type: cmdline_with_args, "

/* A `cat` that waits for its input, with a command line of our choice. */
typedef struct {
    GPid pid;
    int input_fd;
} Child;

static Child child_start(const char *const *words)
{
    g_autoptr(GPtrArray) all = g_ptr_array_new();
    g_ptr_array_add(all, "/bin/cat");
    do
        g_ptr_array_add(all, (char *)*words);
    while (*words++);
    Child child;
    int output_fd;
    g_assert_true(g_spawn_async_with_pipes(
        NULL, (char **)all->pdata, (char *[]){"ROBOT=arm", "PATH=/its/own", NULL},
        G_SPAWN_FILE_AND_ARGV_ZERO | G_SPAWN_DO_NOT_REAP_CHILD, NULL, NULL, &child.pid,
        &child.input_fd, &output_fd, NULL, NULL));
    char echo;
    g_assert_cmpint(write(child.input_fd, "x", 1), ==, 1);
    g_assert_cmpint(read(output_fd, &echo, 1), ==, 1);
    close(output_fd);
    return child;
}

static void child_end(Child *child)
{
    kill(child->pid, SIGKILL);
    waitpid(child->pid, NULL, 0);
    close(child->input_fd);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Child, child_end)

static Verdict judge_title(const AgentSettings *settings, const char *title)
{
    g_auto(Child) child = child_start((const char *[]){title, NULL});
    return matcher_judge(settings, child.pid);
}

static void assert_verdict(const char *yaml, const char *title, uint32_t features, const char *name)
{
    g_autoptr(AgentSettings) settings = configured(yaml);
    g_auto(Verdict) verdict = judge_title(settings, title);
    if (verdict.features != features || g_strcmp0(verdict.name, name) != 0)
        g_error("%s\n%.80s: %#x as %s, not %#x as %s", yaml, title, verdict.features, verdict.name,
                features, name);
}

TEST(matcher, the_default_rules_name_scripts)
{
    static const char *const cases[][2] = {
        {"/usr/bin/java -Xmx1g -jar /opt/shop/cart.jar --port 1", "cart.jar"},
        {"java -cp a.jar:b.jar com.shop.Main x", "com.shop.Main"},
        {"python3.11 -u /srv/app/main.py 8080", "main.py"},
        {"python3 -m http.server", "http.server"},
        {"python3 /srv/caf\xe9/\xff.py", "\xff.py"},
        {"luajit game.lua", NULL},
        {"php8 -n /www/index.php", "index.php"},
        {"node --inspect dist/server.js", "server.js"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++)
        assert_verdict("", cases[i][0], FEATURE_ON_CPU | FEATURE_INFO, cases[i][1]);
    g_autoptr(AgentSettings) settings = configured("");
    g_auto(Verdict) other = judge_title(settings, "cpython3 main.py");
    g_assert_cmpuint(other.features & FEATURES_OF_PROFILES, ==, 0);
}

TEST(matcher, a_line_that_would_backtrack_for_ever_gets_its_answer)
{
    g_autoptr(GString) line = g_string_new("java -jar ");
    while (line->len < 100000)
        g_string_append(line, "a/\xff/");
    g_autoptr(AgentSettings) settings = configured("");
    g_auto(Verdict) verdict = judge_title(settings, line->str);
    g_assert_cmpuint(verdict.features & FEATURES_OF_PROFILES, ==, 0);
    assert_verdict("", g_string_append(line, "last.jar")->str, FEATURE_ON_CPU | FEATURE_INFO,
                   "last.jar");
}

TEST(matcher, each_type_looks_at_its_own_text)
{
    TaskStatus self;
    g_assert_true(procfs_read_status(getpid(), getpid(), &self));
    const struct {
        const char *type, *pattern;
        bool matches;
    } cases[] = {
        {"process_name", "^cat$", true},
        {"process_name", "tool", false},
        {"cmdline", "^tool$", true},
        {"cmdline", "opt|fast", false},
        {"cmdline_with_args", "^/opt/tool --fast$", true},
        {"parent_process_name", self.name, true},
        {"parent_process_name", "^cat$", false},
        {"tag", "", false},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autofree char *yaml =
            g_strdup_printf(RULES "- {match_type: %s, match_regex: '%s', " ANYWHERE ON_CPU "}",
                            cases[i].type, cases[i].pattern);
        assert_verdict(yaml, "/opt/tool --fast", cases[i].matches ? FEATURE_ON_CPU : 0, NULL);
    }
}

TEST(matcher, features_add_up_but_for_those_ignored_or_switched_off)
{
#define THREE_RULES                                                                                \
    RULES "- {" ANYWHERE ON_CPU "}\n"                                                              \
          "- {" ANYWHERE "ignore: true, rewrite_name: no,\n"                                       \
          "   enabled_features: [ebpf.profile.on_cpu, proc.gprocess_info]}\n"                      \
          "- {" ANYWHERE "enabled_features: [ebpf.profile.off_cpu, proc.gprocess_info,\n"          \
          "                                  java.profile.cpu, proc.socket_list]}\n"
    assert_verdict(THREE_RULES, "x", FEATURE_ON_CPU, NULL);
    assert_verdict(THREE_RULES "inputs.ebpf.profile.off_cpu.disabled: false", "x",
                   FEATURE_ON_CPU | FEATURE_OFF_CPU, NULL);
    assert_verdict(THREE_RULES "inputs: {ebpf.disabled: true, java.profile.cpu.enabled: true}", "x",
                   FEATURE_JAVA, NULL);
    assert_verdict(THREE_RULES "inputs.proc.process_blacklist: [cat]", "x", 0, NULL);
    assert_verdict(THREE_RULES "inputs.proc.process_blacklist: [ca]", "x", FEATURE_ON_CPU, NULL);
    assert_verdict("inputs.proc.enabled: false", "python3 a", FEATURE_ON_CPU, "a");
}

TEST(matcher, users_and_languages_narrow_a_rule)
{
    g_autofree char *by_name = g_strdup_printf(
        RULES "- {match_usernames: [x, %s], " ANYWHERE ON_CPU "}", g_get_user_name());
    g_autofree char *by_number =
        g_strdup_printf(RULES "- {match_usernames: [%u], " ANYWHERE ON_CPU "}", geteuid());
    assert_verdict(by_name, "x", FEATURE_ON_CPU, NULL);
    assert_verdict(by_number, "x", FEATURE_ON_CPU, NULL);
    assert_verdict(RULES "- {match_usernames: [no-such-user, 54321], " ANYWHERE ON_CPU "}", "x", 0,
                   NULL);
    assert_verdict(RULES "- {match_languages: [python, golang], " ANYWHERE ON_CPU "}", "python3", 0,
                   NULL);
}

TEST(matcher, a_rewrite_takes_groups_and_variables)
{
    static const char *const cases[][2] = {
        {"$2-$1", "two-one"},          {"${SECOND}.$SECOND", "two.two"},
        {"${1}_x", "one_x"},           {"$1_x", "first"},
        {"$3$9${NONE}", "first"},      {"$0", "one two"},
        {"$$1 $ 5% ${", "$1 $ 5% ${"}, {"%ROBOT%-%UNSET_HERE%-$1", "arm--one"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autofree char *yaml =
            g_strdup_printf(RULES "- {rewrite_name: first, " ANYWHERE ON_CPU "}\n"
                                  "- {match_regex: '(one) (?P<SECOND>two)(x)?', " BY_ARGUMENTS
                                  "rewrite_name: '%s'}",
                            cases[i][0]);
        assert_verdict(yaml, "zero one two three", FEATURE_ON_CPU, cases[i][1]);
    }
    g_autofree char *own_path = g_strndup(g_getenv("PATH"), 255);
    assert_verdict(RULES "- {rewrite_name: '%PATH%', " ANYWHERE ON_CPU "}", "x", FEATURE_ON_CPU,
                   own_path);
}

TEST(matcher, a_password_never_becomes_a_name)
{
    static const char *const cases[][2] = {
        {"uwsgi --plugin python3 --password hunter2", NULL},
        {"tool --with python3 postgres://me:hunter2@db", NULL},
        {"java -Dapi-key=hunter2 -jar cart.jar --password hunter2", "cart.jar"},
        {"python3 secret_santa.py --token hunter2", "secret_santa.py"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++)
        assert_verdict("", cases[i][0], FEATURE_ON_CPU | FEATURE_INFO, cases[i][1]);
    assert_verdict(RULES "- {match_regex: '.*', rewrite_name: $0, " BY_ARGUMENTS ON_CPU "}",
                   "db --password hunter2 -v", FEATURE_ON_CPU, "db --password *** -v");
}

TEST(matcher, a_long_name_is_cut_between_characters)
{
    g_autoptr(GString) title = g_string_new(NULL);
    for (int i = 0; i < 200; i++)
        g_string_append(title, "é");
    g_autofree char *cut = g_strndup(title->str, 254);
    assert_verdict(RULES "- {match_regex: '^.{200}$', rewrite_name: $0, " BY_ARGUMENTS ON_CPU "}",
                   title->str, FEATURE_ON_CPU, cut);
}

TEST(matcher, a_command_line_is_stored_as_asked)
{
    static const char *const cases[][2] = {
        {"", "python3 - --password *** - mysql://me:***@db"},
        {"sonde.command_lines: redacted", "python3"},
        {"sonde.command_lines: none", NULL},
        {"inputs.proc.enabled: false", NULL},
    };
    g_auto(Child) child = child_start(
        (const char *[]){"python3 - --password hunter2", "-", "", "mysql://me:pw@db", NULL});
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autoptr(AgentSettings) settings = configured(cases[i][0]);
        g_auto(Verdict) verdict = matcher_judge(settings, child.pid);
        g_assert_true(verdict.features & FEATURE_ON_CPU);
        g_assert_cmpstr(verdict.command_line, ==, cases[i][1]);
    }
}

TEST(matcher, a_flag_goes_before_ignore)
{
    AgentFlags flags = {.patterns = (char *[]){"--fast", NULL}};
    g_autoptr(AgentSettings) settings =
        configured_try(RULES "- {ignore: true, " ANYWHERE ON_CPU "}", &flags, NULL, NULL);
    g_auto(Verdict) verdict = judge_title(settings, "tool --fast");
    g_assert_cmpuint(verdict.features, ==, FEATURE_ON_CPU | FEATURE_INFO);
}

TEST(matcher, the_agent_and_the_dead_get_nothing)
{
    g_autoptr(AgentSettings) settings = configured(RULES "- {" ANYWHERE ON_CPU "}");
    g_assert_cmpuint(matcher_judge(settings, getpid()).features, ==, 0);
    g_assert_cmpuint(matcher_judge(settings, INT32_MAX).features, ==, 0);
    g_auto(Child) child = child_start((const char *[]){"x", NULL});
    kill(child.pid, SIGKILL);
    siginfo_t info;
    g_assert_cmpint(waitid(P_PID, child.pid, &info, WEXITED | WNOWAIT), ==, 0);
    g_assert_cmpuint(matcher_judge(settings, child.pid).features, ==, 0);
}

TEST(matcher, tags_come_from_the_users_command)
{
    g_auto(Child) tagged = child_start((const char *[]){"x", NULL});
    g_autofree char *yaml = g_strdup_printf(
        "inputs.proc.tag_extraction:\n"
        "  exec_username: %s\n"
        "  script_command: [echo, '[{pid: %d, tags: [{key: a, value: b}, {key: app, value: "
        "web}]}]']\n" RULES "- {match_type: tag, match_regex: '^app:web$', " ANYWHERE ON_CPU "}\n"
        "- {only_with_tag: true, " ANYWHERE "enabled_features: [proc.gprocess_info]}",
        g_get_user_name(), tagged.pid);
    g_autoptr(AgentSettings) settings = configured(yaml);
    g_assert_true(tags_refresh(settings->matcher->tags, NULL));
    uint32_t version = matcher_version(settings);
    g_assert_true(tags_refresh(settings->matcher->tags, NULL));
    g_assert_true(version && matcher_version(settings) == version);
    g_autoptr(AgentSettings) reloaded = configured(yaml);
    g_assert_true(tags_refresh(reloaded->matcher->tags, NULL));
    g_assert_cmpuint(matcher_version(reloaded), >, version);

    g_auto(Verdict) verdict = matcher_judge(settings, tagged.pid);
    g_auto(Verdict) other = judge_title(settings, "x");
    g_assert_cmpuint(verdict.features, ==, FEATURE_ON_CPU | FEATURE_INFO);
    g_assert_cmpuint(other.features, ==, 0);
}

TEST(matcher, a_bad_command_gives_no_tags)
{
    char *const *commands[] = {(char *[]){"false", NULL}, (char *[]){"yes", NULL},
                               (char *[]){"echo", "[{pid: x}]", NULL},
                               (char *[]){"/no/such", NULL}};
    for (size_t i = 0; i < G_N_ELEMENTS(commands); i++) {
        Tags *tags = tags_new(commands[i], g_get_user_name());
        g_autoptr(GError) error = NULL;
        g_assert_false(tags_refresh(tags, &error));
        g_assert_true(g_str_has_prefix(error->message, "cannot get tags"));
        g_assert_cmpuint(tags_version(tags), ==, 0);
        tags_free(tags);
    }
}
