#include "planted_memory.h"
#include "runtimes/python/layouts.h"
#include "runtimes/python/lines.h"
#include "unit.h"

#define THREAD_POINTER 0x7f0000001000
#define ROOM_BYTES 256

/* An interpreter with three threads, of which the last is ours. */
typedef struct {
    PlantedMemory *memory;
    const PythonLayout *layout;
    RuntimeInstance instance;
    uint64_t code_type;
    uint64_t thread;
    uint64_t cframe;
    uint64_t frame; /* the innermost */
} Python;

static void put_word(Python *python, uint64_t address, uint64_t word)
{
    planted_put(python->memory, address, uint64_t, word);
}

static Python plant_python(const PythonLayout *layout)
{
    Python python = {.memory = planted_memory_new(), .layout = layout};
    uint64_t runtime = planted_allocate(python.memory, 2048);
    uint64_t interpreter = planted_allocate(python.memory, 8192);
    *(PythonProcess *)python.instance.process.data = (PythonProcess){runtime, *layout};
    python.instance.process.runtime = RUNTIME_PYTHON;
    put_word(&python, runtime + layout->runtime_interpreters, interpreter);
    uint64_t link = interpreter + layout->interpreter_threads;
    for (int64_t i = 2; i >= 0; i--, link = python.thread + layout->thread_next) {
        python.thread = planted_allocate(python.memory, ROOM_BYTES);
        put_word(&python, link, python.thread);
        put_word(&python, python.thread + layout->thread_interpreter, interpreter);
        put_word(&python, python.thread + layout->thread_id, THREAD_POINTER - 1984 - i * 65536);
    }
    python.cframe = planted_allocate(python.memory, ROOM_BYTES);
    python.code_type = planted_allocate(python.memory, ROOM_BYTES);
    put_word(&python, python.code_type + layout->type_basic_size, layout->code_size);
    return python;
}

static uint64_t plant_ascii(Python *python, const char *text)
{
    const PythonLayout *layout = python->layout;
    uint64_t string = planted_allocate(python->memory, layout->string_ascii_data + strlen(text));
    put_word(python, string + layout->string_length, strlen(text));
    planted_put(python->memory, string + layout->string_state, uint32_t,
                1u << layout->string_kind_bit | 1u << layout->string_compact_bit |
                    1u << layout->string_ascii_bit);
    planted_write(python->memory, string + layout->string_ascii_data, text, strlen(text));
    return string;
}

/* It has no table of lines. */
static uint64_t call(Python *python, const char *name)
{
    const PythonLayout *layout = python->layout;
    uint64_t code = planted_allocate(python->memory, ROOM_BYTES), text = plant_ascii(python, name);
    put_word(python, code + layout->object_type, python->code_type);
    put_word(python, code + layout->code_name, text);
    put_word(python, code + layout->code_qualified_name, text);
    put_word(python, code + layout->code_file, plant_ascii(python, "f.py"));

    uint64_t frame = planted_allocate(python->memory, ROOM_BYTES);
    put_word(python, frame + layout->frame_code, code);
    put_word(python, frame + layout->frame_previous, python->frame);
    put_word(python, python->cframe + layout->cframe_frame, frame);
    put_word(python, python->thread + layout->thread_frame,
             layout->cframe_previous ? python->cframe : frame);
    return python->frame = frame;
}

static ScriptEnd walk_python(Python *python, uint64_t hint, GString *names)
{
    ScriptWalk given = {.thread_pointer = THREAD_POINTER, .hint = hint};
    return planted_walk(python->memory, &python->instance, &given, g_string_truncate(names, 0));
}

TEST(python, finds_the_frames_of_its_own_thread_whatever_the_hint)
{
    g_autoptr(GString) names = g_string_new(NULL);
    for (size_t i = 0; i < G_N_ELEMENTS(python_layouts); i++) {
        Python python = plant_python(&python_layouts[i]);
        g_assert_cmpint(walk_python(&python, 0, names), ==, SCRIPT_WHOLE);
        g_assert_cmpstr(names->str, ==, "");
        call(&python, "outer");
        call(&python, "inner");
        uint64_t hints[] = {0, 8, python.thread, python.thread - ROOM_BYTES, python.frame};
        for (size_t j = 0; j < G_N_ELEMENTS(hints); j++) {
            g_assert_cmpint(walk_python(&python, hints[j], names), ==, SCRIPT_WHOLE);
            g_assert_cmpstr(names->str, ==, "inner:f.py:0 outer:f.py:0 ");
        }
        g_free(python.memory);
    }
}

TEST(python, ends_a_cyclic_or_corrupt_chain_as_broken)
{
    g_autoptr(GString) names = g_string_new(NULL);
    for (size_t i = 0; i < G_N_ELEMENTS(python_layouts); i++) {
        Python python = plant_python(&python_layouts[i]);
        uint64_t link = call(&python, "outer") + python.layout->frame_previous;
        call(&python, "inner");
        uint64_t callers[] = {python.frame, link - python.layout->frame_previous, 4096,
                              planted_allocate(python.memory, ROOM_BYTES)};
        for (size_t j = 0; j < G_N_ELEMENTS(callers); j++) {
            put_word(&python, link, callers[j]);
            g_assert_cmpint(walk_python(&python, 0, names), ==, SCRIPT_BROKEN);
            g_assert_cmpstr(names->str, ==, "inner:f.py:0 outer:f.py:0 ");
        }
        g_free(python.memory);
    }
}

TEST(python, survives_any_damage_to_its_memory)
{
    g_autoptr(GString) names = g_string_new(NULL);
    guint whole_count = 0, round_count = 40 * G_N_ELEMENTS(python_layouts);
    for (guint i = 0; i < round_count; i++) {
        Python python = plant_python(&python_layouts[i / 40]);
        for (int depth = 0; depth < 8; depth++)
            call(&python, "f");
        gint32 word_count = (gint32)(PLANTED_BASE + python.memory->used_bytes - python.thread) / 8;
        for (int j = 0; j < 40; j++) {
            uint64_t pointer = python.thread + 8 * (uint64_t)g_test_rand_int_range(0, word_count);
            put_word(&python, python.thread + 8 * (uint64_t)g_test_rand_int_range(0, word_count),
                     g_test_rand_bit() ? pointer : (uint64_t)g_test_rand_int());
        }
        whole_count += walk_python(&python, 0, names) == SCRIPT_WHOLE;
        g_free(python.memory);
    }
    g_assert_cmpuint(whole_count, >, 0);
    g_assert_cmpuint(whole_count, <, round_count);
}

TEST(python, reads_no_line_from_beyond_a_table)
{
    /* Of 3.11: two units on the first line, one with no line, then one 70 lines back. */
    const uint8_t table[] = {0x81, 0x00, 0xf8, 0xe8, 0x4d, 0x02};
    const uint32_t lines[] = {100, 100, 0, 30, 0};
    for (uint32_t i = 0; i < G_N_ELEMENTS(lines); i++)
        g_assert_cmpuint(python_line(11, cursor_over(table, sizeof table), 100, 2 * i), ==,
                         lines[i]);
}

TEST(python, an_extension_keeps_its_functions_whatever_their_names)
{
    g_assert_true(runtime_owns_code(RUNTIME_PYTHON, "/opt/host", "PyObject_Call"));
    g_assert_false(runtime_owns_code(RUNTIME_PYTHON,
                                     "/lib/numpy/_multiarray_umath.cpython-311-x86_64-linux-gnu.so",
                                     "PyArray_Sum"));
}
