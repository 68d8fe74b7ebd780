/* The input is an ELF file, for whichever machine. Anything else is both bare code and a bare CFI
 * program: ASan sees where those end, as it cannot in a mapped file. */
#include <unistd.h>

#include "base/descriptor.h"
#include "elf/go_table.h"
#include "fuzz/fuzz.h"
#include "model/frame.h"
#include "unwind/builder.h"
#include "unwind/cfi.h"
#include "unwind/flow.h"
#include "unwind/machine.h"

#define CODE_ADDRESS 0x10000
#define GO_FUNCTIONS 16

static int file_for_this_machine(const void *data, size_t size)
{
    int fd = fuzz_file(data, size);
    uint16_t machine = ARCH_ELF_MACHINE;
    ssize_t written = pwrite(fd, &machine, sizeof machine, offsetof(Elf64_Ehdr, e_machine));
    g_assert_cmpint(written, ==, sizeof machine);
    return fd;
}

static void name_go_functions(Image *image)
{
    g_autoptr(GoTable) table = go_table_new(image);
    g_autoptr(GArray) names = g_array_new(FALSE, FALSE, sizeof(FrameName));
    GoFunction function = {0};
    for (int i = 0; table && i < GO_FUNCTIONS && go_table_find(table, function.end, &function); i++)
        go_table_sources(table, &function, function.start + (function.end - function.start) / 2,
                         names);
}

static void paint_file(Canvas *canvas, Cursor file)
{
    g_auto(Descriptor) fd = file_for_this_machine(file.data, file.size);
    g_autoptr(Image) image = image_open(dup(fd), NULL);
    g_autoptr(TableBuilder) builder = table_builder_new(dup(fd));
    if (!builder)
        return;
    name_go_functions(image);
    for (uint32_t chunk = 0; chunk <= file.size >> UNWIND_CHUNK_BITS; chunk++)
        table_builder_paint(builder, chunk, canvas);
}

static void paint_bare(Canvas *canvas, Cursor bytes)
{
    static FrameIndex *no_frames;
    static Image *empty;
    if (!empty) {
        Elf64_Ehdr header = {.e_ident = ELFMAG "\2\1\1"};
        empty = image_open(fuzz_file(&header, sizeof header), NULL);
        no_frames = frame_index_new(empty);
    }
    canvas->start = CODE_ADDRESS;
    canvas->end = CODE_ADDRESS + MIN(bytes.size, UNWIND_CHUNK_BYTES);
    g_autoptr(GArray) stubs = g_array_new(FALSE, FALSE, sizeof(ImageRange));
    ImageRange text = {bytes, CODE_ADDRESS};
    Gap gap = {text, &text, no_frames, stubs};
    flow_paint(canvas, &gap);
    flow_paint_entry_point(canvas, &gap);
    machine_paint_clone(canvas, &text);
    machine_paint_stubs(canvas, &text);
    cfi_paint(canvas, &(FrameEntry){canvas->start, canvas->end, 1, -8, 16, .instructions = bytes});
}

FUZZ_TARGET(unwind, input)
{
    g_autoptr(Canvas) canvas = canvas_new();
    guint first_rules = rule_set_count(canvas->rules);
    bool is_file = input.size >= SELFMAG && memcmp(input.data, ELFMAG, SELFMAG) == 0;
    (is_file ? paint_file : paint_bare)(canvas, input);
    return rule_set_count(canvas->rules) > first_rules;
}
