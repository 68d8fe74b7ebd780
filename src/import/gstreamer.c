/* GStreamer's debug log, with the records of GstShark's tracers or of its own latency tracer. */
#include "base/clock.h"
#include "base/error.h"
#include "import/gst_parts.h"

#define MAX_FIELDS 16
#define PREFIX_PATTERN                                                                             \
    "^\\s*+(\\d++:\\d\\d:\\d\\d\\.\\d++)\\s++(\\d{1,9})\\s++(?:0x)?[[:xdigit:]]++\\s++"
#define RECORD_PATTERN PREFIX_PATTERN "TRACE\\s++GST_TRACER\\s++:0::\\s*+(.*)"

/* "name, key=(type)value, key=(type)value;" */
typedef struct {
    int64_t time_ns;
    int32_t pid;
    const char *name;
    guint count;
    const char *keys[MAX_FIELDS];
    char *values[MAX_FIELDS];
    bool lacks_field; /* set by whatever asks for one that is missing or malformed */
} Record;

typedef struct {
    Import *import;
    LoggedParts parts;
    const char *timing_tracer; /* the first that timed elements; another would count them twice */
} Reader;

static bool recognises(const char *const *head)
{
    static GRegex *regex;
    for (; *head; head++) {
        g_auto(GStrv) match = import_match(&regex, PREFIX_PATTERN "[A-Z]+\\s", *head, 0);
        if (match)
            return true;
    }
    return false;
}

/* Nanoseconds, or "0:00:01.500000000". GStreamer's "none" is -1. */
static bool parse_amount(const char *text, int64_t *amount)
{
    static GRegex *regex;
    *amount = -1;
    if (g_str_equal(text, "99:99:99.999999999") || g_str_equal(text, "18446744073709551615"))
        return true;
    if (!strchr(text, ':'))
        return import_number(text, IMPORT_MAX_NS, amount);
    g_auto(GStrv) parts = import_match(&regex, "^(\\d{1,5}):(\\d\\d):(\\d\\d\\.\\d+)$", text, 3);
    if (!parts || !import_billionths(parts[2], amount))
        return false;
    *amount += (g_ascii_strtoll(parts[0], NULL, 10) * 60 + g_ascii_strtoll(parts[1], NULL, 10)) *
               60 * NS_PER_S;
    return true;
}

static bool split_record(char *text, Record *record)
{
    if (!g_str_has_suffix(text, ";"))
        return false;
    text[strlen(text) - 1] = '\0';
    record->name = strsep(&text, ",");
    for (char *field; record->count < MAX_FIELDS && (field = strsep(&text, ","));) {
        const char *key = strsep(&field, "=");
        char *type_end = field && *field == '(' ? strchr(field, ')') : NULL;
        record->keys[record->count] = key + strspn(key, " ");
        record->values[record->count] = type_end ? type_end + 1 : field;
        record->count += field != NULL;
    }
    return true;
}

static char *find_field(const Record *record, const char *key)
{
    for (guint i = 0; i < record->count; i++) {
        if (g_str_equal(record->keys[i], key))
            return record->values[i];
    }
    return NULL;
}

static char *text_of(Record *record, const char *key)
{
    static char nothing[] = "";
    char *text = find_field(record, key);
    record->lacks_field |= !text;
    return text ? text : nothing;
}

static int64_t amount_of(Record *record, const char *key)
{
    int64_t amount;
    record->lacks_field |= !parse_amount(text_of(record, key), &amount);
    return amount;
}

/* A periodic figure covers the second before its record. */
static void add_reading(Reader *reader, const Record *record, PipelineMeasure measure,
                        int64_t subject, int64_t value)
{
    bool is_periodic = measure == MEASURE_BUFFERS || measure == MEASURE_BYTES;
    int64_t duration_ns = is_periodic ? NS_PER_S : 0;
    PipelineReading reading = {record->time_ns - duration_ns, duration_ns, measure, subject, value};
    Sink *sink = reader->import->sink;
    if (!record->lacks_field && value >= 0)
        sink->pipeline_rows(sink, ROWS_READINGS, &reading, 1);
}

static uint32_t link_of(Reader *reader, Record *record, const char *key)
{
    char *element = text_of(record, key);
    const char *pad = logged_split_pad(element);
    return logged_link(&reader->parts,
                       logged_element(&reader->parts, record->pid, element, ELEMENT_FILTER), pad);
}

static void read_element_time(Reader *reader, Record *record)
{
    const char *tracer = g_str_equal(record->name, "proctime") ? "GstShark" : "the latency tracer";
    if (!reader->timing_tracer) {
        reader->timing_tracer = tracer;
        sink_warn(reader->import->sink,
                  "an element's time is from a buffer's arrival to the next one's departure, as %s "
                  "gives it. That misleads for elements that hold buffers; 'record --gst' does not",
                  tracer);
    }
    if (!g_str_equal(tracer, reader->timing_tracer))
        return;
    /* GStreamer 1.16 names only the pad. */
    char *name = text_of(record, find_field(record, "element") ? "element" : "src");
    if (!find_field(record, "element"))
        logged_split_pad(name);
    const Element *element =
        &logged_element(&reader->parts, record->pid, name, ELEMENT_FILTER)->element;
    add_reading(reader, record, element->kind == ELEMENT_QUEUE ? MEASURE_TRANSIT : MEASURE_OWN_TIME,
                element->id, amount_of(record, "time"));
}

/* It is kept at the pad where the trip ends, since the log names nothing on the way. */
static void read_latency(Reader *reader, Record *record)
{
    bool is_shark = g_str_equal(record->name, "interlatency");
    char *from = find_field(record, "src-element"), *to = find_field(record, "sink-element");
    const char *to_pad;
    if (from && to) {
        to_pad = text_of(record, "sink");
    } else {
        logged_split_pad(from = text_of(record, is_shark ? "from_pad" : "src"));
        to_pad = logged_split_pad(to = text_of(record, is_shark ? "to_pad" : "sink"));
    }
    bool is_at_sink = !is_shark || strstr(to_pad, "sink");
    LoggedParts *parts = &reader->parts;
    logged_element(parts, record->pid, from, ELEMENT_SOURCE);
    const LoggedElement *end =
        logged_element(parts, record->pid, to, is_at_sink ? ELEMENT_SINK : ELEMENT_FILTER);
    add_reading(reader, record, MEASURE_LATENCY, logged_link(parts, end, to_pad),
                amount_of(record, "time"));
}

static void read_schedule_time(Reader *reader, Record *record)
{
    add_reading(reader, record, MEASURE_INTERVAL, link_of(reader, record, "pad"),
                amount_of(record, "time"));
}

static void read_rate(Reader *reader, Record *record)
{
    bool is_frames = g_str_equal(record->name, "framerate");
    int64_t value = is_frames ? amount_of(record, "fps") : amount_of(record, "bitrate") / 8;
    add_reading(reader, record, is_frames ? MEASURE_BUFFERS : MEASURE_BYTES,
                link_of(reader, record, "pad"), value);
}

/* In some locales the load has a decimal comma, at which its field ends. */
static void read_cpu_usage(Reader *reader, Record *record)
{
    const char *text = text_of(record, "load");
    int64_t load = 0, cpu = amount_of(record, "number");
    if (strcasestr(text, "nan"))
        return;
    record->lacks_field |= !import_billionths(text, &load) || cpu < 0 || cpu > UINT16_MAX;
    g_autofree char *instance = g_strdup_printf("%" G_GINT64_FORMAT, cpu);
    MetricSeries series = {known_metrics[CPU_BUSY], {SUBJECT_CPU, instance, NULL}, (int32_t)cpu};
    Reading reading = {series_intern(&series),
                       record->time_ns - NS_PER_S,
                       NS_PER_S,
                       MIN(load / 100, NS_PER_S),
                       NS_PER_S,
                       {0}};
    if (!record->lacks_field && reading.series)
        reader->import->sink->readings(reader->import->sink, &reading, 1);
}

static void end_level(Sink *sink, QueueLevel *level, int64_t end_ns)
{
    level->duration_ns = end_ns - level->start_ns;
    if (level->element_id && level->duration_ns >= 0)
        sink->pipeline_rows(sink, ROWS_QUEUE_LEVELS, level, 1);
}

static void read_queue_level(Reader *reader, Record *record)
{
    static const char *const keys[][2] = {{"size_buffers", "max_size_buffers"},
                                          {"size_bytes", "max_size_bytes"},
                                          {"size_time", "max_size_time"}};
    LoggedElement *queue =
        logged_element(&reader->parts, record->pid, text_of(record, "queue"), ELEMENT_QUEUE);
    int64_t held[G_N_ELEMENTS(keys)];
    bool is_full = false;
    for (size_t i = 0; i < G_N_ELEMENTS(keys); i++) {
        held[i] = amount_of(record, keys[i][0]);
        held[i] = MAX(held[i], 0);
        int64_t limit = amount_of(record, keys[i][1]);
        /* The record is made as a buffer leaves, so a full queue shows one fewer. */
        is_full |= limit > 0 && held[0] && held[i] + held[i] / held[0] >= limit;
    }
    if (record->lacks_field)
        return;
    end_level(reader->import->sink, &queue->level, record->time_ns);
    queue->level =
        (QueueLevel){record->time_ns, 0, queue->element.id, held[0], held[1], held[2], is_full, 0};
}

static int64_t buffer_flags(const char *text)
{
    /* From bit 4, as GstBufferFlags. */
    static const char *const names[] = {
        "LIVE", "DECODE_ONLY", "DISCONT",    "RESYNC",     "CORRUPTED",  "MARKER",       "HEADER",
        "GAP",  "DROPPABLE",   "DELTA_UNIT", "TAG_MEMORY", "SYNC_AFTER", "NON_DROPPABLE"};
    g_auto(GStrv) parts = g_strsplit(text, "+", 64);
    int64_t flags = 0;
    for (size_t i = 0; i < G_N_ELEMENTS(names); i++) {
        g_autofree char *name = g_strconcat("GST_BUFFER_FLAG_", names[i], NULL);
        flags |= (int64_t)g_strv_contains((const char *const *)parts, name) << (i + 4);
    }
    return flags;
}

static void read_buffer(Reader *reader, Record *record)
{
    if (!find_field(record, "pad"))
        return; /* the stats tracer has a record of this name too */
    BufferDetails details = {record->time_ns,
                             link_of(reader, record, "pad"),
                             amount_of(record, "pts"),
                             amount_of(record, "dts"),
                             amount_of(record, "duration"),
                             amount_of(record, "offset"),
                             amount_of(record, "offset_end"),
                             amount_of(record, "size"),
                             buffer_flags(text_of(record, "flags")),
                             amount_of(record, "refcount")};
    if (!record->lacks_field && details.size_bytes >= 0)
        reader->import->sink->pipeline_rows(reader->import->sink, ROWS_BUFFER_DETAILS, &details, 1);
}

static const struct {
    const char *name;
    void (*read)(Reader *reader, Record *record);
} tracers[] = {
    {"proctime", read_element_time},
    {"element-latency", read_element_time},
    {"interlatency", read_latency},
    {"latency", read_latency},
    {"scheduletime", read_schedule_time},
    {"framerate", read_rate},
    {"bitrate", read_rate},
    {"cpuusage", read_cpu_usage},
    {"queuelevel", read_queue_level},
    {"buffer", read_buffer},
};

/* Other lines are other categories', or the application's own output. */
static const char *read_line(void *state, Line *line)
{
    static GRegex *regex;
    Reader *reader = state;
    g_auto(GStrv) groups = import_match(&regex, RECORD_PATTERN, line->text, 3);
    if (!groups)
        return strcasestr(line->text, "GST_TRACER :0::")
                   ? "it does not begin as a tracer record does"
                   : NULL;
    Record record = {.pid = (int32_t)g_ascii_strtoll(groups[1], NULL, 10)};
    if (!parse_amount(groups[0], &record.time_ns) || record.time_ns < 0 ||
        !split_record(groups[2], &record))
        return "it is not a whole tracer record";
    record.time_ns += IMPORT_START_NS;
    for (size_t i = 0; i < G_N_ELEMENTS(tracers); i++) {
        if (!g_str_equal(record.name, tracers[i].name))
            continue;
        tracers[i].read(reader, &record);
        import_reach(reader->import, record.time_ns);
        reader->import->count++;
    }
    return record.lacks_field ? "a field of the record is missing or malformed" : NULL;
}

static void end_last_level(G_GNUC_UNUSED void *key, void *element, void *data)
{
    Import *import = data;
    end_level(import->sink, &((LoggedElement *)element)->level, import->end_ns);
}

static bool read_log(Import *import, GError **error)
{
    Reader reader = {import, logged_parts_new(import->sink), NULL};
    bool is_read = import_lines(import, read_line, &reader, error);
    g_hash_table_foreach(reader.parts.elements, end_last_level, import);
    logged_parts_clear(&reader.parts);
    return is_read && (import->count || fail(error, ERROR_INPUT,
                                             "%s is a GStreamer log without tracer records. Make "
                                             "it with GST_DEBUG=GST_TRACER:7 and "
                                             "GST_TRACERS set.",
                                             import->name));
}

const Importer importer_gstreamer = {"gstreamer", "records", recognises, read_log};
