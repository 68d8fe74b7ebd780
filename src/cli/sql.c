/* sonde sql */
#include "store/sql.h"

#include <math.h>

#include "base/error.h"
#include "base/text.h"
#include "cli/json.h"
#include "cli/page.h"
#include "cli/reader.h"
#include "formats/csv.h"

/* A table's columns are sized on this many rows; later ones are printed as they come. */
#define MEASURED_ROWS 1000
/* Longer cells are whole, but widen no other row. */
#define MAX_PADDED_COLUMNS 60

typedef struct {
    char *text;
    bool is_number;
} Cell;

static void clear_cell(void *cell)
{
    g_free(((Cell *)cell)->text);
}

static void add_cell(GArray *cells, const char *text, bool is_number)
{
    Cell cell = {text_printable(text ? text : "NULL"), is_number};
    g_array_append_val(cells, cell);
}

static void flush_cells(const Page *page, GArray *cells, int count, size_t *widths, bool has_titles)
{
    const Cell *all = (const Cell *)cells->data;
    for (guint i = 0; i < cells->len; i++)
        widths[i % count] =
            MAX(widths[i % count], MIN(page_width(all[i].text), MAX_PADDED_COLUMNS));
    for (guint i = 0; i < cells->len; i++) {
        bool is_title = has_titles && i < (guint)count, is_last = (i + 1) % count == 0;
        bool to_right = all[is_title && i + count < cells->len ? i + count : i].is_number;
        int padding = MAX(0, (int)widths[i % count] - (int)page_width(all[i].text));
        fprintf(page->stream, "%*s", to_right ? padding : 0, "");
        page_put(page, is_title ? STYLE_STRONG : STYLE_PLAIN, all[i].text);
        fprintf(page->stream, "%*s%s", to_right || is_last ? 0 : padding, "",
                is_last ? "\n" : "  ");
    }
    g_array_set_size(cells, 0);
}

static bool print_table(SqlQuery *query, FILE *stream, GError **error)
{
    Page page = {stream, command_may_colour(stream)};
    int count = sql_query_column_count(query);
    g_autofree size_t *widths = g_new0(size_t, count);
    g_autoptr(GArray) cells = g_array_new(FALSE, FALSE, sizeof(Cell));
    g_array_set_clear_func(cells, clear_cell);
    for (int i = 0; i < count; i++)
        add_cell(cells, sql_query_column_name(query, i), false);

    const SqlValue *row;
    for (size_t number = 1; sql_query_next(query, &row, error); number++) {
        for (int i = 0; row && i < count; i++)
            add_cell(cells, row[i].text, row[i].type == SQL_INTEGER || row[i].type == SQL_REAL);
        if (!row || number % MEASURED_ROWS == 0)
            flush_cells(&page, cells, count, widths, number <= MEASURED_ROWS);
        if (!row || ferror(stream))
            return true;
    }
    return false;
}

static json_t *row_json(const SqlQuery *query, const SqlValue *row)
{
    json_t *object = json_object();
    for (int i = 0; i < sql_query_column_count(query); i++) {
        /* A join often repeats a name, and an object cannot. */
        g_autofree char *name = text_printable(sql_query_column_name(query, i));
        g_autofree char *key = g_strdup(name);
        for (int repeat = 2; json_object_get(object, key); repeat++) {
            g_free(key);
            key = g_strdup_printf("%s:%d", name, repeat);
        }
        json_object_set_new(object, key,
                            row[i].type == SQL_INTEGER ? json_integer(row[i].integer)
                            : row[i].type == SQL_REAL && isfinite(row[i].real)
                                ? json_real(row[i].real)
                                : json_text(row[i].text));
    }
    return object;
}

static bool print_json(SqlQuery *query, FILE *stream, GError **error)
{
    fputc('[', stream);
    const SqlValue *row;
    for (const char *separator = "\n  "; sql_query_next(query, &row, error); separator = ",\n  ") {
        if (!row || ferror(stream)) {
            fputs("\n]\n", stream);
            return true;
        }
        json_t *object = row_json(query, row);
        fputs(separator, stream);
        json_dumpf(object, stream, JSON_REAL_PRECISION(15));
        json_decref(object);
    }
    return false;
}

static int run(const Command *command, int argc, char **argv)
{
    gboolean as_json = FALSE, as_csv = FALSE;
    const GOptionEntry options[] = {
        {"json", 0, 0, G_OPTION_ARG_NONE, &as_json, "Print an array of objects", NULL},
        {"csv", 0, 0, G_OPTION_ARG_NONE, &as_csv, "Print CSV", NULL},
        {0},
    };
    g_auto(Reader) reader = {.needs_stack_times = true};
    g_autoptr(GError) error = NULL;
    if (!reader_parse(&reader, command, options, &argc, &argv, &error))
        return command_fail(error);
    if (argc < 2 || g_file_test(argv[argc - 1], G_FILE_TEST_IS_REGULAR))
        error_set(&error, ERROR_USAGE,
                  "give a query as the last argument. See 'sonde sql --help'.");
    else if (as_json && as_csv)
        error_set(&error, ERROR_USAGE, "choose one of --json and --csv.");
    if (error || !reader_open(&reader, argc - 2, argv + 1, &error))
        return command_fail(error);

    reader_warn(&reader);
    g_autoptr(SqlQuery) query = sql_query_new(reader.filter, reader.type_name ? &reader.type : NULL,
                                              argv[argc - 1], &error);
    FILE *stream = query ? reader_open_output(&reader, NULL, &error) : NULL;
    bool done = stream &&
                (as_json  ? print_json
                 : as_csv ? csv_write_query
                          : print_table)(query, stream, &error) &&
                reader_close_output(stream, NULL, &error);
    return done ? 0 : command_fail(error);
}

const Command sql_command = {
    .name = "sql",
    .arguments = "[FILE] QUERY",
    .summary = "Query a recording with SQL",
    .examples =
        "  sonde sql recording.sonde 'SELECT function, sum(count) AS n FROM samples\n"
        "                             GROUP BY function ORDER BY n DESC LIMIT 10'\n"
        "  sonde sql --csv 'SELECT time_ns, thread, folded FROM samples JOIN stacks ON id = "
        "stack_id'\n\n"
        "wall_time(time_ns) gives a time in RFC 3339.\n\n"
        "Views (times count from the recording's start; the filters narrow those of events):\n"
        "  samples       time_ns interval_ns type pid process tid thread cpu count value function\n"
        "                stack_id process_id thread_id\n"
        "  memory        time_ns action kind device count bytes change_bytes pid process tid "
        "thread\n"
        "                function stack_id process_id thread_id\n"
        "  stacks        id stack_end hash folded\n"
        "  stack_frames  stack_id depth function binary file line inlined frame_id language\n"
        "  frames        id binary offset address naming symbol function file line binary_id\n"
        "  binaries      id kind path build_id\n"
        "  spans         start_ns name duration_ns self_ns argument weight depth is_late is_open\n"
        "                is_async is_cross_thread is_inner_sampled is_inner_lost is_summed pid\n"
        "                process tid thread probe_id process_id thread_id\n"
        "  counters      time_ns name value pid process tid thread probe_id process_id thread_id\n"
        "  tallies       time_ns name kind value count pid process tid thread probe_id process_id\n"
        "                thread_id\n"
        "  probes        id name kind origin file line level deadline_ns sample_period cost_ns\n"
        "                governed governed_ns\n"
        "  thread_states time_ns duration_ns pid process tid thread cpu state actor actor_id\n"
        "                stack_id continued thread_id\n"
        "  interruptions time_ns duration_ns pid process tid thread cpu kind count actor actor_id\n"
        "                stack_id thread_id\n"
        "  block_requests  time_ns duration_ns pid process tid thread device size_bytes is_write\n"
        "                thread_id\n"
        "  cpu_frequencies  time_ns cpu frequency_khz\n"
        "  readings      time_ns duration_ns name value unit subject instance label cpu pid "
        "process\n"
        "                tid thread kind amount base series_id process_id thread_id\n"
        "  events        id time_ns event pid process tid thread cpu fields stack_id process_id\n"
        "                thread_id\n"
        "  event_fields  event_id time_ns event field value pid process tid thread cpu stack_id\n"
        "                process_id thread_id\n"
        "  syscalls      time_ns duration_ns pid process tid thread name file errno error request\n"
        "                count total_ns max_ns bytes thread_id\n"
        "  slow_syscalls time_ns duration_ns pid process tid thread name file errno error\n"
        "                stack_id thread_id\n"
        "  actors        id kind name number policy priority thread_id\n"
        "  elements      id name path factory kind is_live pid parent_id properties end_ns\n"
        "  links         id sender from_pad receiver to_pad caps from_id to_id\n"
        "  streams       id name number element_id joins_id\n"
        "  buffers       time_ns sender from_pad receiver to_pad stream count size_bytes\n"
        "                duration_ns own_ns wait_ns work_ns transit_ns latency_ns origin_ns\n"
        "                is_pulled tid thread link_id from_id to_id stream_id thread_id\n"
        "  buffer_details  time_ns sender from_pad pts_ns dts_ns duration_ns offset offset_end\n"
        "                size_bytes flags reference_count link_id\n"
        "  queue_levels  time_ns duration_ns queue buffers size_bytes span_ns is_full dropped\n"
        "                element_id\n"
        "  state_changes time_ns element from_state to_state result element_id\n"
        "  thread_loads  time_ns duration_ns tid thread cpu cpu_ns thread_id\n"
        "  pipeline_readings  time_ns duration_ns measure subject value\n"
        "  processes     id pid parent_pid name command_line start_ns end_ns host container pod\n"
        "  threads       id tid name pid process process_id\n"
        "  coverage      time_ns duration_ns host frequency_hz\n"
        "  properties    key value\n"
        "  warnings      id message\n"
        "  losses        source start_ns end_ns count\n",
    .run = run,
};
