#include "planted_memory.h"
#include "runtimes/luajit/binary.h"
#include "runtimes/luajit/walker.h"
#include "unit.h"

#define MACHINE 0x555500001000
#define STACK_BYTES 1024
#define CALL_SLOT 3
#define FRAME_DISTANCE (LUAJIT_FRAME_BYTES + 8 * CALL_SLOT)
#define TRACE_BASE_OFFSET 376

/* C has called a chunk, which has called a function on line 10, and that one on line 20. */
typedef struct {
    PlantedMemory *memory;
    RuntimeInstance instance;
    ScriptWalk walk;
    uint64_t global;
    uint64_t bases[3];
    uint64_t pcs[3];
} Luajit;

/* Its second instruction, on the line after its first, is a call. */
static uint64_t plant_function(PlantedMemory *memory, uint32_t first_line, uint64_t *pc)
{
    const LuajitLayout *layout = luajit_layout();
    uint64_t function = planted_allocate(memory, 320), proto = function + 64;
    uint64_t code = proto + layout->proto_size, lines = code + 8, source = function + 256;
    planted_put(memory, function + layout->object_tag, uint8_t, layout->function_tag);
    planted_put(memory, function + layout->function_code, uint64_t, code);
    planted_put(memory, code + 4, uint32_t, CALL_SLOT << 8 | layout->first_call_opcode);
    planted_put(memory, proto + layout->proto_code_count, uint32_t, 2);
    planted_put(memory, proto + layout->proto_first_line, uint32_t, first_line);
    planted_put(memory, proto + layout->proto_lines, uint64_t, lines);
    planted_put(memory, lines, uint8_t, 1);
    planted_put(memory, proto + layout->proto_source, uint64_t, source);
    planted_put(memory, source + layout->string_length, uint32_t, 2);
    planted_write(memory, source + layout->string_data, "=a", 2);
    *pc = code + 8;
    return function;
}

static Luajit plant_luajit(void)
{
    const LuajitLayout *layout = luajit_layout();
    Luajit luajit = {planted_memory_new(), .instance.process.runtime = RUNTIME_LUAJIT};
    PlantedMemory *memory = luajit.memory;
    *(LuajitProcess *)luajit.instance.process.data =
        (LuajitProcess){MACHINE, 4096, MACHINE + 8, TRACE_BASE_OFFSET, 0, *layout};
    uint64_t entry = planted_allocate(memory, STACK_BYTES), thread = planted_allocate(memory, 128);
    uint64_t values = planted_allocate(memory, 256), link = LUAJIT_FRAME_BYTES | LUAJIT_LINK_FROM_C;
    luajit.global = planted_allocate(memory, 512);
    for (uint32_t i = 0; i < G_N_ELEMENTS(luajit.bases); link = luajit.pcs[i++]) {
        uint64_t base = luajit.bases[i] = values + 32 + (uint64_t)i * FRAME_DISTANCE;
        planted_put(memory, base - 16, uint64_t, plant_function(memory, 10 * i, &luajit.pcs[i]));
        planted_put(memory, base - 8, uint64_t, link);
    }
    planted_put(memory, entry + layout->entry_thread, uint64_t, thread);
    planted_put(memory, thread + layout->object_tag, uint8_t, layout->thread_tag);
    planted_put(memory, thread + layout->thread_global, uint64_t, luajit.global);
    planted_put(memory, thread + layout->thread_entry, uint64_t, entry);
    planted_put(memory, thread + layout->thread_base, uint64_t, luajit.bases[0]); /* out of date */
    planted_put(memory, thread + layout->thread_stack, uint64_t, values);
    planted_put(memory, thread + layout->thread_stack_end, uint64_t, values + 256);

    uint64_t *registers = luajit.walk.registers.registers;
    luajit.walk.registers.pc = MACHINE;
    luajit.walk.stack_top = entry + STACK_BYTES;
    registers[ARCH_STACK_POINTER] = entry;
    registers[LUAJIT_BASE_REGISTER] = luajit.bases[2];
    registers[LUAJIT_PC_REGISTER] = luajit.pcs[2];
    return luajit;
}

static void assert_walk(Luajit *luajit, ScriptEnd end, const char *names)
{
    planted_assert_walk(luajit->memory, &luajit->instance, &luajit->walk, end, names);
}

TEST(luajit, starts_from_the_registers_a_caller_or_a_trace)
{
    Luajit luajit = plant_luajit();
    assert_walk(&luajit, SCRIPT_WHOLE, "<function:20>:a:21 <function:10>:a:11 <main>:a:1 ");

    /* The innermost has begun to return, and put a result where its function was. */
    planted_put(luajit.memory, luajit.bases[2] - 16, double, 1.5);
    luajit.walk.registers.registers[LUAJIT_PC_REGISTER] = luajit.pcs[1];
    assert_walk(&luajit, SCRIPT_WHOLE, "<function:10>:a:11 <main>:a:1 ");

    planted_put(luajit.memory, luajit.global + TRACE_BASE_OFFSET, uint64_t, luajit.bases[0]);
    assert_walk(&luajit, SCRIPT_WHOLE, "<main>:a:0 ");
    g_free(luajit.memory);
}

TEST(luajit, ends_a_cyclic_or_corrupt_chain_as_broken)
{
    Luajit luajit = plant_luajit();
    const uint64_t links[] = {LUAJIT_LINK_CONTINUATION, luajit.pcs[2], 0xdead0000, 4096 | 6};
    for (size_t i = 0; i < G_N_ELEMENTS(links); i++) {
        planted_put(luajit.memory, luajit.bases[1] - 8, uint64_t, links[i]);
        assert_walk(&luajit, SCRIPT_BROKEN, "<function:20>:a:21 <function:10>:a:11 ");
    }
    g_free(luajit.memory);
}

TEST(luajit, survives_any_memory)
{
    Luajit luajit = plant_luajit();
    planted_walk_damaged(luajit.memory, &luajit.instance, &luajit.walk);
    g_free(luajit.memory);
}
