#include "planted_memory.h"
#include "runtimes/jvm/instructions.h"
#include "runtimes/jvm/scopes.h"
#include "unit.h"

#define PLACE_BYTES 8

/* As HotSpot's utilities/unsigned5.hpp specifies it. */
static void append_number(GByteArray *bytes, uint32_t number, uint32_t excess)
{
    uint32_t low_count = 192 - excess;
    for (int i = 0; i < 4 && number >= low_count; i++) {
        g_byte_array_append(bytes, &(uint8_t){192 + (number - low_count) % 64}, 1);
        number = (number - low_count) / 64;
    }
    g_byte_array_append(bytes, &(uint8_t){number + excess}, 1);
}

TEST(jvm, reads_compressed_numbers_in_both_encodings)
{
    for (int round = 0; round < 2000; round++) {
        Hotspot hotspot = {.version = round % 2 ? 21 : 17};
        uint32_t number = (uint32_t)g_test_rand_int() >> g_test_rand_int_range(0, 32);
        g_autoptr(GByteArray) bytes = g_byte_array_new();
        append_number(bytes, number, round % 2);
        Cursor stream = cursor_over(bytes->data, bytes->len);
        g_assert_cmpuint(hotspot_next_number(&hotspot, &stream), ==, number);
        g_assert_cmpuint(stream.position, ==, bytes->len);
    }
}

TEST(jvm, refuses_tables_of_garbage)
{
    g_autofree PlantedMemory *memory = planted_memory_new();
    uint64_t start = planted_allocate(memory, 4096), addresses[HOTSPOT_SYMBOL_COUNT];
    for (int round = 0; round < 50; round++) {
        for (uint64_t word = start; word < start + 4096; word += 8) {
            uint64_t small = 8 * (uint64_t)g_test_rand_int_range(0, 16);
            planted_put(memory, word, uint64_t, g_test_rand_bit() ? small : start + 16 * small);
        }
        for (size_t i = 0; i < HOTSPOT_SYMBOL_COUNT; i++)
            addresses[i] = start + 8 * i;
        Hotspot hotspot;
        g_autoptr(GError) error = NULL;
        g_assert_false(hotspot_open(&hotspot, &memory->memory, addresses, &error));
        g_assert_nonnull(strstr(error->message, "does not know"));
    }
}

static Extent plant(PlantedMemory *memory, const void *bytes, size_t size)
{
    uint64_t start = planted_allocate(memory, size);
    planted_write(memory, start, bytes, size);
    return (Extent){start, start + size};
}

/* The call that returns to offset 16 is in method 0xb0, which is inlined into 0xa0. */
static bool find_planted_scopes(uint8_t outer_caller, ScopeChain *chain)
{
    g_autofree PlantedMemory *memory = planted_memory_new();
    Hotspot hotspot = {.memory = &memory->memory, .version = 17};
    hotspot.fields[SIZE_OF_PLACE].place = PLACE_BYTES;
    hotspot.fields[FIELD_PLACE_SCOPE].place = 4;
    hotspot.fields[FIELD_PLACE_SCOPE].size_bytes = hotspot.fields[FIELD_PLACE_PC].size_bytes = 4;
    Blob blob = {.code = 0x1000, .end = 0x1100, .kind = BLOB_COMPILED, .method = 0xa0};
    blob.places = plant(memory, (uint32_t[]){UINT32_MAX, 0, 16, 4}, 2 * (size_t)PLACE_BYTES);
    blob.scopes = plant(memory, (uint8_t[]){0xff, outer_caller, 1, 8, 1, 2, 4}, 7);
    blob.metadata = plant(memory, (uint64_t[]){0xa0, 0xb0}, 2 * sizeof(uint64_t));
    return scopes_find(&hotspot, &blob, blob.code + 16, true, chain);
}

TEST(jvm, finds_inlined_methods_at_a_call)
{
    ScopeChain chain;
    g_assert_true(find_planted_scopes(0, &chain));
    g_assert_cmpuint(chain.count, ==, 2);
    g_assert_true(chain.scopes[0].method == 0xa0 && chain.scopes[0].bytecode_index == 7);
    g_assert_true(chain.scopes[1].method == 0xb0 && chain.scopes[1].bytecode_index == 3);
}

TEST(jvm, keeps_only_the_compiled_method_of_cyclic_scopes)
{
    ScopeChain chain;
    g_assert_false(find_planted_scopes(4, &chain));
    g_assert_cmpuint(chain.count, ==, 1);
    g_assert_cmphex(chain.scopes[0].method, ==, 0xa0);
}

#ifdef ARCH_X86_64
/* push rbp; sub rsp, 32; mov ebp, 1; add rsp, 32; pop rbp; cmp rsp, [r15]; ja +1; ret */
TEST(jvm, runs_ahead_to_the_same_return_from_every_instruction)
{
    static const uint8_t code[] = {0x55, 0x48, 0x83, 0xec, 32,   0xbd, 1,    0,    0, 0,   0x48,
                                   0x83, 0xc4, 32,   0x5d, 0x49, 0x3b, 0x27, 0x77, 1, 0xc3};
    static const struct {
        uint8_t offset, depth_bytes, frame_pointer;
    } moments[] = {{0, 0, 77}, {1, 8, 77}, {5, 40, 77}, {10, 40, 1}, {14, 8, 1}, {15, 0, 77}};
    g_autofree PlantedMemory *memory = planted_memory_new();
    Extent extent = plant(memory, code, sizeof code);
    Hotspot hotspot = {.memory = &memory->memory};
    Blob blob = {.code = extent.start, .end = extent.end, .kind = BLOB_COMPILED};
    for (size_t i = 0; i < G_N_ELEMENTS(moments); i++) {
        const uint64_t words[] = {0, 0, 0, 0, moments[i].depth_bytes ? 77 : 0, 0xca11e5};
        StackCopy copy = {0x7000 - 40, (const uint8_t *)words, sizeof words, 0, NULL};
        UnwindState state = {.pc = extent.start + moments[i].offset, .known = UINT16_MAX};
        state.registers[ARCH_STACK_POINTER] = 0x7000 - moments[i].depth_bytes;
        state.registers[ARCH_FRAME_POINTER] = moments[i].frame_pointer;
        Ahead ahead;
        ahead_run(&ahead, &(CodeWindow){.hotspot = &hotspot, .blob = &blob}, &state, &copy);
        g_assert_cmpint(ahead.end, ==, AHEAD_RETURNS);
        g_assert_cmphex(ahead.state.registers[ARCH_STACK_POINTER], ==, 0x7000);
        g_assert_cmpuint(ahead.state.registers[ARCH_FRAME_POINTER], ==, 77);
    }
}
#endif
