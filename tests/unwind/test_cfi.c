#include <dwarf.h>
#include <sys/mman.h>
#include <unistd.h>

#include "../unit.h"
#include "unwind/builder.h"
#include "unwind/cfi.h"

static void assert_cells_name_rules(const Canvas *canvas)
{
    uint16_t highest = 0;
    for (size_t i = 0; i < UNWIND_CHUNK_BYTES; i++)
        highest = MAX(highest, canvas->cells[i]);
    g_assert_cmpuint(highest, <, rule_set_count(canvas->rules));
}

static Canvas *paint_program(const uint8_t *program, size_t size)
{
    static const uint8_t initial[] = {DW_CFA_def_cfa, ARCH_STACK_POINTER, 8, DW_CFA_offset + 30, 1};
    FrameEntry entry = {.start = 100,
                        .end = 200,
                        .code_alignment = 1,
                        .data_alignment = -8,
                        .return_register = 30,
                        .initial_instructions = cursor_over(initial, sizeof initial),
                        .instructions = cursor_over(program, size)};
    Canvas *canvas = canvas_new();
    canvas->end = UNWIND_CHUNK_BYTES;
    cfi_paint(canvas, &entry);
    return canvas;
}

TEST(cfi, follows_a_cfa_that_is_kept_in_a_realigned_frame)
{
    const uint8_t program[] = {DW_CFA_def_cfa_expression, 5, DW_OP_breg6, 0x78, DW_OP_deref,
                               DW_OP_plus_uconst,         8};
    g_autoptr(Canvas) canvas = paint_program(program, sizeof program);
    const UnwindRule *rule = &rule_set_rules(canvas->rules)[canvas->cells[150]];
    g_assert_cmpint(rule->kind, ==, RULE_CFA_INDIRECT);
    g_assert_cmpint(rule->cfa_register, ==, 6);
    g_assert_cmpint(rule->cfa_offset, ==, -8);
    g_assert_cmpint(rule->cfa_addend, ==, 8);
}

TEST(cfi, a_random_program_paints_its_function_and_nothing_else)
{
    for (int i = 0; i < 3000; i++) {
        size_t size = g_test_rand_int_range(1, 40);
        g_autofree uint8_t *program = g_malloc(size);
        for (size_t j = 0; j < size; j++)
            program[j] = g_test_rand_int_range(0, g_test_rand_bit() ? 0x17 : 0x100);
        g_autoptr(Canvas) canvas = paint_program(program, size);
        for (size_t j = 0; j < 300; j++)
            g_assert_cmpint(canvas->cells[j] != 0, ==, j >= 100 && j < 200);
    }
}

static void damage_section(Image *image, const char *name, char *bytes)
{
    ImageRange section;
    g_assert_true(image_section(image, name, &section));
    char *start = bytes + ((const char *)section.bytes.data - elf_rawfile(image_elf(image), NULL));
    /* The first bytes are headers, on which all the rest depends. */
    size_t reach = g_test_rand_bit() ? section.bytes.size : MIN(section.bytes.size, 64);
    for (int count = g_test_rand_int_range(0, 1 + reach / 16); count > 0; count--)
        start[g_test_rand_int_range(0, reach)] = g_test_rand_int();
}

static int file_of(const char *bytes, size_t size)
{
    int fd = memfd_create("elf", MFD_CLOEXEC);
    g_assert_cmpint(write(fd, bytes, size), ==, size);
    return fd;
}

TEST(cfi, a_damaged_file_still_gives_well_formed_tables)
{
    g_autofree char *original = NULL;
    size_t size;
    g_assert_true(g_file_get_contents("/proc/self/exe", &original, &size, NULL));
    g_autoptr(Image) image = image_open(file_of(original, size), NULL);
    uint64_t code_offset = image_code_segments(image, &(size_t){0})->p_offset;

    g_autofree char *bytes = g_malloc(size);
    for (int i = 0; i < 40; i++) {
        memcpy(bytes, original, size);
        damage_section(image, ".eh_frame", bytes);
        damage_section(image, ".eh_frame_hdr", bytes);
        damage_section(image, ".text", bytes);
        g_autoptr(TableBuilder) builder = table_builder_new(file_of(bytes, size));
        g_autoptr(Canvas) canvas = canvas_new();
        table_builder_paint(builder, (code_offset >> UNWIND_CHUNK_BITS) + i % 2, canvas);
        assert_cells_name_rules(canvas);
    }
}
