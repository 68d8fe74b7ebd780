#include "planted_memory.h"
#include "runtimes/php/layouts.h"
#include "unit.h"

#define STACK_POINTER 0x7ff000000000
#define ROOM_BYTES 1024

typedef struct {
    PlantedMemory *memory;
    const PhpLayout *layout;
    RuntimeInstance instance;
    uint64_t globals;
    uint64_t frames[3]; /* the outermost first */
} Php;

static uint64_t plant_text(Php *php, const char *text)
{
    uint64_t string = planted_allocate(php->memory, php->layout->string_data + strlen(text));
    planted_put(php->memory, string + php->layout->string_length, uint64_t, strlen(text));
    planted_write(php->memory, string + php->layout->string_data, text, strlen(text));
    return string;
}

static uint64_t plant_call(Php *php, uint64_t caller, const char *class_name, const char *name,
                           uint32_t line)
{
    const PhpLayout *layout = php->layout;
    PlantedMemory *memory = php->memory;
    uint64_t function = planted_allocate(memory, ROOM_BYTES), class = function + 512;
    uint64_t code = function + 256, frame = function + 768;
    planted_put(memory, function + layout->function_type, uint8_t, layout->user_type);
    planted_put(memory, function + layout->function_name, uint64_t,
                name ? plant_text(php, name) : 0);
    planted_put(memory, function + layout->function_class, uint64_t, *class_name ? class : 0);
    planted_put(memory, class + layout->class_name, uint64_t, plant_text(php, class_name));
    planted_put(memory, function + layout->function_file, uint64_t, plant_text(php, "a.php"));
    planted_put(memory, function + layout->function_first_line, uint32_t, line - 1);
    planted_put(memory, function + layout->function_code, uint64_t, code);
    planted_put(memory, function + layout->function_code_count, uint32_t, 1);
    planted_put(memory, code + layout->instruction_line, uint32_t, line);
    planted_put(memory, frame + layout->frame_function, uint64_t, function);
    planted_put(memory, frame + layout->frame_instruction, uint64_t, code);
    planted_put(memory, frame + layout->frame_previous, uint64_t, caller);
    planted_put(memory, php->globals + layout->globals_frame, uint64_t, frame);
    return frame;
}

static Php plant_php(const PhpLayout *layout)
{
    Php php = {planted_memory_new(), layout, .instance.process.runtime = RUNTIME_PHP};
    php.globals = planted_allocate(php.memory, ROOM_BYTES);
    *(PhpProcess *)php.instance.process.data = (PhpProcess){php.globals, *layout};
    planted_put(php.memory, php.globals + layout->globals_handler, uint64_t, STACK_POINTER + 64);
    php.frames[0] = plant_call(&php, 0, "", NULL, 9);
    php.frames[1] = plant_call(&php, php.frames[0], "Shop", "sell", 20);
    php.frames[2] = plant_call(&php, php.frames[1], "Shop", "{closure:Shop::sell():30}", 31);
    return php;
}

static ScriptWalk thread_at(uint64_t stack_pointer)
{
    return (ScriptWalk){.registers.registers[ARCH_STACK_POINTER] = stack_pointer,
                        .stack_top = stack_pointer + 4096};
}

TEST(php, names_methods_and_closures_of_its_own_thread_alone)
{
    for (size_t i = 0; i < G_N_ELEMENTS(php_layouts); i++) {
        Php php = plant_php(&php_layouts[i]);
        ScriptWalk own = thread_at(STACK_POINTER), other = thread_at(STACK_POINTER - 65536);
        planted_assert_walk(php.memory, &php.instance, &own, SCRIPT_WHOLE,
                            "Shop::{closure:30}:a.php:31 Shop::sell:a.php:20 {main}:a.php:9 ");
        planted_assert_walk(php.memory, &php.instance, &other, SCRIPT_WHOLE, "");
        g_free(php.memory);
    }
}

TEST(php, ends_a_cyclic_or_corrupt_chain_as_broken)
{
    Php php = plant_php(php_layouts);
    ScriptWalk walk = thread_at(STACK_POINTER);
    const uint64_t links[] = {php.frames[1], php.frames[2], 0xdead0000};
    for (size_t i = 0; i < G_N_ELEMENTS(links); i++) {
        planted_put(php.memory, php.frames[1] + php.layout->frame_previous, uint64_t, links[i]);
        planted_assert_walk(php.memory, &php.instance, &walk, SCRIPT_BROKEN,
                            "Shop::{closure:30}:a.php:31 Shop::sell:a.php:20 ");
    }
    planted_put(php.memory, php.globals + php.layout->globals_frame, uint64_t, 0xdead0000);
    planted_assert_walk(php.memory, &php.instance, &walk, SCRIPT_UNREADABLE, "");
    g_free(php.memory);
}

TEST(php, survives_any_memory)
{
    Php php = plant_php(php_layouts);
    ScriptWalk walk = thread_at(STACK_POINTER);
    planted_walk_damaged(php.memory, &php.instance, &walk);
    g_free(php.memory);
}
