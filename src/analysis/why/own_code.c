#include "analysis/why/own_code.h"

#include "store/interpreter_frames.h"
#include "store/labels.h"

struct OwnCode {
    const Recording *recording;
    GStringChunk *strings;
    GHashTable *by_stack; /* id to GPtrArray */
};

/* Each is the start of a name. */
static const char *const plumbing_libraries[] = {
    "librt", "libm.so", "libm-2",   "libstdc++",  "libc++",  "libgcc", "libsonde.",
    "ld-",   "[vdso",   "[uprobes", "linux-vdso", "libcuda", NULL,
};

/* For libraries linked statically, and for what headers inline. */
static const char *const plumbing_prefixes[] = {
    "__",         "_IO_",        "_int_",         "pthread_",         "futex",     "lll_",
    "sonde_",     "std::",       "<std::",        "core::",           "<core::",   "alloc::",
    "<alloc::",   "parking_lot", "boost::mutex",  "absl::Mutex",      "runtime.",  "runtime/",
    "sync.",      "syscall.",    "internal/",     "time.Sleep",       "g_mutex_",  "g_cond_",
    "g_usleep",   "QMutex::",    "QBasicMutex::", "QWaitCondition::", "PyThread_", "operator new",
    "libcudart_", NULL,
};

static const char *const plumbing_functions[] = {
    "_start",       "clock_gettime", "clock_nanosleep", "clone",    "clone3",
    "epoll_wait",   "fdatasync",     "fsync",           "malloc",   "memcpy",
    "memmove",      "memset",        "nanosleep",       "poll",     "pread",
    "pwrite",       "read",          "select",          "sem_wait", "sleep",
    "start_thread", "syscall",       "usleep",          "write",    NULL,
};

static const char *const plumbing_modules[] = {"/queue.py", "/selectors.py", "/threading.py", NULL};

static bool has_any_prefix(const char *text, const char *const *prefixes)
{
    for (; *prefixes; prefixes++) {
        if (g_str_has_prefix(text, *prefixes))
            return true;
    }
    return false;
}

/* A C++ template's name starts with its return type. */
static const char *skip_return_type(const char *name)
{
    const char *start = name;
    int depth = 0;
    for (const char *at = name; *at && (depth || *at != '('); at++) {
        if (!depth && g_str_has_prefix(at, "operator"))
            break;
        depth += (*at == '<') - (*at == '>');
        if (!depth && *at == ' ')
            start = at + 1;
    }
    return start;
}

bool own_code_is_plumbing(const RecordedFrame *frame, size_t position)
{
    if (frame->binary->kind == BINARY_KERNEL || frame->binary->kind == BINARY_UNKNOWN ||
        binary_is_libc(frame->binary) || frame_is_interpreter(frame, LANGUAGE_COUNT) ||
        has_any_prefix(binary_short_name(frame->binary), plumbing_libraries))
        return true;
    FrameName source = frame_source(frame, position);
    if (!source.function)
        return false;
    if (binary_language(frame->binary) == LANGUAGE_PYTHON)
        return source.file && g_strv_contains(plumbing_modules, strrchr(source.file, '/') ?: "");
    return (source.file && strstr(source.file, "/include/c++/")) ||
           g_str_has_suffix(source.function, "@plt") ||
           has_any_prefix(skip_return_type(source.function), plumbing_prefixes) ||
           (g_str_has_prefix(source.function, "cuda") && g_ascii_isupper(source.function[4])) ||
           g_strv_contains(plumbing_functions, source.function);
}

char *own_code_name(const RecordedFrame *frame, size_t position)
{
    g_autofree char *name = frame_label(frame, position);
    if (!strstr(name, "{lambda"))
        return g_steal_pointer(&name);
    static GRegex *clutter;
    if (g_once_init_enter(&clutter)) {
        const char *pattern = "\\([^()]*\\)( const)?(?=::\\{lambda|#)|(?<=\\})::operator\\(\\)";
        g_once_init_leave(&clutter, g_regex_new(pattern, G_REGEX_RAW, 0, NULL));
    }
    return g_regex_replace_literal(clutter, name, -1, 0, "", 0, NULL);
}

static char *intern_label(OwnCode *code, const RecordedFrame *frame, size_t position)
{
    g_autofree char *name = own_code_name(frame, position);
    bool is_bare = frame->binary->kind == BINARY_ELF && frame->naming.level >= NAMING_SYMBOL &&
                   !g_str_has_suffix(name, ")") && !g_str_has_suffix(name, "}");
    g_autofree char *label = g_strconcat(name, is_bare ? "()" : "", NULL);
    return g_string_chunk_insert_const(code->strings, label);
}

static GPtrArray *list_functions(OwnCode *code, uint32_t stack_id)
{
    GPtrArray *functions = g_ptr_array_new();
    g_autoptr(GHashTable) seen = g_hash_table_new(NULL, NULL);
    const RecordedFrame *innermost = NULL;
    for (const RecordedStack *stack = recording_stack(code->recording, stack_id);
         stack && stack->caller_id; stack = recording_stack(code->recording, stack->caller_id)) {
        const RecordedFrame *frame = recording_frame(code->recording, stack->frame_id);
        if (!innermost || innermost->binary->kind == BINARY_KERNEL)
            innermost = frame;
        for (size_t i = 0; i < frame_function_count(frame); i++) {
            char *label = own_code_is_plumbing(frame, i) ? NULL : intern_label(code, frame, i);
            if (label && g_hash_table_add(seen, label))
                g_ptr_array_add(functions, label);
        }
    }
    if (functions->len == 0 && innermost)
        g_ptr_array_add(functions, intern_label(code, innermost, 0));
    return functions;
}

const GPtrArray *own_code_functions(OwnCode *code, uint32_t stack_id)
{
    GPtrArray *functions = g_hash_table_lookup(code->by_stack, GUINT_TO_POINTER(stack_id));
    if (!functions) {
        functions = list_functions(code, stack_id);
        g_hash_table_insert(code->by_stack, GUINT_TO_POINTER(stack_id), functions);
    }
    return functions;
}

OwnCode *own_code_new(const Recording *recording, GStringChunk *strings)
{
    OwnCode *code = g_new(OwnCode, 1);
    *code = (OwnCode){recording, strings,
                      g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)g_ptr_array_unref)};
    return code;
}

void own_code_free(OwnCode *code)
{
    g_hash_table_unref(code->by_stack);
    g_free(code);
}
