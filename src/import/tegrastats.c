/* The logs of NVIDIA's tegrastats, from the TX1 to Thor. Boards differ in their fields and in the
 * order of those, so each field is known by its own form, and others are passed over. */
#include "base/clock.h"
#include "import/rows.h"

#define MB (1 << 20)
#define KHZ_PER_MHZ 1000
#define OFFLINE_MILLICELSIUS (-256000)
#define FIXED_PMIC_MILLICELSIUS 100000 /* what older boards print, however cool they are */
#define MAX_CPUS 256

static int64_t number_of(const char *digits)
{
    return g_ascii_strtoll(digits, NULL, 10);
}

static bool recognises(const char *const *head)
{
    static GRegex *regex;
    for (; *head; head++) {
        g_auto(GStrv) match = import_match(&regex, "(?i)(?:^| )RAM \\d+/\\d+MB", *head, 0);
        if (match)
            return true;
    }
    return false;
}

static int64_t find_date(const char *line)
{
    static GRegex *regex;
    g_auto(GStrv) parts = import_match(
        &regex, "^\\s*(\\d\\d)-(\\d\\d)-(\\d{4}) (\\d\\d):(\\d\\d):(\\d\\d)\\b", line, 6);
    return parts ? rows_local_date(parts[2], parts[0], parts[1], parts + 3) : 0;
}

/* "1234/3964MB" */
static bool read_memory(Rows *rows, const char *value, MetricId used, MetricId total)
{
    static GRegex *regex;
    g_auto(GStrv) parts = import_match(&regex, "(?i)^(\\d{1,9})/(\\d{1,9})MB", value, 2);
    if (parts) {
        rows_add(rows, used, SUBJECT_MACHINE, NULL, number_of(parts[0]) * MB);
        rows_add(rows, total, SUBJECT_MACHINE, NULL, number_of(parts[1]) * MB);
    }
    return parts;
}

/* "12%", "12%@624", "12%@[624,624]" or "@[624]". Gives the load and the first clock. */
static char **match_load(const char *value)
{
    static GRegex *regex;
    return import_match(&regex,
                        "^(?:(\\d{1,3})%)?(?:@(?|(\\d{1,6})|\\[(\\d{1,6})(?:,\\d+)*+\\]))?(?<=.)$",
                        value, 2);
}

static bool read_unit(Rows *rows, const char *value, SubjectKind kind, MetricId load,
                      MetricId clock)
{
    const char *instance = kind == SUBJECT_GPU ? "0" : NULL;
    g_auto(GStrv) parts = match_load(value);
    if (parts && *parts[0])
        rows_add(rows, load, kind, instance, number_of(parts[0]) * 10);
    if (parts && *parts[1])
        rows_add(rows, clock, kind, instance, number_of(parts[1]) * KHZ_PER_MHZ);
    return parts || g_ascii_strcasecmp(value, "off") == 0;
}

/* "[2%@102,off]", or on the oldest boards "[2%,off]@102". */
static bool read_cpus(Rows *rows, const char *value)
{
    static GRegex *regex;
    g_auto(GStrv) list = import_match(&regex, "^\\[([^]]+)\\](?:@(\\d{1,6}))?$", value, 2);
    g_auto(GStrv) cores = list ? g_strsplit(list[0], ",", MAX_CPUS) : NULL;
    int64_t online = 0, busy = 0;
    for (guint cpu = 0; cores && cores[cpu]; cpu++) {
        g_auto(GStrv) parts = match_load(cores[cpu]);
        if (g_ascii_strcasecmp(cores[cpu], "off") == 0)
            continue;
        if (!parts || !*parts[0])
            return false;
        g_autofree char *instance = g_strdup_printf("%u", cpu);
        const char *clock = *parts[1] ? parts[1] : list[1];
        rows_add(rows, CPU_BUSY, SUBJECT_CPU, instance, number_of(parts[0]));
        if (*clock)
            rows_add(rows, CPU_FREQUENCY, SUBJECT_CPU, instance, number_of(clock) * KHZ_PER_MHZ);
        busy += number_of(parts[0]);
        online++;
    }
    if (online) {
        rows_add(rows, CPU_ONLINE, SUBJECT_MACHINE, NULL, online);
        rows_add(rows, CPU_BUSY, SUBJECT_MACHINE, NULL, busy);
        if (!rows->has_too_many_series)
            g_array_index(rows->readings, Reading, rows->readings->len - 1).base *= online;
    }
    return list;
}

/* "CPU@23.5C", or with a second value that is not the present one, "cpu@44.5C/46C". */
static void read_temperature(Rows *rows, const char *word)
{
    static GRegex *regex;
    g_auto(GStrv) parts =
        import_match(&regex, "^([\\w-]{1,64})@(-?)([\\d.]+)[Cc](?:/\\S+)?$", word, 3);
    int64_t billionths;
    if (!parts || !import_billionths(parts[2], &billionths))
        return;
    int64_t millicelsius = billionths / NS_PER_MS * (*parts[1] ? -1 : 1);
    bool is_fixed = g_str_equal(parts[0], "PMIC") && millicelsius == FIXED_PMIC_MILLICELSIUS;
    if (millicelsius > OFFLINE_MILLICELSIUS && !is_fixed)
        rows_add(rows, SENSOR_TEMPERATURE, SUBJECT_SENSOR, parts[0], millicelsius);
}

/* "933/933" or "2390mW/2390mW", perhaps with a third: now, and the mean so far. */
static void read_rail(Rows *rows, const char *name, const char *value)
{
    static GRegex *regex;
    g_auto(GStrv) parts =
        import_match(&regex, "(?i)^(\\d{1,9})(?:mW)?(?:/\\d+(?:mW)?){1,2}$", value, 1);
    if (parts && g_ascii_isalpha(*name))
        rows_add(rows, SENSOR_POWER, SUBJECT_SENSOR, name, number_of(parts[0]));
}

static bool is_named(const char *word, const char *name, const char *older_name)
{
    return g_ascii_strcasecmp(word, name) == 0 || g_ascii_strcasecmp(word, older_name) == 0;
}

static bool read_field(Rows *rows, const char *word, const char *value)
{
    if (is_named(word, "RAM", "RAM"))
        return read_memory(rows, value, MEMORY_USED, MEMORY_TOTAL);
    if (is_named(word, "SWAP", "SWAP"))
        return read_memory(rows, value, SWAP_USED, SWAP_TOTAL);
    if (is_named(word, "EMC_FREQ", "EMC"))
        return read_unit(rows, value, SUBJECT_MACHINE, MEMORY_CONTROLLER_LOAD, MEMORY_FREQUENCY);
    if (is_named(word, "GR3D_FREQ", "GR3D"))
        return read_unit(rows, value, SUBJECT_GPU, GPU_LOAD, GPU_FREQUENCY);
    /* Xavier also has a rail called CPU. */
    if (is_named(word, "CPU", "CPU") && *value == '[')
        return read_cpus(rows, value);
    read_temperature(rows, word);
    read_rail(rows, word, value);
    return true;
}

typedef struct {
    Rows rows;
    guint last_reading_count;
} Reader;

static const char *read_line(void *state, Line *line)
{
    Reader *reader = state;
    Rows *rows = &reader->rows;
    if (g_str_equal(line->text, "^C"))
        return NULL;
    if (!recognises((const char *[]){line->text, NULL}))
        return "it has no RAM field";
    int64_t date = find_date(line->text);
    char *rest, *word = strtok_r(line->text, " \t", &rest);
    for (char *next; word; word = next) {
        next = strtok_r(NULL, " \t", &rest);
        if (!read_field(rows, word, next ? next : ""))
            return "a field has an unknown form";
    }
    if (rows->has_too_many_series)
        return "it has a name of over 1,024 bytes, or the log has over 500,000 kinds of reading";
    if (line->is_unended && rows->readings->len < reader->last_reading_count)
        return "it has fewer fields than the one before";
    reader->last_reading_count = rows->readings->len;
    rows_end_row(rows, date);
    return NULL;
}

static bool read_tegrastats(Import *import, GError **error)
{
    Reader reader = {.rows = rows_begin(import, find_date)};
    bool is_read = import_lines(import, read_line, &reader, error);
    rows_clear(&reader.rows);
    return is_read;
}

const Importer importer_tegrastats = {"tegrastats", "rows", recognises, read_tegrastats};
