#include <glib/gstdio.h>

#include "agent/config/origin.h"
#include "agent/log.h"
#include "agent/settings_source.h"
#include "unit.h"

static GString *log_text;

static void hear(const char *line)
{
    g_string_append_printf(log_text, "%s\n", line);
}

/* A source on a link to a file, whose host is "first". */
typedef struct {
    char *folder;
    char *file_path;
    AgentFlags flags;
    SettingsSource *source;
} Watched;

static void overwrite(const char *path, const char *text)
{
    FILE *file = fopen(path, "w");
    g_assert_nonnull(file);
    fputs(text, file);
    fclose(file);
}

static void watched_start(Watched *watched)
{
    log_text = g_string_new(NULL);
    agent_log_to(hear);
    *watched = (Watched){.folder = g_dir_make_tmp(NULL, NULL)};
    watched->file_path = g_build_filename(watched->folder, "file", NULL);
    watched->flags.location = g_build_filename(watched->folder, "link", NULL);
    overwrite(watched->file_path, "sonde.host: first");
    g_assert_cmpint(symlink("file", watched->flags.location), ==, 0);
    g_autoptr(AgentSettings) settings = NULL;
    watched->source = settings_source_open(&watched->flags, false, &settings, NULL);
    g_assert_cmpstr(settings->host, ==, "first");
}

static void watched_end(Watched *watched)
{
    settings_source_free(watched->source);
    g_unlink(watched->file_path);
    g_unlink(watched->flags.location);
    g_rmdir(watched->folder);
    g_free(watched->flags.location);
    g_free(watched->file_path);
    g_free(watched->folder);
    agent_log_to(NULL);
    g_string_free(log_text, TRUE);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Watched, watched_end)

static void assert_poll(Watched *watched, bool is_asked, const char *host)
{
    g_autoptr(AgentSettings) settings = settings_source_poll(watched->source, is_asked);
    g_assert_cmpstr(settings ? settings->host : NULL, ==, host);
}

/* A change is taken once it has settled, and only then. */
static void assert_change(Watched *watched, const char *host, const char *log_glob)
{
    g_string_truncate(log_text, 0);
    assert_poll(watched, false, NULL);
    g_usleep(ORIGIN_SETTLING_NS / 1000);
    assert_poll(watched, false, host);
    assert_poll(watched, false, NULL);
    if (!g_pattern_match_simple(log_glob, log_text->str) ||
        strchr(log_text->str, '\n') != strrchr(log_text->str, '\n'))
        g_error("the log has '%s', not '%s'", log_text->str, log_glob);
}

TEST(settings_source, a_file_is_reloaded_however_it_is_replaced)
{
    g_auto(Watched) watched;
    watched_start(&watched);
    overwrite(watched.file_path, "sonde.host: in-place");
    assert_change(&watched, "in-place", "");
    g_assert_true(g_file_set_contents(watched.file_path, "sonde.host: in-place", -1, NULL));
    assert_change(&watched, NULL, "");
    g_assert_true(g_file_set_contents(watched.flags.location, "sonde.host: swapped", -1, NULL));
    assert_change(&watched, "swapped", "");
    overwrite(watched.flags.location, "sonde.host: asked");
    assert_poll(&watched, true, "asked");
}

TEST(settings_source, a_file_that_is_being_written_is_not_read)
{
    g_auto(Watched) watched;
    watched_start(&watched);
    overwrite(watched.file_path, "sonde.host: h");
    assert_poll(&watched, false, NULL);
    g_usleep(ORIGIN_SETTLING_NS / 1000);
    overwrite(watched.file_path, "sonde.host: half");
    assert_poll(&watched, false, NULL);
}

TEST(settings_source, a_bad_file_leaves_the_old_settings_with_one_line)
{
    g_auto(Watched) watched;
    watched_start(&watched);
    overwrite(watched.file_path, "\nsonde.hots: second");
    assert_change(&watched, NULL, "warning: the old settings stay: *line 2: *");
    overwrite(watched.file_path, "\n");
    assert_change(&watched, NULL, "warning: the old settings stay: * is empty*");
    overwrite(watched.file_path, "\xef\xbb\xbf\r\n");
    assert_change(&watched, NULL, "warning: the old settings stay: * is empty*");
    g_unlink(watched.file_path);
    assert_change(&watched, NULL, "warning: the old settings stay: cannot read *");
    overwrite(watched.file_path, "sonde.host: mended");
    assert_poll(&watched, true, "mended");
}
