/* sonde agent */
#include <malloc.h>
#include <signal.h>

#include "agent/agent.h"
#include "agent/log.h"
#include "base/error.h"
#include "cli/command.h"

static void write_log_line(const char *line)
{
    command_say("%s", line);
}

static bool look(const AgentFlags *flags, bool prints, bool checks, GError **error)
{
    g_autoptr(AgentSettings) settings = NULL;
    g_autoptr(SettingsSource) source = settings_source_open(flags, true, &settings, error);
    if (source && prints)
        agent_settings_print(settings, stdout);
    return source && (!checks || agent_settings_explain(settings, stdout, error));
}

static bool work(const AgentFlags *flags, GError **error)
{
    /* Each thread's own heap would keep what a burst of work once needed. */
    mallopt(M_ARENA_MAX, 1);
    mallopt(M_MMAP_THRESHOLD, 128 << 10);
    (void)signal(SIGPIPE, SIG_IGN);
    sigset_t signals;
    sigemptyset(&signals);
    sigaddset(&signals, SIGINT);
    sigaddset(&signals, SIGTERM);
    sigaddset(&signals, SIGHUP);
    sigprocmask(SIG_BLOCK, &signals, NULL);

    g_autoptr(Agent) agent = agent_start(flags, error);
    while (agent) {
        int64_t wait_ns = MAX(agent_due_ns(agent) - clock_now_ns(), 0);
        struct timespec wait = {wait_ns / NS_PER_S, wait_ns % NS_PER_S};
        int number = sigtimedwait(&signals, NULL, &wait);
        if (number == SIGINT || number == SIGTERM)
            return true;
        if (!agent_work(agent, number == SIGHUP, error))
            break;
    }
    return false;
}

static void clear_flags(AgentFlags *flags)
{
    g_free(flags->location);
    g_free(flags->data_path);
    g_free(flags->cgroup_path);
    g_free(flags->listen_address);
    g_strfreev(flags->patterns);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(AgentFlags, clear_flags)

static int run(const Command *command, int argc, char **argv)
{
    g_auto(AgentFlags) flags = {0};
    gboolean checks = FALSE, prints = FALSE;
    const GOptionArg text = G_OPTION_ARG_FILENAME;
    const GOptionEntry options[] = {
        {"config", 'c', 0, text, &flags.location, "Read settings from this YAML file or URL",
         "FILE|URL"},
        {"data", 0, 0, text, &flags.data_path, "Store in this folder (/var/lib/sonde)", "DIR"},
        {"match", 0, 0, G_OPTION_ARG_FILENAME_ARRAY, &flags.patterns,
         "Also profile processes whose command line matches; repeats", "REGEX"},
        {"cgroup", 0, 0, text, &flags.cgroup_path, "Look only inside this cgroup", "PATH"},
        {"listen", 0, 0, text, &flags.listen_address, "Serve /metrics and /healthz here",
         "ADDRESS"},
        {"check", 0, 0, G_OPTION_ARG_NONE, &checks,
         "Check the settings, say which running processes they choose, and exit", NULL},
        {"print-config", 0, 0, G_OPTION_ARG_NONE, &prints,
         "Print all the settings that would be in force, and exit", NULL},
        {0},
    };
    g_autoptr(GOptionContext) parser = command_parser(command, options);
    g_autoptr(GError) error = NULL;
    agent_log_to(write_log_line);
    bool is_done =
        command_parse(command, parser, &argc, &argv, &error) &&
        (argc == 1 || fail(&error, ERROR_USAGE,
                           "unexpected argument '%s'. Give settings with -c, or a folder with "
                           "--data.",
                           argv[1])) &&
        (checks || prints ? look(&flags, prints, checks, &error) : work(&flags, &error));
    return is_done ? 0 : command_fail(error);
}

const Command agent_command = {
    .name = "agent",
    .arguments = "",
    .summary = "Profile this machine's services all the time, and keep the history",
    .examples = "  sudo sonde agent\n"
                "  sudo sonde agent --match 'nginx|redis-server' --listen 7664\n"
                "  sudo sonde agent -c /etc/sonde/agent.yaml --check\n"
                "  sudo sonde serve /var/lib/sonde\n\n"
                "Unless rules say otherwise, it profiles Python, Java, Node.js, PHP and Lua\n"
                "programs. SIGHUP or a changed file reloads the settings.\n",
    .run = run,
};
