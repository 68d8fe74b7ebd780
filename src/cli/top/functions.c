#include "cli/top/functions.h"

#include <fcntl.h>
#include <glib/gstdio.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include "analysis/hotspots.h"
#include "base/descriptor.h"
#include "base/units.h"
#include "cli/page.h"

#define WINDOW "10s"
#define RECORDING_NAME "top.sonde"
#define MESSAGES_NAME "messages"
#define BINARY_COLUMNS 18

struct LiveFunctions {
    char *pid;
    char *name;
    char *folder;
    GPid recorder; /* 0 once it has ended */
    char *notice;  /* why it ended */
    bool by_total;

    Recording *recording; /* the rest is NULL until there are samples */
    Filter *filter;
    Profile *profile;
    CallTree *tree;
    GArray *functions;
};

static char *path_of(const LiveFunctions *live, const char *name)
{
    return g_build_filename(live->folder, name, NULL);
}

/* It must not outlive us, nor get the terminal's signals. */
static void detach_recorder(G_GNUC_UNUSED void *data)
{
    setsid();
    prctl(PR_SET_PDEATHSIG, SIGKILL);
}

static bool spawn_recorder(LiveFunctions *live, GError **error)
{
    live->folder = g_dir_make_tmp("sonde-top-XXXXXX", error);
    if (!live->folder)
        return false;
    g_autofree char *output = path_of(live, RECORDING_NAME);
    g_autofree char *messages_path = path_of(live, MESSAGES_NAME);
    g_auto(Descriptor) messages = open(messages_path, O_WRONLY | O_CREAT | O_CLOEXEC, 0600);
    g_auto(Descriptor) nothing = open("/dev/null", O_RDWR | O_CLOEXEC);
    /* Under sudo it would write as the invoking user, who cannot enter our folder. */
    g_auto(GStrv) environment = g_environ_unsetenv(g_get_environ(), "SUDO_UID");
    char *words[] = {"/proc/self/exe", "sonde", "record", "--no-counters", "-p", live->pid, "-o",
                     output,           NULL};
    return g_spawn_async_with_fds(
        NULL, words, environment, G_SPAWN_DO_NOT_REAP_CHILD | G_SPAWN_FILE_AND_ARGV_ZERO,
        detach_recorder, NULL, &live->recorder, nothing, nothing, messages, error);
}

LiveFunctions *live_functions_start(int32_t pid, const char *name)
{
    LiveFunctions *live = g_new0(LiveFunctions, 1);
    live->pid = g_strdup_printf("%d", pid);
    live->name = g_strdup(name);
    g_autoptr(GError) error = NULL;
    if (!spawn_recorder(live, &error))
        live->notice = g_strconcat("cannot record it: ", error->message, NULL);
    return live;
}

static void forget_profile(LiveFunctions *live)
{
    g_clear_pointer(&live->functions, g_array_unref);
    g_clear_pointer(&live->tree, call_tree_free);
    g_clear_pointer(&live->profile, profile_free);
    g_clear_pointer(&live->filter, filter_free);
    g_clear_pointer(&live->recording, recording_free);
}

void live_functions_free(LiveFunctions *live)
{
    forget_profile(live);
    if (live->recorder) {
        kill(live->recorder, SIGKILL); /* which harms no target, and we want none of its results */
        waitpid(live->recorder, NULL, 0);
    }
    g_autoptr(GDir) folder = live->folder ? g_dir_open(live->folder, 0, NULL) : NULL;
    for (const char *name; folder && (name = g_dir_read_name(folder));) {
        g_autofree char *path = path_of(live, name);
        g_unlink(path);
    }
    if (live->folder)
        g_rmdir(live->folder);
    g_free(live->folder);
    g_free(live->notice);
    g_free(live->name);
    g_free(live->pid);
    g_free(live);
}

/* A recorder that failed said why in its last line. */
static void check_recorder(LiveFunctions *live)
{
    int status;
    if (waitpid(live->recorder, &status, WNOHANG) != live->recorder)
        return;
    live->recorder = 0;
    g_autofree char *path = path_of(live, MESSAGES_NAME), *text = NULL;
    const char *reason = g_file_get_contents(path, &text, NULL, NULL) && status != 0
                             ? g_strrstr(g_strchomp(text), "sonde: ")
                             : NULL;
    live->notice = g_strdup(status == 0 ? "it has exited"
                            : reason    ? reason + strlen("sonde: ")
                                        : "its recorder was killed");
}

static void read_profile(LiveFunctions *live)
{
    forget_profile(live);
    g_autofree char *path = path_of(live, RECORDING_NAME);
    FilterText text = {.pids = (char *[]){live->pid, NULL}, .from = "-" WINDOW};
    if ((live->recording = recording_open(path, NULL)) &&
        (live->filter = filter_new(live->recording, &text, NULL)) &&
        (live->profile = profile_query(live->filter, PROFILE_CPU, NULL)) &&
        (live->tree = call_tree_new(live->profile, FUNCTIONS_BY_PLACE, NULL)))
        live->functions = hotspots_functions(live->profile, live->tree);
    if (live->functions && live->by_total)
        g_array_sort(live->functions, hotspots_compare_total);
}

void live_functions_refresh(LiveFunctions *live)
{
    if (!live->recorder)
        return;
    check_recorder(live);
    read_profile(live);
}

void live_functions_toggle_order(LiveFunctions *live)
{
    live->by_total = !live->by_total;
    if (live->folder)
        read_profile(live);
}

static void draw_notice(Screen *screen, const char *notice)
{
    g_auto(GStrv) words = g_strsplit(notice, " ", -1);
    for (char **word = words; *word; word++) {
        if (screen->column && screen->column + (int)strlen(*word) > screen->width)
            screen_end_line(screen);
        screen_put(screen, INK_ALERT, "%s ", *word);
    }
    screen_end_line(screen);
}

static void draw_table(const LiveFunctions *live, Screen *screen)
{
    int name_width = MAX(screen->width - 16 - BINARY_COLUMNS, 12);
    screen_put(screen, live->by_total ? INK_FAINT : INK_TITLE, "%6s", "SELF");
    screen_put(screen, live->by_total ? INK_TITLE : INK_FAINT, "%7s", "TOTAL");
    screen_put(screen, INK_FAINT, "  %-*s IN", name_width, "FUNCTION");
    screen_end_line(screen);
    double percent = 100.0 / (double)live->profile->count;
    for (guint i = 0; i < live->functions->len && screen->row < screen->height - 1; i++) {
        const HotFunction *hot = &g_array_index(live->functions, HotFunction, i);
        g_autofree char *name = page_shorten(hot->function.name, name_width);
        g_autofree char *binary = g_path_get_basename(hot->function.binary);
        screen_put(screen, INK_PLAIN, "%5.1f%% %5.1f%%  ", (double)hot->self * percent,
                   (double)hot->total * percent);
        screen_cell(screen, INK_PLAIN, name, name_width + 1);
        screen_put(screen, INK_FAINT, "%s", *hot->function.binary ? binary : "");
        screen_end_line(screen);
    }
}

void live_functions_draw(const LiveFunctions *live, Screen *screen)
{
    int64_t count = live->functions ? live->profile->count : 0;
    screen_put(screen, INK_STRONG, "%s (pid %s)", live->name, live->pid);
    if (count) {
        screen_put(screen, INK_FAINT, "  %s samples in the last %s", units_count(count).text,
                   units_duration(live->profile->to_ns - live->profile->from_ns).text);
    } else if (live->recorder) {
        screen_put(screen, INK_FAINT, "  %s",
                   live->recording ? "no samples: it is not using a CPU" : "starting to sample");
    }
    screen_end_line(screen);
    if (live->notice)
        draw_notice(screen, live->notice);
    if (count)
        draw_table(live, screen);
}
