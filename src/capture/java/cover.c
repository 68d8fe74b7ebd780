#include "capture/java/cover.h"

#include "capture/java/attach.h"
#include "model/script.h"

/* The agent's own samples cannot fall in its signal handler, so they already hold that time as the
 * interrupted code's. The handler's caller is the signal trampoline. */
static bool is_in_generated_code(const Stack *stack)
{
    size_t first = 0;
    while (first < stack->frame_count && stack->frames[first].binary->kind == BINARY_KERNEL)
        first++;
    size_t generated = first;
    while (generated < stack->frame_count && stack->frames[generated].binary->kind == BINARY_ELF)
        generated++;
    return generated < stack->frame_count &&
           (generated == first ||
            (generated >= first + 2 &&
             strstr(stack->frames[generated - 2].binary->path, "/" JVM_AGENT_NAME)));
}

static bool is_java(const Binary *binary)
{
    return binary->kind == BINARY_SCRIPT && language_of_path(binary->path) == LANGUAGE_JAVA;
}

Stack java_cover_reduce(const Stack *stack, uint32_t max_depth, GArray *storage)
{
    StackEnd end = stack->end;
    uint32_t depth = 0;
    for (const Frame *frame = stack->frames; frame < stack->frames + stack->frame_count; frame++) {
        if (is_java(frame->binary) && depth++ == max_depth) {
            end = STACK_JAVA_TOO_DEEP;
            break;
        }
        if (!depth || is_java(frame->binary))
            g_array_append_vals(storage, frame, 1);
    }
    return (Stack){(const Frame *)storage->data, storage->len, end};
}

void java_cover_pass_sample(Capture *capture, TaskProcess *process, const Sample *sample)
{
    JavaCover *cover = &process->java;
    if (!cover->since_ns || sample->time_ns < cover->since_ns) {
        cover->kernel_until_ns = MAX(cover->kernel_until_ns, sample->time_ns + 1);
        capture->sink->sample(capture->sink, sample);
    } else if (!is_in_generated_code(&sample->stack)) {
        g_autoptr(GArray) frames = g_array_new(FALSE, FALSE, sizeof(Frame));
        Sample reduced = *sample;
        reduced.stack = java_cover_reduce(&sample->stack, cover->max_depth, frames);
        capture->sink->sample(capture->sink, &reduced);
    }
}
