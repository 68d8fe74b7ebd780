/* The queries behind the CSV tables of pipelines, one for each of GstShark's tracers. Each takes
 * pushes, and the readings of a log that has only figures. Private to formats/. */
#pragma once

/* clang-format off */
#define READINGS_OF_LINKS(measure)                                                                 \
    " FROM pipeline_readings r JOIN links l ON l.id = r.subject WHERE measure = '" measure "'"

/* Each push with the time since the one before it on its link. */
#define WITH_INTERVALS                                                                             \
    "WITH spaced AS (SELECT time_ns, sender, from_pad, link_id, count, size_bytes,"                \
    " time_ns - lag(time_ns) OVER (PARTITION BY link_id ORDER BY time_ns) AS interval_ns"          \
    " FROM buffers) "

/* For each link and second. */
#define RATE_OF(amount, column, measure, scale)                                                    \
    WITH_INTERVALS "SELECT max(time_ns) AS time_ns, sender AS element, from_pad AS pad,"           \
    " round(sum(" amount ") * " scale " / sum(interval_ns), 3) AS " column " FROM spaced"          \
    " WHERE interval_ns > 0 GROUP BY link_id, spaced.time_ns / 1000000000"                         \
    " UNION ALL SELECT time_ns + duration_ns, sender, from_pad, value * " scale " / duration_ns"   \
    READINGS_OF_LINKS(measure) " ORDER BY 1"

#define CSV_PROCTIME                                                                               \
    "SELECT time_ns, e.name AS element, path, stream, 'call' AS part, count AS buffers, own_ns"    \
    " FROM buffers JOIN elements e ON e.id = CASE WHEN is_pulled THEN from_id ELSE to_id END"      \
    " UNION ALL SELECT time_ns - work_ns, e.name, path, stream, 'thread', count, work_ns"          \
    " FROM buffers JOIN elements e ON e.id = CASE WHEN is_pulled THEN to_id ELSE from_id END"      \
    " WHERE work_ns"                                                                               \
    " UNION ALL SELECT time_ns, e.name, path, NULL, 'call', 1, value"                              \
    " FROM pipeline_readings JOIN elements e ON e.id = subject WHERE measure = 'own-time'"         \
    " ORDER BY 1"

#define CSV_INTERLATENCY                                                                           \
    "SELECT time_ns, stream, sender AS element, from_pad AS pad, receiver, transit_ns, latency_ns" \
    " FROM buffers UNION ALL SELECT time_ns, NULL, sender, from_pad, receiver, NULL, value"        \
    READINGS_OF_LINKS("latency") " ORDER BY 1"

#define CSV_SCHEDULETIME                                                                           \
    WITH_INTERVALS "SELECT time_ns, sender AS element, from_pad AS pad, interval_ns FROM spaced"   \
    " WHERE interval_ns IS NOT NULL UNION ALL SELECT time_ns, sender, from_pad, value"             \
    READINGS_OF_LINKS("interval") " ORDER BY 1"

#define CSV_FRAMERATE RATE_OF("count", "fps", "buffers", "1e9")
#define CSV_BITRATE RATE_OF("size_bytes", "bits_per_s", "bytes", "8e9")

#define CSV_QUEUELEVEL                                                                             \
    "SELECT time_ns, duration_ns, queue, buffers, size_bytes, span_ns, is_full, dropped"           \
    " FROM queue_levels"

#define CSV_CPUUSAGE                                                                               \
    "SELECT time_ns, duration_ns, 'thread' AS subject, cpu, tid, thread,"                          \
    " round(100.0 * cpu_ns / duration_ns, 1) AS percent FROM thread_loads"                         \
    " UNION ALL SELECT time_ns, duration_ns, 'cpu', subject, NULL, NULL,"                          \
    " round(100.0 * value / duration_ns, 1) FROM pipeline_readings WHERE measure = 'core-busy'"    \
    " UNION ALL SELECT time_ns, duration_ns, 'cpu', cpu, NULL, NULL, round(value, 1)"              \
    " FROM readings WHERE name = 'cpu.busy' AND cpu IS NOT NULL ORDER BY 1"

#define CSV_BUFFER                                                                                 \
    "SELECT time_ns, sender AS element, from_pad AS pad, pts_ns, dts_ns, duration_ns, offset,"     \
    " offset_end, size_bytes, flags, reference_count FROM buffer_details"
/* clang-format on */
