#include "recorder.h"

#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <unistd.h>

#include "message.h"

#define PATIENCE_MS 10000
#define LOOK_MS 5

static pid_t program_pid;
static pid_t recorder_pid;
static int recorder_output = -1; /* a pipe, which closes when the recorder ends */

static bool recorder_ends_within(int wait_ms)
{
    int result;
    while ((result = poll(&(struct pollfd){.fd = recorder_output}, 1, wait_ms)) < 0 &&
           errno == EINTR) {
    }
    return result != 0;
}

static void finish_recording(void)
{
    if (getpid() == program_pid && !recorder_ends_within(0) && kill(recorder_pid, SIGINT) == 0)
        recorder_ends_within(PATIENCE_MS);
}

/* The one that was built with this library, or installed with it, or else any on the path. */
static char *find_program(void)
{
    Dl_info library = {0};
    dladdr(&program_pid, &library);
    g_autofree char *path = library.dli_fname ? realpath(library.dli_fname, NULL) : NULL;
    g_autofree char *folder = g_path_get_dirname(path ? path : "/");
    g_autofree char *built = g_build_filename(folder, "../../sonde", NULL);
    g_autofree char *installed = g_build_filename(folder, SONDE_FROM_TRACER, NULL);
    const char *const places[] = {built, installed};
    for (size_t i = 0; i < G_N_ELEMENTS(places); i++) {
        if (g_file_test(places[i], G_FILE_TEST_IS_REGULAR))
            return g_strdup(places[i]);
    }
    return g_strdup("sonde");
}

/* GstShark's variable names a folder, which it creates. Ours names a file, or a folder that exists.
 */
static char *choose_output(void)
{
    const char *output = g_getenv("SONDE_OUTPUT"), *folder = g_getenv("GST_SHARK_LOCATION");
    if (output && *output && !g_file_test(output, G_FILE_TEST_IS_DIR))
        return g_strdup(output);
    folder = output && *output ? output : folder && *folder ? folder : NULL;
    if (folder)
        g_mkdir_with_parents(folder, 0777);
    return g_build_filename(folder ? folder : "", "recording.sonde", NULL);
}

/* Ctrl-C is for the program, which may go on to drain its pipeline. */
static void leave_terminal(G_GNUC_UNUSED void *data)
{
    setsid();
    signal(SIGINT, SIG_DFL);
}

bool recorder_spawn(GError **error)
{
    program_pid = getpid();
    g_autofree char *program = find_program(), *output = choose_output();
    g_autofree char *pid = g_strdup_printf("%d", program_pid);
    char *arguments[] = {program, "record", ("--" PIPELINE_STARTED_FLAG), "-p", pid, "-o",
                         output,  NULL};
    /* GLib forks twice, so the program gets no child that it does not expect. */
    if (!g_spawn_async_with_pipes(NULL, arguments, NULL, G_SPAWN_SEARCH_PATH, leave_terminal, NULL,
                                  &recorder_pid, NULL, &recorder_output, NULL, error))
        return false;
    fcntl(recorder_output, F_SETFD, FD_CLOEXEC);
    atexit(finish_recording);
    for (int waited_ms = 0; !tracer_is_on(); waited_ms += LOOK_MS) {
        if (waited_ms >= PATIENCE_MS || recorder_ends_within(LOOK_MS)) {
            g_set_error(error, G_SPAWN_ERROR, G_SPAWN_ERROR_FAILED,
                        "'%s record' did not start recording", program);
            return false;
        }
    }
    return true;
}
