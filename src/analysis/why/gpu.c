#include "analysis/why/gpu.h"

#include "base/clock.h"
#include "base/text.h"

#define RETURN_NS (100 * NS_PER_US)

static Situation situation_of(const char *function)
{
    return strstr(function, "Synchronize") ? SITUATION_GPU_WAIT
           : strstr(function, "Memcpy")    ? SITUATION_GPU_COPY
                                           : SITUATION_GPU_ALLOCATION;
}

bool gpu_takes_slice(Inquiry *inquiry, const Turn *turn, Slice *slice, Blame *blame)
{
    if (!inquiry->evidence->has_gpu_calls)
        return false;
    int64_t end_ns = slice->end_ns;
    const ThreadSpan *call = evidence_gpu_call_at(
        evidence_thread(inquiry->evidence, turn->thread_id), slice->start_ns, &slice->end_ns);
    slice->fault_count = slice->end_ns < end_ns ? 0 : slice->fault_count;
    /* A call that returns as soon as it has a CPU again was waiting for that. */
    bool lacks_cpu = slice->cause == SLICE_PREEMPTED || slice->cause == SLICE_THROTTLED;
    if (!call || (lacks_cpu && call->end_ns - end_ns < RETURN_NS))
        return false;

    slice->fault_count = 0;
    slice->stack_id = call->stack_id ?: slice->stack_id;
    const GPtrArray *functions = own_code_functions(inquiry->code, slice->stack_id);
    g_autofree char *name = text_printable(call->probe->name);
    *blame =
        (Blame){situation_of(name),
                intern_printf(inquiry->strings, "%s%s%s", name, functions->len ? " under " : "",
                              functions->len ? (const char *)functions->pdata[0] : ""),
                intern_printf(inquiry->strings, "%s", name)};
    return true;
}
