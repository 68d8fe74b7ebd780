#include "runtimes/python/binary.h"
#include "runtimes/python/code.h"

static void attach(RuntimeInstance *instance)
{
    PythonProcess *process = (PythonProcess *)instance->process.data;
    *process = ((const PythonFacts *)instance->facts->data)->process;
    process->runtime += instance->load_bias;
}

/* The first native frame from `first` on that is of the evaluation loop, or native_count. */
static uint32_t find_loop(const RuntimeInstance *instance, const ScriptStacks *stacks,
                          uint32_t first)
{
    const Loop *loop = &((const PythonFacts *)instance->facts->data)->loop;
    return loop_find_call(loop, instance->load_bias, stacks, first);
}

/* Up to 3.10, each frame has its own call of the loop. The innermost call may have yet to link its
 * frame, or have unlinked it, and is then the one too many. */
static void place_one_to_one(const RuntimeInstance *instance, const ScriptStacks *stacks,
                             uint32_t *hosts)
{
    size_t loop_count = 0;
    for (uint32_t i = 0; (i = find_loop(instance, stacks, i)) < stacks->native_count; i++)
        loop_count++;
    uint32_t host = find_loop(instance, stacks, 0);
    if (host == 0 && loop_count == stacks->frame_count + 1 && stacks->end == SCRIPT_WHOLE)
        host = find_loop(instance, stacks, 1);
    for (size_t i = 0; i < stacks->frame_count; i++) {
        /* Frames that no call is left for stay inside the last, rather than outside main(). */
        bool is_spare = host == stacks->native_count && stacks->are_natives_whole;
        hosts[i] = !is_spare ? host : i ? hosts[i - 1] : 0;
        host = find_loop(instance, stacks, host + 1);
    }
}

/* The frames go just outside their call of the loop. That, and all that is inlined in it, is at
 * work for the innermost of them; and its many addresses would each make a copy of all frames
 * within. */
static void place(const RuntimeInstance *instance, const ScriptStacks *stacks, uint32_t *hosts)
{
    if (((const PythonProcess *)instance->process.data)->layout.minor <= 10)
        place_one_to_one(instance, stacks, hosts);
    else
        runtime_place_by_anchors(stacks, hosts);
    for (size_t i = 0; i < stacks->frame_count; i++)
        hosts[i]++;
}

static bool is_running(const RuntimeInstance *instance, const ScriptStacks *stacks)
{
    return find_loop(instance, stacks, 0) < stacks->native_count;
}

const Runtime python_runtime = {
    .name = "python",
    .language = LANGUAGE_PYTHON,
    .files = (const char *const[]){"python", "python[23]*", "libpython[23]*", NULL},
    .functions = (const char *const[]){"Py[A-Z_]*", "_Py[A-Z_]*", NULL},
    .inspect = python_inspect,
    .attach = attach,
    .read_function = python_read_code,
    .name_frame = python_name_frame,
    .place = place,
    .is_running = is_running,
};
