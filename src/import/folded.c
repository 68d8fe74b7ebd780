/* Folded stacks: "process;frame;frame value", root first. */
#include "base/clock.h"
#include "base/error.h"
#include "import/importer.h"
#include "store/labels.h"

typedef struct {
    Import *import;
    Frame frames[RECORDING_MAX_STACK_DEPTH]; /* a stack fills them from the end */
} Reader;

/* The last word; but if it is the only one, the empty text at the end. */
static char *find_value(const char *line, size_t length)
{
    const char *value = line + length;
    while (value > line && !g_ascii_isspace(value[-1]))
        value--;
    return (char *)(value > line ? value : line + length);
}

static bool recognises(const char *const *head)
{
    for (; *head; head++) {
        const char *value = find_value(*head, strlen(*head));
        if (**head != '#' && g_ascii_isdigit(*value))
            return true;
    }
    return false;
}

static const char *read_value(const ImportOptions *options, const char *text, Sample *sample)
{
    int64_t number;
    if (!import_number(text, INT64_MAX, &number))
        return "it does not end with a whole number";
    bool is_cpu = options->type == PROFILE_CPU;
    int64_t scale = is_cpu ? (options->frequency_hz ? NS_PER_S / options->frequency_hz : 0)
                    : options->type == PROFILE_OFF_CPU ? NS_PER_US
                                                       : 1;
    sample->count = is_cpu ? number : number > 0;
    return __builtin_mul_overflow(number, scale, &sample->value) ? "its value is too large" : NULL;
}

/* A process's name may begin with # too. */
static bool is_comment(const char *line)
{
    return *line == '#' && (g_ascii_isspace(line[1]) || !strchr(line, ';'));
}

static const char *read_line(void *state, Line *line)
{
    Reader *reader = state;
    Import *import = reader->import;
    char *rest = line->text, *value = find_value(rest, line->length);
    Sample sample = {.type = import->options->type, .time_ns = IMPORT_START_NS, .cpu = -1};
    const char *problem = read_value(import->options, value, &sample);
    if (is_comment(rest) || (*rest == '#' && problem))
        return NULL;
    if (problem || !sample.count)
        return problem;
    while (value > rest && g_ascii_isspace(value[-1]))
        *--value = '\0';

    const char *process = import->options->process ? import->options->process : strsep(&rest, ";");
    Frame *end = reader->frames + RECORDING_MAX_STACK_DEPTH, *first = end;
    for (char *name = rest, *stop; name && name < value; name = stop + 1) {
        stop = strchrnul(name, ';');
        *stop = '\0';
        if (first == reader->frames)
            return "it has over 16,384 frames";
        if (first == end && g_str_equal(name, LABEL_TRUNCATED))
            sample.stack.end = STACK_IMPORTED_CUT;
        else if (*name)
            *--first = imported_frame(import->stacks, NULL, name, stop - name);
    }
    sample.stack.frames = first;
    sample.stack.frame_count = end - first;
    sample.thread_id = imported_thread(import->stacks, process, 0, process, 0);
    import->count++;
    return imported_sample(import->stacks, &sample) ? NULL : "the values add up to too much";
}

/* difffolded.pl writes "stack before after". One such line may be a name that ends in a number. */
static bool is_difference(const char *const *head)
{
    static GRegex *regex;
    guint count = 0;
    for (; *head; head++) {
        if (is_comment(*head))
            continue;
        g_auto(GStrv) match = import_match(&regex, " \\d++ \\d++$", *head, 0);
        if (!match)
            return false;
        count++;
    }
    return count > 1;
}

static bool read_folded(Import *import, GError **error)
{
    if (!import->options->format && is_difference(input_head(import->input))) {
        return fail(error, ERROR_INPUT,
                    "%s, line 1: its stacks end with two numbers. Import each side and run 'sonde "
                    "diff', or give --format folded if the first number is part of a name.",
                    import->name);
    }
    if (import->options->type != PROFILE_CPU)
        import_prefer_type(import, profile_type_name(import->options->type));
    g_autofree Reader *reader = g_new(Reader, 1);
    reader->import = import;
    if (import->options->frequency_hz)
        sink_set_number(import->sink, "frequency_hz", import->options->frequency_hz);
    return import_lines(import, read_line, reader, error);
}

const Importer importer_folded = {"folded", "stacks", recognises, read_folded};
