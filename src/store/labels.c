#include "store/labels.h"

#include <inttypes.h>

#include "base/text.h"

const char *binary_short_name(const RecordedBinary *binary)
{
    const char *slash = strrchr(binary->path, '/');
    return binary->kind == BINARY_JIT ? "[jit]" : slash ? slash + 1 : binary->path;
}

bool binary_is_libc(const RecordedBinary *binary)
{
    const char *name = binary_short_name(binary);
    return g_str_has_prefix(name, "libc.so") || g_str_has_prefix(name, "libc-") ||
           g_str_has_prefix(name, "libpthread") || g_str_has_prefix(name, "ld-musl");
}

Language binary_language(const RecordedBinary *binary)
{
    return binary->kind == BINARY_SCRIPT ? language_of_path(binary->path) : LANGUAGE_COUNT;
}

/* The last part of a path, with its folder if that is what names the module. */
static const char *script_short_file(const char *path)
{
    static const char *const anonymous[] = {"__init__.py", "__main__.py", "index.js", "init.lua",
                                            NULL};
    const char *slash = strrchr(path, '/');
    if (!slash || !slash[1])
        return path;
    if (!g_strv_contains(anonymous, slash + 1))
        return slash + 1;
    const char *before = memrchr(path, '/', slash - path);
    return before ? before + 1 : path;
}

static char *script_label(const RecordedFrame *frame, size_t position)
{
    FrameName source = frame_source(frame, position);
    if (!source.function)
        return text_printable(frame->binary->path);
    if (!source.file || binary_language(frame->binary) == LANGUAGE_JAVA)
        return text_printable(source.function);
    g_autofree char *label =
        g_strdup_printf("%s (%s)", source.function, script_short_file(source.file));
    return text_printable(label);
}

char *frame_label(const RecordedFrame *frame, size_t position)
{
    const RecordedBinary *binary = frame->binary;
    if (binary->kind == BINARY_SCRIPT)
        return script_label(frame, position);
    const char *function = frame_source(frame, position).function;
    /* Outside a file an address says nothing to a reader, and would keep samples from merging. */
    g_autofree char *label =
        !function && binary->kind == BINARY_ELF
            ? g_strdup_printf("%.255s+0x%" PRIx64, binary_short_name(binary), frame->offset)
            : g_strdup_printf("%.65536s%s", function ? function : binary_short_name(binary),
                              binary->kind == BINARY_KERNEL ? "_[k]" : "");
    return text_printable(label);
}

const char *stack_wait_label(const Recording *recording, const RecordedStack *stack)
{
    static const char *const labels[] = {OFF_CPU_BLOCKED, OFF_CPU_RUNNABLE, OFF_CPU_EITHER, NULL};
    const RecordedFrame *frame = recording_frame(recording, stack->frame_id);
    bool is_label = frame && frame->binary->kind == BINARY_UNKNOWN &&
                    g_strv_contains(labels, frame->binary->path);
    return is_label ? frame->binary->path : NULL;
}

static uint64_t fnv1a(uint64_t hash, const void *data, size_t size)
{
    for (const uint8_t *byte = data; size--; byte++)
        hash = (hash ^ *byte) * UINT64_C(0x100000001b3);
    return hash;
}

static uint64_t hash_frame(uint64_t hash, const RecordedFrame *frame)
{
    const RecordedBinary *binary = frame->binary;
    /* Kernel and JIT addresses change with each boot or run, so their names stand in. */
    if (binary->kind != BINARY_ELF) {
        g_autofree char *label = frame_label(frame, frame_function_count(frame) - 1);
        return fnv1a(hash, label, strlen(label) + 1);
    }
    const char *identity = binary->build_id ? binary->build_id : binary->path;
    return fnv1a(fnv1a(hash, identity, strlen(identity) + 1), &frame->offset, sizeof frame->offset);
}

uint64_t stack_content_hash(const Recording *recording, const RecordedStack *stack)
{
    uint64_t hash = fnv1a(UINT64_C(0xcbf29ce484222325), &stack->end, 1);
    for (; stack->caller_id; stack = recording_stack(recording, stack->caller_id))
        hash = hash_frame(hash, recording_frame(recording, stack->frame_id));
    return hash;
}
