#include "capture/trace/plan.h"

#include <fcntl.h>

#include "base/clock.h"
#include "base/descriptor.h"
#include "base/error.h"
#include "symbols/debug_files.h"

#define PLAN_TIMEOUT_NS (30 * NS_PER_S)

struct Planner {
    Worker *symbols;
    Worker *trace;
};

Function *function_new(const char *name)
{
    Function *function = g_new0(Function, 1);
    function->name = g_strdup(name);
    function->sites = g_array_new(FALSE, FALSE, sizeof(Site));
    function->pieces = g_array_new(FALSE, FALSE, sizeof(Piece));
    function->probe = (Probe){.kind = PROBE_SPAN, .name = function->name, .sample_period = 1};
    return function;
}

void function_free(Function *function)
{
    g_free(function->name);
    g_free(function->refusal);
    g_array_unref(function->sites);
    g_array_unref(function->pieces);
    g_free(function);
}

bool function_contains(const Function *function, uint64_t offset)
{
    for (guint i = 0; i < function->pieces->len; i++) {
        const Piece *piece = &g_array_index(function->pieces, Piece, i);
        if (offset >= piece->start && offset < piece->end)
            return true;
    }
    return false;
}

void plan_free(Plan *plan)
{
    for (guint i = 0; i < plan->results->len; i++)
        g_free(g_array_index(plan->results, PatternResult, i).nearest);
    g_array_unref(plan->results);
    g_ptr_array_unref(plan->functions);
    g_free(plan);
}

Planner *planner_new(void)
{
    Planner *planner = g_new(Planner, 1);
    *planner = (Planner){worker_new(SYMBOLS_SERVICE), worker_new(TRACE_SERVICE)};
    return planner;
}

void planner_free(Planner *planner)
{
    worker_free(planner->symbols);
    worker_free(planner->trace);
    g_free(planner);
}

static char *take_text(Cursor *reply)
{
    const char *text = cursor_string(reply);
    return *text ? g_strdup(text) : NULL;
}

static void take_array(Cursor *reply, GArray *array)
{
    uint32_t count = cursor_u32(reply);
    const void *elements = cursor_take(reply, (uint64_t)count * g_array_get_element_size(array));
    if (elements)
        g_array_append_vals(array, elements, count);
}

static Plan *decode(GBytes *bytes, const char *const *patterns)
{
    Cursor reply = cursor_over_bytes(bytes);
    g_autoptr(Plan) plan = g_new(Plan, 1);
    plan->functions = g_ptr_array_new_with_free_func((GDestroyNotify)function_free);
    plan->results = g_array_new(FALSE, FALSE, sizeof(PatternResult));
    plan->is_stripped_program = cursor_u8(&reply);
    plan->uses_ptrace = cursor_u8(&reply);
    while (cursor_u8(&reply) && plan->functions->len <= TRACE_MAX_FUNCTIONS) {
        Function *function = function_new(cursor_string(&reply));
        g_ptr_array_add(plan->functions, function);
        function->refusal = take_text(&reply);
        function->traits = cursor_u8(&reply);
        take_array(&reply, function->sites);
        take_array(&reply, function->pieces);
        reply.failed |= !function->refusal && function->sites->len - 1 >= TRACE_MAX_SITES;
    }
    for (; *patterns; patterns++) {
        PatternResult result = {.matches = cursor_u32(&reply)};
        result.distance = cursor_u32(&reply);
        result.nearest = take_text(&reply);
        g_array_append_val(plan->results, result);
    }
    return reply.failed ? NULL : g_steal_pointer(&plan);
}

Plan *planner_plan(Planner *planner, const Binary *binary, const char *const *patterns,
                   bool are_names, GError **error)
{
    g_autoptr(FileFacts) facts = symbols_describe(planner->symbols, binary->fd, 0, error);
    if (!facts)
        return NULL;
    g_auto(Descriptor) our_root = open("/", O_PATH | O_DIRECTORY | O_CLOEXEC);
    DebugPlaces places = {binary->path, {binary->root ? binary->root->fd : -1, our_root}};
    g_autoptr(DebugFiles) files = debug_files_find(planner->symbols, &places, binary->fd, facts);

    g_autoptr(GByteArray) message = g_byte_array_new();
    protocol_put(message, uint8_t, are_names);
    protocol_put_text(message, binary->path);
    for (const char *const *pattern = patterns; *pattern; pattern++)
        protocol_put_text(message, *pattern);
    int fds[] = {binary->fd, files->debug_fd};
    WorkerRequest request = {message->data, message->len, fds, fds[1] < 0 ? 1 : 2, PLAN_TIMEOUT_NS};
    g_autoptr(GBytes) reply = worker_call(planner->trace, &request, error);
    Plan *plan = reply ? decode(reply, patterns) : NULL;
    if (reply && !plan)
        error_set(error, ERROR_INPUT, "it is malformed, or for another machine");
    return plan;
}

void planner_rest(Planner *planner)
{
    worker_rest(planner->symbols);
    worker_rest(planner->trace);
}
