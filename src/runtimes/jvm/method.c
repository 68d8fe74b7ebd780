#include "runtimes/jvm/method.h"

#include <stdbool.h>
#include <string.h>

#define OVERHEAD_BYTES 192

static bool is_surrogate(const uint8_t *bytes, uint8_t half)
{
    return bytes[0] == 0xed && (bytes[1] & 0xf0) == half && (bytes[2] & 0xc0) == 0x80;
}

/* The JVM encodes a character beyond U+FFFF as two surrogates of three bytes each. */
static void append_decoded(GString *text, const char *name, size_t length)
{
    for (size_t i = 0; i < length; i++) {
        const uint8_t *at = (const uint8_t *)name + i;
        if (length - i < 6 || !is_surrogate(at, 0xa0) || !is_surrogate(at + 3, 0xb0)) {
            g_string_append_c(text, name[i]);
            continue;
        }
        g_string_append_unichar(text, 0x10000 + ((at[1] & 15) << 16 | (at[2] & 63) << 10 |
                                                 (at[4] & 15) << 6 | (at[5] & 63)));
        i += 5;
    }
}

/* A lambda's class ends in its address and, before JDK 21, a serial number, which would keep the
 * same code from having the same name in two runs. Other hidden classes have only the address. */
static size_t stable_length(const char *class_name)
{
    const char *lambda = strstr(class_name, "$$Lambda");
    if (lambda)
        return lambda - class_name + strlen("$$Lambda");
    const char *address = g_strrstr(class_name, "0x0000");
    if (address && address > class_name && strchr("./+", address[-1]))
        return address - 1 - class_name;
    /* JDK 11 adds a decimal hash, and only to the name that JVMTI gives. */
    const char *last = strrchr(class_name, '/');
    return last && g_ascii_isdigit(last[1]) ? (size_t)(last - class_name) : strlen(class_name);
}

JvmMethod *jvm_method_new(const char *class_name, const char *name, const char *file)
{
    GString *function = g_string_new(NULL);
    append_decoded(function, class_name, stable_length(class_name));
    JvmMethod *method = g_new0(JvmMethod, 1);
    if (*file) {
        const char *slash = strrchr(function->str, '/');
        GString *path = g_string_new_len(function->str, slash ? slash + 1 - function->str : 0);
        append_decoded(path, file, strlen(file));
        method->file = g_string_free(path, FALSE);
    }
    g_strdelimit(function->str, "/", '.');
    g_string_append_c(function, '.');
    append_decoded(function, name, strlen(name));
    method->function = g_string_free(function, FALSE);
    method->lines = g_array_new(FALSE, FALSE, sizeof(JavaLine));
    return method;
}

void jvm_method_free(JvmMethod *method)
{
    if (!method)
        return;
    g_free(method->function);
    g_free(method->file);
    g_array_unref(method->lines);
    g_free(method);
}

size_t jvm_method_size_bytes(const JvmMethod *method)
{
    return OVERHEAD_BYTES + strlen(method->function) + (method->file ? strlen(method->file) : 0) +
           method->lines->len * sizeof(JavaLine);
}

static uint32_t find_line(const GArray *lines, uint32_t bytecode_index)
{
    JavaLine best = {0, 0};
    for (guint i = 0; i < lines->len; i++) {
        JavaLine line = g_array_index(lines, JavaLine, i);
        if (line.bytecode_index <= bytecode_index && line.bytecode_index >= best.bytecode_index)
            best = line;
    }
    return best.line;
}

Frame jvm_method_frame(const JvmMethod *method, Binary *names, int32_t bytecode_index)
{
    if (!method)
        return script_frame(names, &(FrameName){0});
    uint32_t line = bytecode_index < 0 ? 0 : find_line(method->lines, bytecode_index);
    return script_frame(
        names, &(FrameName){.function = method->function, .file = method->file, .line = line});
}
