/* sonde serve */
#include <signal.h>

#include "base/error.h"
#include "cli/serve_api.h"

/* An agent may be about to start, or a server to come back, so only what waiting cannot mend fails.
 */
static bool try_history(Api *api, GError **error)
{
    g_autoptr(GError) fault = NULL;
    g_auto(HistoryQuery) query = {0};
    const Reader *reader = api->reader;
    if (!command_read_duration("--step", reader->step, &query.step_ns, error))
        return false;
    if (api_open_history(api, &fault) &&
        history_query_parse(&query, reader->history, &reader->filter_text, &fault))
        return true;
    if (fault->code != ERROR_INPUT && fault->code != ERROR_SYSTEM)
        return fail(error, fault->code, "%s", fault->message);
    command_say("warning: %s", fault->message);
    return true;
}

static bool open_input(Api *api, Reader *reader, int count, char **words, GError **error)
{
    const char *input = count ? words[0] : reader->input;
    if (count + (reader->input != NULL) == 1 && history_is_at(input)) {
        api_init(api, reader, input);
        return try_history(api, error);
    }
    api_init(api, reader, NULL);
    if (!reader_open(reader, count, words, error))
        return false;
    reader_warn(reader);
    return true;
}

static int run(const Command *command, int argc, char **argv)
{
    g_autofree char *address = NULL;
    const GOptionEntry options[] = {
        {"listen", 0, 0, G_OPTION_ARG_FILENAME, &address,
         "Listen here (127.0.0.1:7663, or any port if that is busy)", "ADDRESS"},
        {0},
    };
    g_auto(Reader) reader = {.hides_interpreters = true};
    g_auto(Api) api = {0};
    g_autoptr(GError) error = NULL;
    if (!reader_parse(&reader, command, options, &argc, &argv, &error) ||
        !open_input(&api, &reader, argc - 1, argv + 1, &error))
        return command_fail(error);

    sigset_t endings;
    sigemptyset(&endings);
    sigaddset(&endings, SIGINT);
    sigaddset(&endings, SIGTERM);
    sigprocmask(SIG_BLOCK, &endings, NULL);
    Server *server = server_start(address, api_handle, &api, &error);
    if (!server)
        return command_fail(error);
    if (!server_is_on_loopback(server))
        command_say("warning: other machines can reach this, and nothing is encrypted. An SSH "
                    "tunnel is safer.");
    command_say("serving %s until Ctrl-C. Open:", api.name ?: reader.recording->path);
    puts(server_url(server));
    (void)fflush(stdout);
    sigwait(&endings, &(int){0});
    server_stop(server);
    return 0;
}

const Command serve_command = {
    .name = "serve",
    .arguments = "[FILE|DIR|URL]",
    .summary = "Show a recording, or the history of agents, in a browser",
    .examples = "  sonde serve\n"
                "  sudo sonde serve /var/lib/sonde\n"
                "  sonde serve http://clickhouse:8123\n"
                "  ssh -L 7663:localhost:7663 robot sonde serve run.sonde\n\n"
                "It prints a URL with the token that every request needs.\n",
    .run = run,
};
