/* The output of `perf script`: a line for each sample, and then one for each of its frames. */
#include "base/error.h"
#include "import/importer.h"
#include "model/event.h"
#include "store/recording.h"

/* "name pid/tid [cpu] time: period event: rest", where only the name, one id and the event are
 * always there. */
#define SAMPLE_PATTERN                                                                             \
    "^\\s*+(\\S.{0,63}?)\\s++(-?\\d{1,9})(?:/(-?\\d{1,9}))?\\s++(?:\\[(\\d{1,5})\\]\\s++)?"        \
    "(?:(\\d{1,9}\\.\\d+):\\s++)?(?:(\\d{1,18})\\s++)?([a-zA-Z]\\S{0,255}):(?:\\s++|$)(.*)"
enum {
    NAME,
    FIRST_ID,
    SECOND_ID,
    CPU,
    TIME,
    PERIOD,
    EVENT,
    REST,
    GROUP_COUNT
};

typedef struct {
    Import *import;
    GHashTable *types; /* by event, plus one */
    bool has_cpu_event;
    char *main_event;
    int64_t first_ns; /* -1 before any time */
    bool is_pending;  /* a sample that may get more frames */
    Sample sample;
    GArray *frames;
    GString *inlined; /* the functions, each on a line, that wait for the one that holds them */
    uint64_t inlined_address;
    char *own_frame; /* what its own line ends with, which stands in for a missing stack */
} Reader;

static char **match_sample(const char *line)
{
    static GRegex *regex;
    return *line == '\t' ? NULL : import_match(&regex, SAMPLE_PATTERN, line, GROUP_COUNT);
}

static bool recognises(const char *const *head)
{
    for (; *head; head++) {
        g_auto(GStrv) groups = **head == '#' ? NULL : match_sample(*head);
        if (groups && (*groups[TIME] || !strchr(*head, ';')))
            return true;
    }
    return false;
}

static void push_frame(Reader *reader, const char *binary, const char *function)
{
    const GString *names = g_string_append(reader->inlined, function);
    Frame frame = imported_frame(reader->import->stacks, binary, names->str, names->len);
    g_array_append_val(reader->frames, frame);
    g_string_truncate(reader->inlined, 0);
}

/* perf calls a function inlined, too, if its symbol has another name. Then it gives no binary. */
static void end_inlined(Reader *reader)
{
    if (reader->inlined->len) {
        g_string_truncate(reader->inlined, reader->inlined->len - 1);
        push_frame(reader, "", "");
    }
}

/* Reads "ADDRESS symbol+0x1f (binary)". */
static bool add_frame(Reader *reader, char *text)
{
    char *symbol = text + strspn(text, " \t"), *end = text + strlen(text), *binary = end - 1;
    size_t digits = strspn(symbol, "0123456789abcdef");
    if (!digits || symbol[digits] != ' ' || *binary != ')')
        return false;
    symbol += digits + 1;
    for (int depth = 1; depth && --binary >= symbol;)
        depth += (*binary == ')') - (*binary == '(');
    if (binary < symbol || binary[-1] != ' ')
        return false;
    end[-1] = binary[-1] = '\0';
    binary++;
    char *offset = symbol < binary - 1 ? g_strrstr(symbol, "+0x") : NULL;
    if (offset)
        *offset = '\0';
    /* Without a symbol, samples merge by their file. */
    bool is_known = symbol < binary - 1 && !g_str_equal(symbol, "[unknown]");
    g_autofree char *file = is_known ? NULL : g_path_get_basename(binary);
    g_autofree char *label = file ? g_strdup_printf(*file == '[' ? "%s" : "[%s]", file) : NULL;
    bool is_kernel = g_str_has_prefix(text + strspn(text, " \t"), "ffff") && digits == 16;
    uint64_t address = g_ascii_strtoull(text, NULL, 16);
    if (address != reader->inlined_address)
        end_inlined(reader);
    reader->inlined_address = address;
    if (g_str_equal(binary, "inlined") && !is_kernel)
        g_string_append_printf(reader->inlined, "%s\n", label ? label : symbol);
    else
        push_frame(reader, is_kernel ? "[kernel]" : binary, label ? label : symbol);
    return true;
}

static bool finish_sample(Reader *reader)
{
    if (!reader->is_pending)
        return true;
    end_inlined(reader);
    if (!reader->frames->len) {
        reader->sample.stack.end = STACK_NOT_TAKEN;
        add_frame(reader, reader->own_frame);
        end_inlined(reader);
    }
    reader->sample.stack.frames = (const Frame *)reader->frames->data;
    reader->sample.stack.frame_count = reader->frames->len;
    bool fits = imported_sample(reader->import->stacks, &reader->sample);
    g_array_set_size(reader->frames, 0);
    reader->is_pending = false;
    return fits;
}

static bool is_clock(const char *event)
{
    return g_str_has_prefix(event, "cpu-clock") || g_str_has_prefix(event, "task-clock");
}

/* The first clock is the CPU profile, and so are cycles without periods. Each other event is a type
 * of its own: at a given rate, a sample stands for anything from one cycle to millions. */
static bool find_type(Reader *reader, const char *event, bool has_period, ProfileType *type)
{
    static GRegex *regex;
    /* A hybrid CPU has one PMU for each kind of core. */
    g_auto(GStrv) cycles = import_match(&regex, "^(?:\\w+/)?(?:cpu[-_])?cycles\\b", event, 0);
    const char *key = cycles ? "cycles" : event;
    guint known = GPOINTER_TO_UINT(g_hash_table_lookup(reader->types, key));
    guint count = g_hash_table_size(reader->types);
    if (known || count == MAX_EVENTS) {
        *type = known - 1;
        return known;
    }
    bool is_cpu = !reader->has_cpu_event && ((cycles && !has_period) || is_clock(event));
    *type = is_cpu ? PROFILE_CPU : PROFILE_FIRST_EVENT + count - reader->has_cpu_event;
    reader->has_cpu_event |= is_cpu;
    g_hash_table_insert(reader->types, g_strdup(key), GUINT_TO_POINTER(*type + 1));
    if (!is_cpu) {
        g_autofree char *property = event_property_key(*type, EVENT_NAME_KEY);
        reader->import->sink->property(reader->import->sink, property, key);
    }
    if (!is_cpu && is_clock(event)) {
        g_autofree char *property = event_property_key(*type, EVENT_UNIT_KEY);
        reader->import->sink->property(reader->import->sink, property, "nanoseconds");
    }
    if (!count || cycles) {
        g_free(reader->main_event);
        reader->main_event = g_strdup(key);
    }
    return true;
}

static const char *begin_sample(Reader *reader, char **groups)
{
    Import *import = reader->import;
    Sample *sample = &reader->sample;
    int64_t time_ns = MAX(reader->first_ns, 0), period = g_ascii_strtoll(groups[PERIOD], NULL, 10);
    if (import_billionths(groups[TIME], &time_ns) && reader->first_ns < 0)
        reader->first_ns = time_ns;
    /* A lone id is the thread's. */
    int32_t pid = *groups[SECOND_ID] ? (int32_t)g_ascii_strtoll(groups[FIRST_ID], NULL, 10) : 0;
    int32_t tid =
        (int32_t)g_ascii_strtoll(groups[*groups[SECOND_ID] ? SECOND_ID : FIRST_ID], NULL, 10);
    *sample = (Sample){
        .time_ns = IMPORT_START_NS + MAX(time_ns - MAX(reader->first_ns, 0), 0),
        .thread_id = imported_thread(import->stacks, groups[NAME], pid, groups[NAME], tid),
        .cpu = *groups[CPU] ? (int32_t)g_ascii_strtoll(groups[CPU], NULL, 10) : -1,
        .count = 1,
    };
    if (!find_type(reader, groups[EVENT], *groups[PERIOD], &sample->type))
        return "there are over 2,048 kinds of event";
    sample->value = sample->type != PROFILE_CPU ? MAX(period, 1)
                    : is_clock(groups[EVENT])   ? period
                                                : 0;
    g_free(reader->own_frame);
    reader->own_frame = g_strdup(groups[REST]);
    reader->is_pending = true;
    import_reach(import, sample->time_ns);
    import->count++;
    return NULL;
}

static void note_loss(Import *import, const char *record)
{
    const char *lost = strstr(record, " lost ");
    int64_t count = lost ? g_ascii_strtoll(lost + strlen(" lost "), NULL, 10) : 0;
    if (g_str_has_prefix(record, " PERF_RECORD_LOST") && count > 0 && count < INT32_MAX)
        import->sink->loss(import->sink, &(Loss){"cpu", import->end_ns, import->end_ns, count});
}

/* What -F +srcline adds below a frame: "  file.c:12" or "  library.so[1a2b]". */
static bool is_source_line(const char *line)
{
    static GRegex *regex;
    g_auto(GStrv) match = import_match(&regex, "^  \\S+(?::\\d+|\\[[[:xdigit:]]+\\])$", line, 0);
    return match;
}

static const char *read_line(void *state, Line *line)
{
    Reader *reader = state;
    const char *record = *line->text == '\t' ? NULL : strstr(line->text, " PERF_RECORD_");
    if (record)
        note_loss(reader->import, record);
    if (record || *line->text == '#')
        return NULL;
    g_auto(GStrv) groups = match_sample(line->text);
    if (groups && line->is_unended && !g_str_has_suffix(line->text, ")") && reader->import->count)
        return "it has no frames";
    if (groups)
        return finish_sample(reader) ? begin_sample(reader, groups)
                                     : "the periods add up to too much";
    const char *not_sample = "it is not a sample, which needs the fields comm, tid and event";
    if (!reader->is_pending)
        return not_sample;
    bool is_indented = *line->text == '\t' || (*line->text == ' ' && reader->frames->len);
    if (reader->frames->len == RECORDING_MAX_STACK_DEPTH)
        return "its stack has over 16,384 frames";
    if (add_frame(reader, line->text) || is_source_line(line->text))
        return NULL;
    if (!is_indented)
        return not_sample;
    /* Half of a stack would pass for a whole one. */
    reader->is_pending = false;
    reader->import->count--;
    return "it is not a frame, which needs the fields ip, sym and dso";
}

static bool read_perf(Import *import, GError **error)
{
    g_autoptr(GHashTable) types = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    g_autoptr(GArray) frames = g_array_new(FALSE, FALSE, sizeof(Frame));
    g_autoptr(GString) inlined = g_string_new(NULL);
    Reader reader = {
        .import = import, .types = types, .first_ns = -1, .frames = frames, .inlined = inlined};
    bool is_read = import_lines(import, read_line, &reader, error) &&
                   (finish_sample(&reader) ||
                    fail(error, ERROR_INPUT, "%s: the periods add up to too much.", import->name));
    if (reader.main_event && !reader.has_cpu_event)
        import_prefer_type(import, reader.main_event);
    g_free(reader.main_event);
    g_free(reader.own_frame);
    return is_read;
}

const Importer importer_perf = {"perf", "samples", recognises, read_perf};
