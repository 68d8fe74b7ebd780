#include "runtimes/v8/binary.h"
#include "runtimes/v8/code.h"

static void attach(RuntimeInstance *instance)
{
    V8Process *process = (V8Process *)instance->process.data;
    *process = ((const V8Facts *)instance->facts->data)->process;
    process->text += instance->load_bias;
    process->builtins += instance->load_bias;
}

const Runtime v8_runtime = {
    .name = "node",
    .language = LANGUAGE_JAVASCRIPT,
    .files = (const char *const[]){"node", "nodejs", "libnode.so*", NULL},
    .functions = (const char *const[]){"Builtins_*", "v8::*", NULL},
    .inspect = v8_inspect,
    .attach = attach,
    .read_function = v8_read_code,
    .name_frame = v8_name_frame,
};
