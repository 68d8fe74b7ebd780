/* sonde serve */
#include <signal.h>

#include "cli/serve_api.h"

static int run(const Command *command, int argc, char **argv)
{
    g_autofree char *address = NULL;
    const GOptionEntry options[] = {
        {"listen", 0, 0, G_OPTION_ARG_FILENAME, &address,
         "Listen here (127.0.0.1:7663, or any port if that is busy)", "ADDRESS"},
        {0},
    };
    g_auto(Reader) reader = {.hides_interpreters = true};
    g_autoptr(GError) error = NULL;
    if (!reader_parse(&reader, command, options, &argc, &argv, &error) ||
        !reader_open(&reader, argc - 1, argv + 1, &error))
        return command_fail(error);
    reader_warn(&reader);

    sigset_t endings;
    sigemptyset(&endings);
    sigaddset(&endings, SIGINT);
    sigaddset(&endings, SIGTERM);
    sigprocmask(SIG_BLOCK, &endings, NULL);
    Api api = {&reader, NULL};
    Server *server = server_start(address, api_handle, &api, &error);
    if (!server)
        return command_fail(error);
    if (!server_is_on_loopback(server))
        command_say("warning: other machines can reach this, and nothing is encrypted. An SSH "
                    "tunnel is safer.");
    command_say("serving %s until Ctrl-C. Open:", reader.recording->path);
    puts(server_url(server));
    (void)fflush(stdout);
    sigwait(&endings, &(int){0});
    server_stop(server);
    g_clear_pointer(&api.tracks, tracks_free);
    return 0;
}

const Command serve_command = {
    .name = "serve",
    .arguments = "[FILE]",
    .summary = "Show a recording in a browser, at any size",
    .examples = "  sonde serve\n"
                "  ssh -L 7663:localhost:7663 robot sonde serve run.sonde\n\n"
                "It prints a URL with the token that every request needs.\n",
    .run = run,
};
