/* The views of the scheduler's timelines. */
#include "store/sql_tables.h"

/* clang-format off */
#define VIEWS                                                                                      \
    "CREATE TEMP VIEW thread_states AS " TIMED_OF_THREADS("thread_states",                         \
        WAIT_START, WAIT_LENGTH("duration_ns"),                                                    \
        NEAR_WINDOW " AND s.monotonic_ns + max(s.duration_ns, 1) > %2$lld", "s.cpu",               \
        "nullif(s.cpu, -1) AS cpu, state_name(s.state_code) AS state,"                             \
        "actor_text(s.actor_id) AS actor, nullif(s.actor_id, 0) AS actor_id,"                      \
        "nullif(s.stack_id, 0) AS stack_id, s.continued")                                          \
    "CREATE TEMP VIEW interruptions AS " OF_THREADS("interruptions", "s.cpu",                      \
        "s.cpu, interruption_name(s.kind_code) AS kind, s.count,"                                  \
        "actor_text(s.actor_id) AS actor, nullif(s.actor_id, 0) AS actor_id,"                      \
        "nullif(s.stack_id, 0) AS stack_id")                                                       \
    "CREATE TEMP VIEW block_requests AS " OF_THREADS("block_requests", "-1",                       \
        "actor_name(s.device_id) AS device, s.size_bytes, s.is_write")                             \
    "CREATE TEMP VIEW cpu_frequencies AS SELECT monotonic_ns - (%1$lld) AS time_ns, cpu,"          \
    "  frequency_khz FROM stored_cpu_frequencies WHERE monotonic_ns BETWEEN %2$lld AND %3$lld;"    \
    "CREATE TEMP VIEW actors AS SELECT id, actor_kind_name(kind_code) AS kind,"                    \
    "  actor_name(id) AS name, number, policy_name(policy_code) AS policy, priority,"              \
    "  nullif(thread_id, 0) AS thread_id FROM stored_actors"
/* clang-format on */

static const Actor *find_actor(sqlite3_context *context, sqlite3_value *id)
{
    return schedule_actor(&(Schedule){.actors = sqlite3_user_data(context)},
                          sqlite3_value_int64(id));
}

static void actor_text(sqlite3_context *context, int argc G_GNUC_UNUSED, sqlite3_value **argv)
{
    const Actor *actor = find_actor(context, argv[0]);
    if (actor)
        sqlite3_result_text(context, actor_describe(actor), -1, g_free);
}

static void actor_name(sqlite3_context *context, int argc G_GNUC_UNUSED, sqlite3_value **argv)
{
    const Actor *actor = find_actor(context, argv[0]);
    sql_result_text(context, actor ? actor->name : NULL);
}

NAMING_FUNCTION(name_state, thread_state_name)
NAMING_FUNCTION(name_interruption, interruption_kind_name)
NAMING_FUNCTION(name_actor_kind, actor_kind_name)
NAMING_FUNCTION(name_policy, policy_name)

bool sql_add_schedule_views(sqlite3 *database, const Filter *filter, GArray *actors)
{
    static const struct {
        const char *name;
        void (*call)(sqlite3_context *context, int argc, sqlite3_value **argv);
    } functions[] = {
        {"actor_text", actor_text},           {"actor_name", actor_name},
        {"state_name", name_state},           {"interruption_name", name_interruption},
        {"actor_kind_name", name_actor_kind}, {"policy_name", name_policy},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(functions); i++) {
        sqlite3_create_function_v2(database, functions[i].name, 1,
                                   SQLITE_UTF8 | SQLITE_DETERMINISTIC, g_array_ref(actors),
                                   functions[i].call, NULL, NULL, (GDestroyNotify)g_array_unref);
    }
    return sql_add_views(database, filter, VIEWS);
}
