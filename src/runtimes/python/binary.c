#include "runtimes/python/binary.h"

#include "runtimes/python/layouts.h"

#define OFFSET_TABLE_COOKIE "xdebugpy"

const PythonLayout *python_layout(unsigned minor, bool is_free_threaded)
{
    for (size_t i = 0; i < G_N_ELEMENTS(python_layouts); i++) {
        if (python_layouts[i].minor == minor &&
            python_layouts[i].is_free_threaded == is_free_threaded)
            return &python_layouts[i];
    }
    return NULL;
}

static bool has_symbol(const Inspected *binary, const char *name)
{
    return inspected_symbol(binary, name).name != NULL;
}

/* As PY_VERSION_HEX >> 16. Py_Version came in 3.11; each version before is told by a function that
 * it added to the API. */
static unsigned find_version(const Inspected *binary)
{
    static const struct {
        const char *function;
        unsigned version;
    } additions[] = {
        {"PyModule_AddObjectRef", 0x30a},
        {"PyFrame_GetCode", 0x309},
        {"PyCode_NewWithPosOnlyArgs", 0x308},
        {"PyContext_New", 0x307},
        {"PyOS_FSPath", 0x306},
        {"PyString_FromString", 0x207},
    };
    InspectedSymbol symbol = inspected_symbol(binary, "Py_Version");
    if (symbol.name) {
        Cursor bytes = inspected_bytes(binary, symbol.address);
        return cursor_u32(&bytes) >> 16;
    }
    for (size_t i = 0; i < G_N_ELEMENTS(additions); i++) {
        if (has_symbol(binary, additions[i].function))
            return additions[i].version;
    }
    return 0x305;
}

static uint16_t table_entry(Cursor *table, uint16_t position)
{
    cursor_seek(table, position);
    uint64_t offset = cursor_u64(table);
    table->failed |= offset > UINT16_MAX;
    return offset;
}

static bool has_cookie(Cursor *table)
{
    const char *cookie = cursor_take(table, strlen(OFFSET_TABLE_COOKIE));
    return cookie && memcmp(cookie, OFFSET_TABLE_COOKIE, strlen(OFFSET_TABLE_COOKIE)) == 0;
}

static bool apply_offset_table(Cursor table, PythonLayout *layout)
{
    if (!has_cookie(&table))
        return false;
    layout->runtime_interpreters = table_entry(&table, layout->table_runtime_interpreters);
    layout->interpreter_next = table_entry(&table, layout->table_interpreter_next);
    layout->interpreter_threads = table_entry(&table, layout->table_interpreter_threads);
    layout->thread_id = table_entry(&table, layout->table_thread_id);
    layout->thread_frame = table_entry(&table, layout->table_thread_frame);
    layout->thread_size =
        MAX(layout->thread_size, MAX(layout->thread_id, layout->thread_frame) + 8);
    return !table.failed && layout->thread_size <= WALK_VIEW_BYTES;
}

typedef struct {
    unsigned version; /* as PY_VERSION_HEX >> 16, or 0 if it cannot be told */
    bool is_free_threaded;
    uint64_t runtime; /* the address of _PyRuntime, or 0 */
} Build;

/* From 3.10, _PyRuntime has a section of its own, which no stripping removes. From 3.13 it starts
 * with the cookie, the version and whether it is free-threaded, in every version. */
static bool recognise(const Inspected *binary, Build *build)
{
    if (has_symbol(binary, "PyEval_EvalFrameEx")) {
        *build = (Build){find_version(binary), has_symbol(binary, "_Py_DecRefShared"),
                         inspected_symbol(binary, "_PyRuntime").address};
    }
    ImageRange section;
    if (!image_section(binary->image, ".PyRuntime", &section))
        return build->version != 0;
    build->runtime = section.address;
    if (has_cookie(&section.bytes)) {
        build->version = (uint32_t)cursor_u64(&section.bytes) >> 16;
        build->is_free_threaded = cursor_u64(&section.bytes);
    }
    return true;
}

/* Returns why it cannot be walked, or "". */
static const char *describe(const Inspected *binary, const Build *build, const PythonLayout *layout,
                            PythonFacts *python)
{
    InspectedSymbol loop = inspected_symbol(binary, "_PyEval_EvalFrameDefault");
    if (!build->runtime || (layout->minor <= 10 && !loop.name))
        return "it does not export _PyRuntime and _PyEval_EvalFrameDefault";
    python->process = (PythonProcess){build->runtime, *layout};
    if (layout->table_thread_frame &&
        !apply_offset_table(inspected_bytes(binary, build->runtime), &python->process.layout))
        return "its table of offsets is not the one of that version";
    python->loop = loop_at(binary, (CodeRange){loop.address, loop.address + loop.size_bytes});
    return "";
}

static void list_versions(RuntimeFacts *facts, bool is_free_threaded)
{
    unsigned oldest = 0, newest = 0;
    for (size_t i = 0; i < G_N_ELEMENTS(python_layouts); i++) {
        if (python_layouts[i].is_free_threaded == is_free_threaded) {
            newest = python_layouts[i].minor;
            oldest = oldest ?: newest;
        }
    }
    g_snprintf(facts->refusal, sizeof facts->refusal, "this sonde knows only %s3.%u to 3.%u",
               is_free_threaded ? "free-threaded " : "", oldest, newest);
}

bool python_inspect(const Inspected *binary, RuntimeFacts *facts)
{
    Build build = {0};
    if (!recognise(binary, &build))
        return false;
    unsigned major = build.version >> 8, minor = build.version & 0xff;
    const char *kind = build.is_free_threaded ? "free-threaded " : "";
    g_snprintf(facts->version, sizeof facts->version, "%sPython %u.%u", kind, major, minor);
    const PythonLayout *layout = major == 3 ? python_layout(minor, build.is_free_threaded) : NULL;
    if (layout) {
        g_strlcpy(facts->refusal, describe(binary, &build, layout, (PythonFacts *)facts->data),
                  sizeof facts->refusal);
    } else if (build.version) {
        list_versions(facts, build.is_free_threaded);
    } else {
        g_strlcpy(facts->version, "Python", sizeof facts->version);
        g_strlcpy(facts->refusal,
                  "it has no symbols to tell its version by. Link it with -rdynamic",
                  sizeof facts->refusal);
    }
    return true;
}
