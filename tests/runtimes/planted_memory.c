#include "planted_memory.h"

#include "capture/scripts/names.h"

static bool read_planted(ScriptMemory *memory, uint64_t address, void *bytes, size_t size)
{
    uint64_t position = address - PLANTED_BASE;
    if (position > PLANTED_BYTES || size > PLANTED_BYTES - position)
        return false;
    memcpy(bytes, ((PlantedMemory *)memory)->bytes + position, size);
    return true;
}

PlantedMemory *planted_memory_new(void)
{
    PlantedMemory *memory = g_new0(PlantedMemory, 1);
    memory->memory.read = read_planted;
    return memory;
}

uint64_t planted_allocate(PlantedMemory *memory, size_t size)
{
    uint64_t address = PLANTED_BASE + memory->used_bytes;
    memory->used_bytes += (size + 15) / 16 * 16;
    g_assert_cmpuint(memory->used_bytes, <=, PLANTED_BYTES);
    return address;
}

void planted_write(PlantedMemory *memory, uint64_t address, const void *bytes, size_t size)
{
    g_assert_cmpuint(address - PLANTED_BASE + size, <=, memory->used_bytes);
    memcpy(memory->bytes + (address - PLANTED_BASE), bytes, size);
}

ScriptEnd planted_walk(PlantedMemory *memory, const RuntimeInstance *instance,
                       const ScriptWalk *given, GString *names)
{
    ScriptWalk walk = *given;
    walk.memory = &memory->memory;
    g_autoptr(GArray) found = g_array_new(FALSE, FALSE, sizeof(ScriptFrame));
    ScriptEnd end = runtime_walk(&instance->process, &walk, found);

    ScriptNaming *naming = script_naming_new();
    g_autoptr(GArray) frames = g_array_new(FALSE, FALSE, sizeof(Frame));
    for (guint i = 0; i < found->len; i++) {
        const ScriptFrame *frame = &g_array_index(found, ScriptFrame, i);
        if (frame->object)
            script_naming_append(naming, instance, &memory->memory, frame, frames);
    }
    for (guint i = 0; i < frames->len; i++) {
        FrameName name = script_frame_name(&g_array_index(frames, Frame, i));
        g_string_append_printf(names, "%s:%s:%u ", name.function, name.file ?: "", name.line);
    }
    script_naming_free(naming);
    return end;
}
