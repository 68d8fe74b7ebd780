#include "runtimes/runtime.h"

#include <fnmatch.h>

#include "base/error.h"
#include "runtimes/walkers.h"

/* Two stack pointers further apart than this are on different stacks. */
#define MAX_NATIVE_FRAME_BYTES (64u << 20)

#define DECLARATION_ROW(ID, name) extern const Runtime name##_runtime;
FOR_EACH_RUNTIME(DECLARATION_ROW)

#define RUNTIME_ROW(ID, name) &name##_runtime,
const Runtime *const runtimes[RUNTIME_COUNT] = {FOR_EACH_RUNTIME(RUNTIME_ROW)};

#define WALKER_ROW(ID, name) name##_walk_step,
static ScriptEnd (*const walkers[RUNTIME_COUNT])(ScriptWalk *) = {FOR_EACH_RUNTIME(WALKER_ROW)};

static bool parse_name(const char *name, uint32_t *mask, GError **error)
{
    g_autoptr(GString) known = g_string_new(NULL);
    uint32_t bits = g_str_equal(name, "all") ? ALL_RUNTIMES | JAVA_RUNTIME_BIT : 0;
    bits |= g_str_equal(name, "java") ? JAVA_RUNTIME_BIT : 0;
    for (RuntimeId id = 0; id < RUNTIME_COUNT; id++) {
        bits |= (uint32_t)g_str_equal(name, runtimes[id]->name) << id;
        g_string_append_printf(known, "%s, ", runtimes[id]->name);
    }
    *mask |= bits;
    return bits || fail(error, ERROR_USAGE, "'%s' is not a runtime. Choose from %sjava, all.", name,
                        known->str);
}

bool runtime_parse_names(char *const *lists, uint32_t *mask, GError **error)
{
    for (; lists && *lists; lists++) {
        g_auto(GStrv) names = g_strsplit(*lists, ",", -1);
        for (char **name = names; *name; name++) {
            if (!parse_name(*name, mask, error))
                return false;
        }
    }
    return true;
}

static bool matches_any(const char *const *globs, const char *text)
{
    while (*globs && fnmatch(*globs, text, 0) != 0)
        globs++;
    return *globs != NULL;
}

bool runtime_owns_code(RuntimeId id, const char *path, const char *function)
{
    const char *slash = strrchr(path, '/');
    /* Python's extensions name their own functions alike, as NumPy does PyArray_Sum. */
    static const char *const extensions[] = {"*.cpython-*.so", "*.abi3.so", NULL};
    return matches_any(runtimes[id]->files, slash ? slash + 1 : path) ||
           (function && !matches_any(extensions, path) &&
            matches_any(runtimes[id]->functions, function));
}

bool runtimes_own_code(Language language, const char *path, const char *function)
{
    for (RuntimeId id = 0; id < RUNTIME_COUNT; id++) {
        if ((language == LANGUAGE_COUNT || runtimes[id]->language == language) &&
            runtime_owns_code(id, path, function))
            return true;
    }
    return false;
}

RuntimeId runtime_of_file(const char *path)
{
    RuntimeId id = 0;
    while (id < RUNTIME_COUNT && !runtime_owns_code(id, path, NULL))
        id++;
    return id;
}

/* The first native frame from `first` on that holds the address. */
static uint32_t find_host(const ScriptStacks *stacks, uint32_t first, uint64_t anchor)
{
    const NativeFrame *natives = stacks->natives;
    for (uint32_t i = first; i + 1 < stacks->native_count; i++) {
        uint64_t size = natives[i + 1].stack_pointer - natives[i].stack_pointer;
        if (size <= MAX_NATIVE_FRAME_BYTES && anchor - natives[i].stack_pointer < size)
            return i;
    }
    /* It may be in a function's red zone, or on another stack, such as a coroutine's. */
    bool is_beyond = !stacks->are_natives_whole &&
                     (first >= stacks->native_count || anchor >= natives[first].stack_pointer);
    return is_beyond ? stacks->native_count : first;
}

void runtime_place_by_anchors(const ScriptStacks *stacks, uint32_t *hosts)
{
    uint32_t host = 0;
    size_t placed = 0;
    for (size_t i = 0; i < stacks->frame_count; i++) {
        if (!stacks->frames[i].anchor)
            continue;
        host = find_host(stacks, host, stacks->frames[i].anchor);
        while (placed <= i)
            hosts[placed++] = host;
    }
    while (placed < stacks->frame_count)
        hosts[placed++] = host;
}

size_t runtime_cut_cycle(const ScriptFrame *frames, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        for (size_t inner = 0; inner < i && frames[i].object; inner++) {
            if (frames[inner].object == frames[i].object)
                return i;
        }
    }
    return count;
}

ScriptEnd runtime_walk(const ScriptProcess *process, ScriptWalk *walk, GArray *frames)
{
    walk->process = *process;
    for (int i = 0; i < WALK_MAX_STEPS && frames->len < SCRIPT_MAX_FRAMES; i++) {
        ScriptEnd end = walkers[process->runtime](walk);
        g_array_append_vals(frames, walk->frames, walk->frame_count);
        walk->frame_count = 0;
        if (end == SCRIPT_CYCLIC) {
            g_array_set_size(frames, runtime_cut_cycle((void *)frames->data, frames->len));
            return SCRIPT_BROKEN;
        }
        if (end != SCRIPT_CONTINUE)
            return end;
    }
    return SCRIPT_TOO_DEEP;
}
