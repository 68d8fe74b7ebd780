#include "planted_memory.h"

#include "capture/scripts/names.h"

#define DAMAGED_COPIES 300

static bool read_planted(ScriptMemory *memory, uint64_t address, void *bytes, size_t size)
{
    uint64_t position = address - PLANTED_BASE;
    if (position > PLANTED_BYTES || size > PLANTED_BYTES - position)
        return false;
    if (size)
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

void planted_assert_walk(PlantedMemory *memory, const RuntimeInstance *instance,
                         const ScriptWalk *given, ScriptEnd end, const char *names)
{
    g_autoptr(GString) found = g_string_new(NULL);
    g_assert_cmpint(planted_walk(memory, instance, given, found), ==, end);
    if (names)
        g_assert_cmpstr(found->str, ==, names);
}

void planted_walk_damaged(const PlantedMemory *memory, const RuntimeInstance *instance,
                          const ScriptWalk *given)
{
    g_autofree PlantedMemory *copy = planted_memory_new();
    g_autoptr(GString) names = g_string_new(NULL);
    gint32 word_count = (gint32)(memory->used_bytes / 8);
    int whole_count = 0;
    copy->used_bytes = memory->used_bytes;
    for (int round = 0; round < DAMAGED_COPIES; round++) {
        memcpy(copy->bytes, memory->bytes, memory->used_bytes);
        for (int i = 0; i < round % (word_count / 8); i++) {
            uint64_t pointer = PLANTED_BASE + 8 * (uint64_t)g_test_rand_int_range(0, word_count);
            planted_put(copy, PLANTED_BASE + 8 * (uint64_t)g_test_rand_int_range(0, word_count),
                        uint64_t, g_test_rand_bit() ? pointer : (uint64_t)g_test_rand_int());
        }
        whole_count += planted_walk(copy, instance, given, names) == SCRIPT_WHOLE;
    }
    g_assert_cmpint(whole_count, >, 0);
    g_assert_cmpint(whole_count, <, DAMAGED_COPIES);
}
