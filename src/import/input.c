#include "import/input.h"

#include <unistd.h>
#include <zlib.h>

#include "base/error.h"
#include "base/text.h"
#include "base/units.h"

#define BLOCK_BYTES (1 << 20)
#define HEAD_LINES 200
#define FREE_EXPANSION_BYTES (64 << 20)

struct Input {
    const char *name;
    gzFile file;
    GByteArray *buffer;
    size_t position; /* of the first byte not yet given */
    int64_t total_bytes;
    int64_t line_number;
    bool has_ended;
    GPtrArray *head;
};

static bool read_block(Input *input, GError **error)
{
    GByteArray *buffer = g_byte_array_remove_range(input->buffer, 0, input->position);
    input->position = 0;
    guint kept = buffer->len;
    g_byte_array_set_size(buffer, kept + BLOCK_BYTES + 1); /* with room to end a line */
    int size = gzread(input->file, buffer->data + kept, BLOCK_BYTES), status;
    g_byte_array_set_size(buffer, kept + MAX(size, 0));
    gzerror(input->file, &status);
    if (status == Z_ERRNO)
        return fail_errno(error, "cannot read %s", input->name);
    if (status != Z_OK) {
        return fail(error, ERROR_INPUT, "cannot read %s: its gzip data is %s.", input->name,
                    status == Z_BUF_ERROR ? "cut off" : "damaged");
    }
    input->has_ended = size < BLOCK_BYTES;
    input->total_bytes += size;
    bool is_bomb =
        !gzdirect(input->file) && gzoffset(input->file) > 0 &&
        input->total_bytes > FREE_EXPANSION_BYTES + INPUT_MAX_EXPANSION * gzoffset(input->file);
    return (input->total_bytes <= INPUT_MAX_TEXT_BYTES && !is_bomb) ||
           fail(error, ERROR_INPUT, "%s unpacks to over 16 GB, or to over %d times its size.",
                input->name, INPUT_MAX_EXPANSION);
}

/* Drops "ESC [ ... letter" and trailing space, and ends the text with a NUL. */
static size_t clean(char *text, size_t length)
{
    char *end = text + length, *out = memchr(text, '\033', length);
    for (const char *at = out; out && at < end;) {
        const char *last = at + 2;
        bool is_code = *at == '\033' && last < end && at[1] == '[';
        while (is_code && last < end && (g_ascii_isdigit(*last) || *last == ';'))
            last++;
        if (is_code && last < end && (*last == 'm' || *last == 'K'))
            at = last + 1;
        else
            *out++ = *at++;
    }
    end = out ? out : end;
    while (end > text && g_ascii_isspace(end[-1]))
        end--;
    *end = '\0';
    return end - text;
}

static void keep_head(Input *input)
{
    const char *at = (const char *)input->buffer->data + input->position;
    const char *end = (const char *)input->buffer->data + input->buffer->len;
    while (at < end && input->head->len < HEAD_LINES) {
        size_t length = 0;
        while (at + length < end && at[length] != '\n' && at[length] != '\r')
            length++;
        g_autofree char *text = g_strndup(at, length);
        if (clean(text, strlen(text)))
            g_ptr_array_add(input->head, g_steal_pointer(&text));
        at += length + 1;
    }
    g_ptr_array_add(input->head, NULL);
}

static bool starts_with(const Input *input, const char *bytes)
{
    return input->buffer->len >= strlen(bytes) &&
           memcmp(input->buffer->data, bytes, strlen(bytes)) == 0;
}

Input *input_new(int fd, const char *name, GError **error)
{
    g_autoptr(Input) input = g_new(Input, 1);
    *input = (Input){.name = name,
                     .file = gzdopen(fd, "r"),
                     .buffer = g_byte_array_new(),
                     .head = g_ptr_array_new_with_free_func(g_free)};
    if (!read_block(input, error))
        return NULL;
    if (starts_with(input, "\xff\xfe") || starts_with(input, "\xfe\xff")) {
        error_set(error, ERROR_INPUT, "%s is UTF-16. Convert it: iconv -f UTF-16 -t UTF-8", name);
        return NULL;
    }
    if (starts_with(input, "PERFILE2")) {
        error_set(error, ERROR_INPUT,
                  "%s is perf's own file. Import its text: perf script -i FILE | sonde import -",
                  name);
        return NULL;
    }
    input->position = starts_with(input, UTF8_BOM) ? strlen(UTF8_BOM) : 0;
    keep_head(input);
    return g_steal_pointer(&input);
}

void input_free(Input *input)
{
    gzclose(input->file);
    g_byte_array_unref(input->buffer);
    g_ptr_array_unref(input->head);
    g_free(input);
}

bool input_is_binary(const Input *input)
{
    for (guint i = 0; i < MIN(input->buffer->len, 16); i++) {
        if (input->buffer->data[i] < '\t')
            return true;
    }
    return false;
}

const char *const *input_head(const Input *input)
{
    return (const char *const *)input->head->pdata;
}

GBytes *input_read_all(Input *input, size_t limit_bytes, GError **error)
{
    while (!input->has_ended && input->buffer->len <= limit_bytes) {
        if (!read_block(input, error))
            return NULL;
    }
    if (input->buffer->len > limit_bytes) {
        error_set(error, ERROR_INPUT, "%s is over %s, unpacked.", input->name,
                  units_size((int64_t)limit_bytes).text);
        return NULL;
    }
    GBytes *bytes = g_byte_array_free_to_bytes(input->buffer);
    input->buffer = g_byte_array_new();
    return bytes;
}

/* A CR with text after it ends a line too, as after a progress counter. Gives the first end. */
static const char *find_line_end(char *text, size_t left)
{
    char *newline = memchr(text, '\n', left), *end = newline ? newline : text + left;
    for (char *at = text; (at = memchr(at, '\r', end - at)) && ++at < end;) {
        if (*at != '\r') {
            at[-1] = '\n';
            newline = newline && newline < at ? newline : at - 1;
        }
    }
    return newline;
}

bool input_next_line(Input *input, Line *line, GError **error)
{
    *line = (Line){0};
    while (!input->has_ended || input->position < input->buffer->len) {
        char *text = (char *)input->buffer->data + input->position;
        size_t left = input->buffer->len - input->position;
        const char *newline = find_line_end(text, left);
        size_t length = newline ? (size_t)(newline - text) : left;
        if (length > INPUT_MAX_LINE_BYTES) {
            return fail(error, ERROR_INPUT, "%s, line %" G_GINT64_FORMAT ": it is over 4 MB long.",
                        input->name, input->line_number + 1);
        }
        if (!newline && !input->has_ended) {
            if (!read_block(input, error))
                return false;
            continue;
        }
        input->position += length + (newline != NULL);
        input->line_number++;
        /* After a power cut, a log often ends in NULs. */
        size_t text_length = strnlen(text, length);
        if (newline && text_length < length) {
            return fail(error, ERROR_INPUT, "%s, line %" G_GINT64_FORMAT ": it has a NUL byte.",
                        input->name, input->line_number);
        }
        length = clean(text, text_length);
        if (length) {
            *line = (Line){text, length, input->line_number, !newline};
            break;
        }
    }
    return true;
}
