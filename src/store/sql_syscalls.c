/* The views of system calls. */
#include "store/sql_tables.h"

#define CALL_COLUMNS                                                                               \
    "stored_text(s.name_id) AS name, stored_text(s.file_id) AS file,"                              \
    "nullif(s.errno, 0) AS errno, error_name(s.errno) AS error,"

/* clang-format off */
#define VIEWS                                                                                      \
    "CREATE TEMP VIEW syscalls AS " OF_THREADS("syscalls", "-1", CALL_COLUMNS                      \
        "nullif(s.request, -1) AS request, s.count, s.total_ns, s.max_ns, s.bytes")                \
    "CREATE TEMP VIEW slow_syscalls AS " OF_THREADS("slow_syscalls", "-1", CALL_COLUMNS            \
        "s.stack_id")
/* clang-format on */

NAMING_FUNCTION(name_error, system_error_name)

bool sql_add_syscall_views(sqlite3 *database, const Filter *filter)
{
    sql_add_functions(database, filter, &(SqlFunction){"error_name", 1, name_error}, 1);
    return sql_add_views(database, filter, VIEWS);
}
