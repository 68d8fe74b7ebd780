#include "capture/scripts/names.h"
#include "planted_memory.h"
#include "runtimes/v8/binary.h"
#include "runtimes/v8/function.h"
#include "unit.h"

#define TEXT 0x400000
#define BUILTINS 0x500000
#define STACK_BYTES 2048
#define CODE_BYTES 3000 /* so that its head is some blocks back */
#define FIRST_EXIT 2990
#define INTEGER(value) ((uint64_t)(value) << V8_SMALL_INTEGER_SHIFT)
#define OBJECT(v8, type, ...)                                                                      \
    plant(v8, type, (uint64_t[]){__VA_ARGS__}, sizeof((uint64_t[]){__VA_ARGS__}))
#define BYTES(v8, ...)                                                                             \
    plant_bytes(v8, ARRAY, (uint8_t[]){__VA_ARGS__}, sizeof((uint8_t[]){__VA_ARGS__}))

enum {
    TEXT_TYPE = V8_STRING_IS_ONE_BYTE,
    SHARED = V8_FIRST_NON_STRING,
    SCRIPT,
    SCOPE,
    BYTECODE,
    STREAM,
    ARRAY,
    DEBUG_INFO,
};

/* Near to that of Node.js 24. */
static const V8Layout layout = {
    .function_shared = 8,
    .shared_name = 16,
    .shared_script = 24,
    .scope_first_local = 3,
    .bytecode_data = 32,
    .bytecode_positions = 16,
    .stream_instructions = 32,
    .stream_code = 8,
    .code_flags = 48,
    .code_size = 56,
    .code_data = 8,
    .code_positions = 16,
    .baseline_kind = 10,
    .data_inlined_count = 1,
    .data_literals = 3,
    .data_shared = 7,
    .data_inlinings = 8,
    .shared_type = SHARED,
    .script_type = SCRIPT,
    .debug_info_type = DEBUG_INFO,
    .scope_type = SCOPE,
    .bytecode_type = BYTECODE,
    .stream_type = STREAM,
    .needs_translations = true,
    .position_flag_bits = 1,
};

/* The stack holds leaf(), interpreted; outer(), with inlined() in it; and an entry frame. */
typedef struct {
    PlantedMemory *memory;
    RuntimeFacts facts;
    RuntimeInstance instance;
    uint64_t script;
    uint64_t stream;
    uint64_t stack;
    uint64_t frames[3];
} V8;

static void put_word(V8 *v8, uint64_t address, uint64_t word)
{
    planted_put(v8->memory, address, uint64_t, word);
}

static uint64_t map_of(uint16_t type)
{
    return PLANTED_BASE + 16 * type + V8_TAG;
}

static uint64_t plant(V8 *v8, uint16_t type, const void *fields, size_t size)
{
    uint64_t object = planted_allocate(v8->memory, 8 + size);
    put_word(v8, object, map_of(type));
    planted_write(v8->memory, object + 8, fields, size);
    return object + V8_TAG;
}

static uint64_t plant_bytes(V8 *v8, uint16_t type, const void *bytes, size_t size)
{
    uint64_t array = OBJECT(v8, type, INTEGER(size));
    planted_write(v8->memory, planted_allocate(v8->memory, size), bytes, size);
    return array;
}

static uint64_t plant_text(V8 *v8, const char *text)
{
    return plant_bytes(v8, TEXT_TYPE, text, strlen(text));
}

/* It has one local. */
static uint64_t plant_shared(V8 *v8, const char *name)
{
    return OBJECT(v8, SHARED, 0,
                  OBJECT(v8, SCOPE, 0, 0, INTEGER(1), 0, 0, plant_text(v8, name), 0, 0),
                  v8->script);
}

/* All of it is at one position, below 16. */
static uint64_t plant_bytecode(V8 *v8, uint8_t position)
{
    return OBJECT(v8, BYTECODE, INTEGER(8), BYTES(v8, 0, 4 * (position + 1)), 0);
}

/* Its one call returns to offset 2000, from line 2 of inlined(), which line 3 of outer() calls.
 * Either its table of positions says so or, as Maglev's, a translation that repeats another. */
static void plant_code(V8 *v8, uint64_t outer, bool has_positions)
{
    uint64_t translations = BYTES(v8, 14, 0, 4, 4, 1, 0, 2, 0, 0, 37, 1, 0, 0, 0, 0, /* the basis */
                                  14, 15, 4, 4, 45 + 2, 1, 0, 0, 2, 0);
    uint64_t bytecodes =
        OBJECT(v8, ARRAY, INTEGER(2), plant_bytecode(v8, 4), plant_bytecode(v8, 2));
    uint64_t literals = OBJECT(v8, ARRAY, INTEGER(1), plant_shared(v8, "inlined") | V8_WEAK_TAG);
    uint64_t inlinings = OBJECT(v8, ARRAY, INTEGER(16), 2 * (4 + 1), 0);
    uint64_t data =
        OBJECT(v8, ARRAY, INTEGER(15), translations, INTEGER(1), bytecodes, literals, 0, 0, 0,
               outer, inlinings, INTEGER(FIRST_EXIT), 0, 0, 0, INTEGER(15), INTEGER(FIRST_EXIT));
    uint64_t positions =
        has_positions ? BYTES(v8, 2, 0x8c, 0x80, 0x80, 0x80, 0x10) : OBJECT(v8, ARRAY, 0);

    const uint32_t safe_points[] = {0, 1, 1 | 2 << 4 | 2 << 7, 0, 2000 | 1 << 16, FIRST_EXIT + 1};
    planted_allocate(v8->memory, v8->memory->used_bytes % V8_CODE_ALIGNMENT);
    v8->stream =
        planted_allocate(v8->memory, layout.stream_instructions + CODE_BYTES + sizeof safe_points);
    uint64_t start = v8->stream + layout.stream_instructions;
    planted_write(v8->memory, start + CODE_BYTES, safe_points, sizeof safe_points);
    put_word(v8, start + 1024, map_of(SCRIPT)); /* a constant, which looks like an object's head */
    put_word(v8, v8->stream, map_of(STREAM));
    put_word(v8, v8->stream + 8,
             OBJECT(v8, ARRAY, data, positions, 0, 0, start, 12,
                    CODE_BYTES | INTEGER(sizeof safe_points), 0));
}

static void put_function(V8 *v8, uint64_t frame, uint64_t shared)
{
    put_word(v8, frame + V8_FRAME_MARKER, V8_TAG);
    put_word(v8, frame + V8_FRAME_FUNCTION, OBJECT(v8, ARRAY, shared));
}

static void return_to(V8 *v8, uint64_t offset)
{
    put_word(v8, v8->frames[0] + 8, v8->stream + layout.stream_instructions + offset);
}

static V8 *plant_v8(bool has_positions)
{
    V8 *v8 = g_new0(V8, 1);
    v8->memory = planted_memory_new();
    v8->instance = (RuntimeInstance){.facts = &v8->facts, .process.runtime = RUNTIME_V8};
    *(V8Process *)v8->instance.process.data = (V8Process){TEXT, 2 << 20, BUILTINS, 1 << 20, layout};
    planted_allocate(v8->memory, 16 * (DEBUG_INFO + 1));
    for (int type = 0; type <= DEBUG_INFO; type++)
        planted_put(v8->memory, map_of(type) - V8_TAG + V8_MAP_TYPE, uint16_t, type);
    uint64_t source = OBJECT(v8, TEXT_TYPE | V8_STRING_CONCATENATED, INTEGER(6),
                             plant_text(v8, "a\nb"), plant_text(v8, "\nc\n"));
    v8->script = OBJECT(v8, SCRIPT, source, plant_text(v8, "f.js"), 0, 0, 0, 0, 0, INTEGER(7));
    uint64_t outer = plant_shared(v8, "outer");
    plant_code(v8, outer, has_positions);

    v8->stack = planted_allocate(v8->memory, STACK_BYTES);
    for (size_t i = 0; i < G_N_ELEMENTS(v8->frames); i++) {
        v8->frames[i] = v8->stack + 128 * (i + 1);
        put_word(v8, v8->frames[i], v8->frames[i] + 128);
        put_word(v8, v8->frames[i] + 8, BUILTINS + 100);
    }
    put_function(v8, v8->frames[0], plant_shared(v8, "leaf"));
    put_word(v8, v8->frames[0] + V8_FRAME_BYTECODE, plant_bytecode(v8, 0));
    put_word(v8, v8->frames[0] + V8_FRAME_BYTECODE_OFFSET, INTEGER(layout.bytecode_data));
    return_to(v8, 2000);
    put_function(v8, v8->frames[1], outer);
    put_word(v8, v8->frames[2] + V8_FRAME_MARKER, V8_MARKER_ENTRY);
    return v8;
}

/* Frees it. With `expected`, checks the names. */
static ScriptEnd walk_v8(V8 *v8, const char *expected)
{
    ScriptWalk walk = {.registers.pc = BUILTINS + 200};
    walk.registers.registers[ARCH_STACK_POINTER] = v8->stack;
    walk.registers.registers[ARCH_FRAME_POINTER] = v8->frames[0];
    g_autoptr(GString) names = g_string_new(NULL);
    ScriptEnd end = planted_walk(v8->memory, &v8->instance, &walk, names);
    if (expected)
        g_assert_cmpstr(names->str, ==, expected);
    g_free(v8->memory);
    g_free(v8);
    return end;
}

#define LEAF "leaf:f.js:1 "
#define WHOLE LEAF "inlined:f.js:2 outer:f.js:3 "

TEST(v8, names_inlined_functions_from_positions_or_from_translations)
{
    g_assert_cmpint(walk_v8(plant_v8(true), WHOLE), ==, SCRIPT_WHOLE);
    g_assert_cmpint(walk_v8(plant_v8(false), WHOLE), ==, SCRIPT_WHOLE);
}

TEST(v8, makes_up_no_caller_in_code_that_was_given_up)
{
    V8 *v8 = plant_v8(true);
    return_to(v8, FIRST_EXIT);
    g_assert_cmpint(walk_v8(v8, LEAF SCRIPT_UNKNOWN_FUNCTION "::0 outer:f.js:0 "), ==,
                    SCRIPT_WHOLE);
}

TEST(v8, goes_on_from_an_entry_frame_at_the_last_exit)
{
    V8 *v8 = plant_v8(true);
    uint64_t exit = v8->frames[2] + 512, caller = exit + 128, entry = caller + 128;
    put_word(v8, v8->frames[2], 0);
    put_word(v8, v8->frames[2] + V8_FRAME_LAST_EXIT, exit);
    put_word(v8, exit, caller);
    put_word(v8, exit + 8, BUILTINS + 100);
    put_function(v8, caller, plant_shared(v8, "first"));
    put_word(v8, caller, entry);
    put_word(v8, entry + V8_FRAME_MARKER, V8_MARKER_CONSTRUCT_ENTRY);
    g_assert_cmpint(walk_v8(v8, WHOLE "first:f.js:0 "), ==, SCRIPT_WHOLE);
}

TEST(v8, ends_a_cyclic_or_corrupt_chain_as_broken)
{
    V8 *v8 = plant_v8(true);
    put_word(v8, v8->frames[1], v8->frames[0]);
    g_assert_cmpint(walk_v8(v8, WHOLE), ==, SCRIPT_BROKEN);

    v8 = plant_v8(true);
    put_word(v8, v8->frames[0], PLANTED_BASE + 2 * PLANTED_BYTES);
    g_assert_cmpint(walk_v8(v8, LEAF), ==, SCRIPT_BROKEN);

    v8 = plant_v8(true); /* the collector is moving the caller's code */
    put_word(v8, v8->stream, 0x7f0000000000);
    g_assert_cmpint(walk_v8(v8, LEAF), ==, SCRIPT_BROKEN);
}

TEST(v8, keeps_one_object_apart_as_a_function_and_as_bytecode)
{
    g_autofree V8 *v8 = plant_v8(true);
    g_autofree PlantedMemory *memory = v8->memory;
    ScriptWalk walk = {.process = v8->instance.process, .memory = &memory->memory};
    ScriptFrame frame = v8_function_key(&walk, plant_shared(v8, "both"));
    ScriptNaming *naming = script_naming_new();
    g_autoptr(GArray) frames = g_array_new(FALSE, FALSE, sizeof(Frame));
    script_naming_append(naming, &v8->instance, walk.memory, &frame, frames);
    frame.kind = V8_INTERPRETED;
    script_naming_append(naming, &v8->instance, walk.memory, &frame, frames);
    g_assert_cmpuint(frames->len, ==, 2);
    g_assert_cmpstr(script_frame_name(&g_array_index(frames, Frame, 1)).function, ==, "both");
    script_naming_free(naming);
}

TEST(v8, survives_any_damage_to_its_memory)
{
    guint whole_count = 0, round_count = 600;
    for (guint i = 0; i < round_count; i++) {
        V8 *v8 = plant_v8(i % 2);
        uint64_t first = map_of(DEBUG_INFO + 1) - V8_TAG;
        gint32 word_count = (gint32)(PLANTED_BASE + v8->memory->used_bytes - first) / 8;
        for (int j = 0; j < 40; j++) {
            uint64_t pointer = first + 8 * (uint64_t)g_test_rand_int_range(0, word_count);
            const uint64_t words[] = {pointer, pointer + V8_TAG,
                                      INTEGER(g_test_rand_int_range(-2, 64)),
                                      INTEGER(g_test_rand_int()) | (uint32_t)g_test_rand_int()};
            put_word(v8, first + 8 * (uint64_t)g_test_rand_int_range(0, word_count),
                     words[g_test_rand_int_range(0, G_N_ELEMENTS(words))]);
        }
        whole_count += walk_v8(v8, NULL) == SCRIPT_WHOLE;
    }
    g_assert_cmpuint(whole_count, >, 0);
    g_assert_cmpuint(whole_count, <, round_count);
}
