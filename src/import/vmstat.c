/* The output of `vmstat INTERVAL`, also with -a, -t or -w. */
#include "base/clock.h"
#include "base/error.h"
#include "import/rows.h"

#define KB 1024
#define MAX_COLUMNS 32
#define MAX_VALUE (INT64_C(1) << 48)

static const struct {
    const char *title;
    MetricId metric;
    int64_t scale;
} meanings[] = {
    {"r", SCHED_RUNNABLE, 1},     {"b", SCHED_BLOCKED, 1},      {"swpd", SWAP_USED, KB},
    {"free", MEMORY_FREE, KB},    {"buff", MEMORY_BUFFERS, KB}, {"cache", MEMORY_CACHED, KB},
    {"si", SWAP_IN, KB},          {"so", SWAP_OUT, KB},         {"bi", DISK_READ_BYTES, KB},
    {"bo", DISK_WRITE_BYTES, KB}, {"in", SCHED_INTERRUPTS, 1},  {"cs", SCHED_SWITCHES, 1},
    {"us", CPU_USER, 1},          {"sy", CPU_SYSTEM, 1},        {"id", CPU_IDLE, 1},
    {"wa", CPU_IOWAIT, 1},        {"st", CPU_STEAL, 1},         {"gu", CPU_GUEST, 1},
};

typedef struct {
    Rows rows;
    guint column_count;       /* 0 before the header */
    int columns[MAX_COLUMNS]; /* positions in `meanings`, or -1 */
    bool has_met_row;
    bool follows_header;
    int64_t last_date;
} Reader;

static bool is_header(const char *line)
{
    static GRegex *regex;
    g_auto(GStrv) match = import_match(&regex, "(?i)^\\s*+r\\s++b\\s++swpd\\s++free\\s", line, 0);
    return match;
}

static bool recognises(const char *const *head)
{
    while (*head && !is_header(*head))
        head++;
    return *head;
}

static int64_t find_date(const char *line)
{
    static GRegex *regex;
    g_auto(GStrv) parts = import_match(
        &regex, "\\d\\s+(\\d{4})-(\\d\\d)-(\\d\\d) (\\d\\d):(\\d\\d):(\\d\\d)$", line, 6);
    return parts ? rows_local_date(parts[0], parts[1], parts[2], parts + 3) : 0;
}

/* With -t, the last title is the time zone, and is not one of these. */
static void read_header(Reader *reader, char *text)
{
    reader->column_count = 0;
    char *rest, *title = strtok_r(text, " \t", &rest);
    for (guint column = 0; title && column < MAX_COLUMNS;
         column++, title = strtok_r(NULL, " \t", &rest)) {
        reader->columns[column] = -1;
        for (int i = 0; i < (int)G_N_ELEMENTS(meanings); i++) {
            if (g_ascii_strcasecmp(title, meanings[i].title) == 0) {
                reader->columns[column] = i;
                reader->column_count = column + 1;
            }
        }
    }
}

static void add_row(Reader *reader, const int64_t *values, int64_t date)
{
    int64_t busy = 0;
    for (guint column = 0; column < reader->column_count; column++) {
        if (reader->columns[column] < 0)
            continue;
        MetricId metric = meanings[reader->columns[column]].metric;
        bool is_of_disks = metric == DISK_READ_BYTES || metric == DISK_WRITE_BYTES;
        rows_add(&reader->rows, metric, is_of_disks ? SUBJECT_DISK : SUBJECT_MACHINE,
                 is_of_disks ? "all" : NULL,
                 values[column] * meanings[reader->columns[column]].scale);
        busy +=
            metric == CPU_USER || metric == CPU_SYSTEM || metric == CPU_GUEST ? values[column] : 0;
    }
    rows_add(&reader->rows, CPU_BUSY, SUBJECT_MACHINE, NULL, MIN(busy, 100));
    int cpu_count = reader->rows.import->options->cpu_count;
    if (cpu_count)
        rows_add(&reader->rows, CPU_ONLINE, SUBJECT_MACHINE, NULL, cpu_count);
    rows_end_row(&reader->rows, date);
}

static const char *read_line(void *state, Line *line)
{
    Reader *reader = state;
    char *text = g_strchug(line->text);
    if (is_header(text)) {
        read_header(reader, text);
        reader->follows_header = true;
        return NULL;
    }
    if (strcasestr(text, "-memory-") || g_str_equal(text, "^C"))
        return NULL;
    if (!reader->column_count)
        return "it comes before vmstat's header";
    int64_t values[MAX_COLUMNS], date = find_date(text);
    char *rest, *word = strtok_r(text, " \t", &rest);
    for (guint column = 0; column < reader->column_count;
         column++, word = strtok_r(NULL, " \t", &rest)) {
        if (!word || !import_number(word, MAX_VALUE, &values[column]))
            return "it does not have a whole number for each column";
    }
    if (word && !date)
        return "it has more than the header's columns";
    /* A run's first row has averages since the machine started. A header may only be a repeat. */
    bool starts_again = reader->follows_header && date && reader->last_date &&
                        ABS(date - reader->last_date - reader->rows.interval_ns / NS_PER_S) > 1;
    if (reader->has_met_row && !starts_again)
        add_row(reader, values, date);
    reader->has_met_row = true;
    reader->follows_header = false;
    reader->last_date = date;
    return NULL;
}

static bool read_vmstat(Import *import, GError **error)
{
    Reader reader = {.rows = rows_begin(import, find_date)};
    bool is_read = import_lines(import, read_line, &reader, error);
    rows_clear(&reader.rows);
    return is_read && (import->count || !reader.has_met_row ||
                       fail(error, ERROR_INPUT,
                            "%s has only the first row, which covers the time since boot. "
                            "Run 'vmstat 1' for longer.",
                            import->name));
}

const Importer importer_vmstat = {"vmstat", "rows", recognises, read_vmstat};
