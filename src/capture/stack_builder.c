#include "capture/stack_builder.h"

#include "unwind/state.h"

struct StackBuilder {
    UnwindTables *tables;
    Binary *kernel;
    Binary *unknown;

    Jvms *jvms;
    GArray *java_frames;

    const TaskProcess *process;
    int64_t time_ns;
    size_t kernel_count;
    size_t count;
    Frame frames[STACK_MAX_KERNEL_FRAMES + UNWIND_MAX_FRAMES];
    NativeFrame natives[UNWIND_MAX_FRAMES]; /* for each of the user's frames */
};

StackBuilder *stack_builder_new(Sink *warnings)
{
    StackBuilder *builder = g_new0(StackBuilder, 1);
    builder->tables = unwind_tables_new(warnings);
    builder->kernel = binary_new(BINARY_KERNEL, "[kernel]", -1, NULL);
    builder->unknown = binary_new(BINARY_UNKNOWN, "[unknown]", -1, NULL);
    builder->java_frames = g_array_new(FALSE, FALSE, sizeof(Frame));
    return builder;
}

void stack_builder_free(StackBuilder *builder)
{
    unwind_tables_free(builder->tables);
    binary_unref(builder->kernel);
    binary_unref(builder->unknown);
    g_array_unref(builder->java_frames);
    g_free(builder);
}

void stack_builder_use_jvms(StackBuilder *builder, Jvms *jvms)
{
    builder->jvms = jvms;
}

void stack_builder_tidy(StackBuilder *builder)
{
    unwind_tables_tidy(builder->tables);
    if (builder->jvms)
        jvms_tidy(builder->jvms);
}

UnwindTables *stack_builder_tables(StackBuilder *builder)
{
    return builder->tables;
}

void stack_builder_begin(StackBuilder *builder, const TaskProcess *process, int64_t time_ns,
                         const uint64_t *kernel_addresses, size_t count)
{
    builder->process = process;
    builder->time_ns = time_ns;
    builder->count = builder->kernel_count = MIN(count, STACK_MAX_KERNEL_FRAMES);
    for (size_t i = 0; i < builder->count; i++)
        builder->frames[i] = (Frame){builder->kernel, kernel_addresses[i] - (i > 0)};
}

static size_t user_count(const StackBuilder *builder)
{
    return builder->count - builder->kernel_count;
}

const Mapping *stack_builder_add(StackBuilder *builder, uint64_t address)
{
    return stack_builder_add_at(builder, address, 0);
}

const Mapping *stack_builder_add_at(StackBuilder *builder, uint64_t address, uint64_t stack_pointer)
{
    if (user_count(builder) == UNWIND_MAX_FRAMES)
        return NULL;
    const Mapping *mapping = address_space_find(builder->process->space, address, builder->time_ns);
    builder->natives[user_count(builder)] =
        (NativeFrame){address, stack_pointer, !mapping || mapping->binary->kind != BINARY_ELF};
    if (mapping)
        builder->frames[builder->count++] = (Frame){mapping->binary, address - mapping->bias};
    else if (user_count(builder) == 0)
        builder->frames[builder->count++] = (Frame){builder->unknown, address};
    return mapping;
}

/* Puts a run of Java frames in place of the last frame, which stays if there are none. */
static bool add_java_frames(StackBuilder *builder, Jvm *jvm, UnwindState *state,
                            const StackCopy *copy, StackEnd *end)
{
    GArray *frames = g_array_set_size(builder->java_frames, 0);
    NativeFrame native = builder->natives[user_count(builder) - 1];
    bool has_caller = jvm_unwind(jvm, builder->time_ns, state, copy, frames, end);
    builder->count -= frames->len || has_caller;
    for (guint i = 0; i < frames->len && user_count(builder) < UNWIND_MAX_FRAMES; i++) {
        builder->natives[user_count(builder)] = native;
        builder->frames[builder->count++] = g_array_index(frames, Frame, i);
    }
    return has_caller;
}

StackEnd stack_builder_unwind(StackBuilder *builder, UnwindState state, const StackCopy *copy,
                              FrameVisitor visit, void *data)
{
    while (user_count(builder) < UNWIND_MAX_FRAMES) {
        const Mapping *mapping = stack_builder_add_at(builder, unwind_address(&state),
                                                      state.registers[ARCH_STACK_POINTER]);
        if (!mapping)
            return unwind_end_outside_code(&state);
        const Frame *frame = &builder->frames[builder->count - 1];
        Jvm *jvm = builder->jvms && mapping->binary->kind == BINARY_JIT
                       ? jvms_find(builder->jvms, builder->process)
                       : NULL;
        StackEnd end;
        if (jvm && jvm_holds_code(jvm, state.pc)) {
            if (!add_java_frames(builder, jvm, &state, copy, &end))
                return end;
            continue;
        }
        if (visit && !jvm)
            visit(data, mapping, frame);
        if (!stack_copy_step(copy, unwind_tables_find(builder->tables, frame), &state, &end))
            return end;
    }
    return STACK_TOO_DEEP;
}

Stack stack_builder_end(const StackBuilder *builder, StackEnd end)
{
    return (Stack){builder->frames, builder->count, end};
}

const NativeFrame *stack_builder_natives(const StackBuilder *builder, size_t *count)
{
    *count = user_count(builder);
    return builder->natives;
}
