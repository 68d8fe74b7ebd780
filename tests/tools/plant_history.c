/* plant-history -c CONFIG.yaml: gives planted digests to the outlets that a configuration names.
 * It reads JSON lines, which tests/e2e/history_support.py describes and writes. */
#include <stdio.h>

#include "agent/log.h"
#include "agent/outlets.h"
#include "agent/settings_source.h"
#include "base/clock.h"
#include "base/error.h"
#include "history/journal.h"
#include "history/merge.h"
#include "planted_days.h"
#include "planted_rows.h"

typedef struct {
    AgentSettings *settings;
    Outlets *outlets;
    Digest *digest; /* being filled */
} Planter;

static void write_log(const char *line)
{
    fprintf(stderr, "%s\n", line);
}

static void accept_digest(void *planter, Digest *digest)
{
    outlets_accept(((Planter *)planter)->outlets, digest);
}

/* One line for each outlet: its name, and its digests delivered, pending and dropped. */
static int64_t tell_health(Planter *planter, bool prints)
{
    AgentStatus status = {0};
    outlets_describe(planter->outlets, &status);
    int64_t pending_count = 0;
    for (const OutletHealth *own = status.outlets; own < status.outlets + status.outlet_count;
         own++) {
        pending_count += own->pending_count;
        if (prints)
            printf("%s %ld %ld %ld\n", own->name, own->delivered_count, own->pending_count,
                   own->dropped_count);
    }
    fflush(stdout);
    return pending_count;
}

static void flush(Planter *planter, const json_t *line)
{
    Digest *digest = planter->digest;
    digest->start_ns = planted_number(line, "start_ns", digest->start_ns);
    digest->end_ns = planted_number(line, "end_ns", digest->end_ns);
    if (digest->start_ns <= digest->end_ns)
        accept_digest(planter, digest);
    digest_free(digest);
    planter->digest = digest_new(INT64_MAX, INT64_MIN);
}

static bool goes_on(G_GNUC_UNUSED void *data)
{
    return true;
}

/* Does at once what the store's own thread would spread out; or with a step, merges all to that. */
static bool tidy(Planter *planter, int64_t step_ns, GError **error)
{
    g_clear_pointer(&planter->outlets, outlets_free);
    const AgentSettings *settings = planter->settings;
    g_auto(Descriptor) fd = journal_open_store(settings->data_path, error);
    if (fd < 0)
        return false;
    g_autoptr(GPtrArray) damaged = g_ptr_array_new_with_free_func(g_free);
    Retention retention = {settings->retention.age_ns, settings->retention.size_bytes};
    MergeResult result = MERGE_DONE;
    while (result == MERGE_DONE && !step_ns && upkeep_expire(fd, &retention) >= 0)
        result = upkeep_merge(fd, &retention, goes_on, NULL, damaged);
    while (result == MERGE_DONE && step_ns) {
        g_autoptr(GArray) segments = segments_list(fd, NULL);
        Segment *all = (Segment *)segments->data;
        guint first = 0;
        while (first < segments->len && all[first].step_ns >= step_ns)
            first++;
        result = first == segments->len
                     ? MERGE_NONE_DUE
                     : merge_segments(&(MergeOrder){fd, all + first, segments->len - first, step_ns,
                                                    goes_on, NULL, damaged});
    }
    return (result == MERGE_NONE_DUE || fail_errno(error, "cannot tidy the store")) &&
           (planter->outlets = outlets_open(planter->settings, error));
}

static bool obey(Planter *planter, const json_t *line, GError **error)
{
    const char *order = planted_text(line, "do", "");
    if (g_str_equal(order, "flush")) {
        flush(planter, line);
    } else if (g_str_equal(order, "generate")) {
        planted_days_generate(line, accept_digest, planter);
    } else if (g_str_equal(order, "health")) {
        tell_health(planter, true);
    } else if (g_str_equal(order, "drain")) {
        while (tell_health(planter, false))
            g_usleep(5000);
    } else if (g_str_equal(order, "reopen")) {
        outlets_free(planter->outlets);
        return (planter->outlets = outlets_open(planter->settings, error));
    } else if (g_str_equal(order, "tidy")) {
        return tidy(planter, planted_number(line, "step_ns", 0), error);
    } else {
        return planted_row_add(planter->digest, order, line, planter->settings->host) ||
               fail(error, ERROR_INPUT, "a line of '%s' is wrong", order);
    }
    return true;
}

static bool plant(Planter *planter, GError **error)
{
    g_autofree char *text = NULL;
    for (size_t size = 0; getline(&text, &size, stdin) > 0;) {
        json_error_t problem;
        json_auto_t *line = json_loads(text, 0, &problem);
        if (!line)
            return fail(error, ERROR_INPUT, "%s", problem.text);
        if (!obey(planter, line, error))
            return false;
    }
    flush(planter, NULL);
    return true;
}

int main(int argc, char **argv)
{
    if (argc != 3 || !g_str_equal(argv[1], "-c")) {
        fputs("usage: plant-history -c CONFIG.yaml < LINES\n", stderr);
        return 2;
    }
    agent_log_to(write_log);
    g_autoptr(GError) error = NULL;
    g_autoptr(AgentSettings) settings = NULL;
    AgentFlags flags = {.location = argv[2]};
    g_autoptr(SettingsSource) source = settings_source_open(&flags, true, &settings, &error);
    Planter planter = {settings, .digest = digest_new(INT64_MAX, INT64_MIN)};
    if (source && g_mkdir_with_parents(settings->data_path, 0700) == 0)
        planter.outlets = outlets_open(settings, &error);
    bool is_done = planter.outlets && plant(&planter, &error);
    if (!is_done)
        fprintf(stderr, "plant-history: %s\n", error ? error->message : g_strerror(errno));
    g_clear_pointer(&planter.outlets, outlets_free);
    digest_free(planter.digest);
    return is_done ? 0 : 2;
}
