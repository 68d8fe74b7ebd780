#include <glib/gstdio.h>

#include "agent/courier.h"
#include "agent/log.h"
#include "base/error.h"
#include "base/lock.h"
#include "unit.h"

#define BLOCK_BYTES INT64_C(4096)
#define DEADLINE_US (120 * G_TIME_SPAN_SECOND)

/* A server that knows digests by their start. */
static struct {
    GMutex lock;
    int is_down, hangs, refused_start, attempt_count;
    GString *received, *log;
    uint64_t ids[16];
} server;

static bool deliver(G_GNUC_UNUSED void *data, const Parcel *parcel, GError **error)
{
    int start = (int)parcel->digest->start_ns;
    g_atomic_int_inc(&server.attempt_count);
    while (server.hangs && !g_atomic_int_get(parcel->cancelled))
        g_usleep(1000);
    LOCK_FOR_SCOPE(&server.lock);
    g_assert_true(!server.ids[start] || server.ids[start] == parcel->id);
    server.ids[start] = parcel->id;
    if (server.hangs || g_atomic_int_get(&server.is_down) || start == server.refused_start)
        return fail(error, ERROR_SYSTEM, "HTTP 400");
    g_string_append_printf(server.received, "%d ", start);
    return true;
}

static void write_line(const char *line)
{
    LOCK_FOR_SCOPE(&server.lock);
    g_string_append_printf(server.log, "%s\n", line);
}

static char *set_up(void)
{
    memset(&server, 0, sizeof server);
    server.received = g_string_new(NULL);
    server.log = g_string_new(NULL);
    agent_log_to(write_line);
    return g_dir_make_tmp("sonde-XXXXXX", NULL);
}

/* Fails unless the spool is empty. */
static void tear_down(const char *folder)
{
    g_autofree char *inner = g_build_filename(folder, "spool", "test", NULL);
    g_autofree char *outer = g_path_get_dirname(inner);
    g_assert_true(g_rmdir(inner) == 0 && g_rmdir(outer) == 0 && g_rmdir(folder) == 0);
    agent_log_to(NULL);
    g_string_free(server.received, TRUE);
    g_string_free(server.log, TRUE);
}

static Outlet *open_courier(const char *folder, int64_t spool_bytes)
{
    static const CourierRoute route = {"test", "Test", deliver, g_free, NULL};
    return courier_new(&route, NULL, folder, spool_bytes, NULL);
}

static void accept_range(Outlet *outlet, int first, int last)
{
    for (int start = first; start <= last; start++) {
        g_autoptr(Digest) digest = digest_new(start, start + 1);
        outlet->accept(outlet, digest);
    }
}

#define WAIT_UNTIL(condition)                                                                      \
    for (int64_t end_us = g_get_monotonic_time() + DEADLINE_US; !(condition); g_usleep(1000))      \
    g_assert_cmpint(g_get_monotonic_time(), <, end_us)

/* By a new courier, to a server that is well. */
static OutletHealth deliver_the_rest(const char *folder)
{
    server.is_down = server.hangs = server.refused_start = 0;
    Outlet *outlet = open_courier(folder, 1 << 20);
    WAIT_UNTIL(outlet->health(outlet).pending_count == 0);
    OutletHealth health = outlet->health(outlet);
    outlet->free(outlet);
    return health;
}

TEST(courier, keeps_digests_and_their_ids_over_an_outage_and_a_restart)
{
    g_autofree char *folder = set_up();
    server.is_down = true;
    Outlet *outlet = open_courier(folder, 1 << 20);
    accept_range(outlet, 1, 3);
    WAIT_UNTIL(outlet->health(outlet).failure_count >= 2);
    OutletHealth health = outlet->health(outlet);
    g_assert_true(health.is_failing);
    g_assert_cmpint(health.pending_count, ==, 3);
    g_assert_cmpint(health.size_bytes, ==, 3 * BLOCK_BYTES);
    outlet->free(outlet);
    g_assert_true(g_str_has_prefix(server.log->str, "warning: cannot send to Test: HTTP 400. "));
    g_assert_null(strstr(server.log->str + 1, "warning"));

    g_assert_cmpint(deliver_the_rest(folder).delivered_count, ==, 3);
    g_assert_cmpstr(server.received->str, ==, "1 2 3 ");
    tear_down(folder);
}

TEST(courier, drops_the_oldest_when_the_spool_is_full)
{
    g_autofree char *folder = set_up();
    server.hangs = true;
    Outlet *outlet = open_courier(folder, 3 * BLOCK_BYTES);
    accept_range(outlet, 1, 1);
    WAIT_UNTIL(g_atomic_int_get(&server.attempt_count));
    accept_range(outlet, 2, 7);
    g_assert_cmpint(outlet->health(outlet).dropped_count, ==, 4);
    outlet->free(outlet);
    g_assert_nonnull(strstr(server.log->str, "the spool for Test is full"));

    deliver_the_rest(folder);
    g_assert_cmpstr(server.received->str, ==, "1 6 7 "); /* the first was on its way */
    tear_down(folder);
}

TEST(courier, sets_aside_what_only_ever_fails_and_keeps_it)
{
    g_autofree char *folder = set_up();
    server.refused_start = 1;
    Outlet *outlet = open_courier(folder, 1 << 20);
    accept_range(outlet, 1, 5);
    WAIT_UNTIL(outlet->health(outlet).pending_count == 1);
    g_assert_false(outlet->health(outlet).is_failing);
    outlet->free(outlet);
    g_assert_nonnull(strstr(server.log->str, "It is set aside"));

    deliver_the_rest(folder);
    g_assert_cmpstr(server.received->str, ==, "2 3 4 5 1 ");
    tear_down(folder);
}

TEST(courier, holds_in_memory_what_the_disk_refuses)
{
    g_autofree char *folder = set_up();
    g_autofree char *obstacle = g_build_filename(folder, "spool", "test", "partial", NULL);
    g_mkdir_with_parents(obstacle, 0700);
    server.is_down = true;
    Outlet *outlet = open_courier(folder, 1 << 20);
    accept_range(outlet, 1, 2);
    g_assert_cmpint(outlet->health(outlet).size_bytes, ==, 0);
    g_rmdir(obstacle);
    accept_range(outlet, 3, 3);
    outlet->free(outlet);
    g_assert_nonnull(strstr(server.log->str, "wait in memory"));

    deliver_the_rest(folder);
    g_assert_cmpstr(server.received->str, ==, "1 2 3 ");
    tear_down(folder);
}

TEST(courier, drops_a_damaged_file_and_says_so)
{
    g_autofree char *folder = set_up();
    g_autofree char *spool = g_build_filename(folder, "spool", "test", NULL);
    g_autofree char *path = g_strconcat(spool, "/0000000000000001-00000000000000ff.batch", NULL);
    g_mkdir_with_parents(spool, 0700);
    g_file_set_contents(path, "rubbish", -1, NULL);
    g_assert_cmpint(deliver_the_rest(folder).dropped_count, ==, 1);
    g_assert_nonnull(strstr(server.log->str, "cannot be read"));
    tear_down(folder);
}
