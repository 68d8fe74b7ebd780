#include "unwind/builder.h"

#include "unwind/cfi.h"
#include "unwind/go.h"
#include "unwind/machine.h"

/* The dynamic loader's entry code has no CFI. On both machines it fits in this. */
#define ENTRY_CODE_BYTES 160

struct TableBuilder {
    Image *image;
    FrameIndex *frames;
    GoTable *go; /* NULL for other languages */
};

TableBuilder *table_builder_new(int fd)
{
    g_autoptr(Image) image = image_open(fd, NULL);
    if (!image || image_header(image)->e_machine != ARCH_ELF_MACHINE)
        return NULL;
    TableBuilder *builder = g_new(TableBuilder, 1);
    builder->frames = frame_index_new(image);
    builder->go = go_table_new(image);
    builder->image = g_steal_pointer(&image);
    return builder;
}

void table_builder_free(TableBuilder *builder)
{
    g_clear_pointer(&builder->go, go_table_free);
    frame_index_free(builder->frames);
    image_free(builder->image);
    g_free(builder);
}

/* Older linkers give every library an entry point, at whatever code comes first. */
static bool has_entry_point(const Image *image)
{
    ImageRange interpreter;
    uint64_t needed;
    const char *soname = image_soname(image);
    return image_header(image)->e_type == ET_EXEC ||
           image_segment(image, PT_INTERP, &interpreter) ||
           (!image_dynamic_value(image, DT_NEEDED, &needed) &&
            (!soname || g_str_has_prefix(soname, "ld-") || g_str_has_prefix(soname, "libc.")));
}

static void paint_entry_point(const TableBuilder *builder, Canvas *canvas)
{
    uint64_t start = image_header(builder->image)->e_entry;
    if (!start || !has_entry_point(builder->image))
        return;
    /* Where later code has no CFI either, nothing says how far the entry code reaches. */
    FrameEntry next;
    if (frame_index_find(builder->frames, start, &next) && next.start > start &&
        next.start - start <= ENTRY_CODE_BYTES)
        canvas_paint(canvas, start, next.start, &(UnwindRule){.kind = RULE_OUTERMOST});
}

static void paint_stubs(const TableBuilder *builder, Canvas *canvas)
{
    static const char *const names[] = {".plt", ".plt.sec", ".plt.got", ".iplt"};
    for (size_t i = 0; i < G_N_ELEMENTS(names); i++) {
        ImageRange section;
        if (image_section(builder->image, names[i], &section))
            machine_paint_stubs(canvas, &section);
    }
}

static void paint_cfi(const TableBuilder *builder, Canvas *canvas)
{
    FrameEntry entry;
    for (uint64_t address = canvas->start; address < canvas->end; address = entry.end) {
        if (!frame_index_find(builder->frames, address, &entry) || entry.start >= canvas->end)
            return;
        cfi_paint(canvas, &entry);
    }
}

static bool is_described(const TableBuilder *builder, uint64_t address)
{
    FrameEntry entry;
    return frame_index_find(builder->frames, address, &entry) && entry.start <= address &&
           !entry.is_signal_frame;
}

/* Signal trampolines are known by their code, since those of arm64, musl and Go have no CFI. The
 * byte before one is where a handler's return address is looked up, and the byte after is where a
 * thread stands inside the system call. */
static void paint_signal_returns(const TableBuilder *builder, Canvas *canvas,
                                 const ImageRange *code)
{
    const Cursor *pattern = &machine_signal_return;
    uint64_t from = canvas->start - MIN(canvas->start - code->address, pattern->size);
    const uint8_t *bytes = code->bytes.data;
    const uint8_t *limit =
        bytes + MIN(canvas->end - code->address + pattern->size, code->bytes.size);

    for (const uint8_t *at = bytes + (from - code->address);
         at < limit && (at = memmem(at, limit - at, pattern->data, pattern->size)); at++) {
        uint64_t start = code->address + (at - bytes), end = start + pattern->size;
        canvas_paint(canvas, start - !is_described(builder, start - 1),
                     end + !is_described(builder, end), &(UnwindRule){.kind = RULE_SIGNAL});
    }
}

void table_builder_paint(TableBuilder *builder, uint32_t chunk, Canvas *canvas)
{
    uint64_t chunk_offset = (uint64_t)chunk << UNWIND_CHUNK_BITS;
    size_t count;
    const GElf_Phdr *segments = image_code_segments(builder->image, &count);
    for (const GElf_Phdr *segment = segments; segment < segments + count; segment++) {
        uint64_t first = MAX(chunk_offset, segment->p_offset);
        uint64_t last =
            MIN(chunk_offset + UNWIND_CHUNK_BYTES, segment->p_offset + segment->p_filesz);
        ImageRange code;
        if (first >= last || !image_at(builder->image, segment->p_vaddr, &code))
            continue;
        canvas->first_cell = first - chunk_offset;
        canvas->start = segment->p_vaddr + (first - segment->p_offset);
        canvas->end = canvas->start + (last - first);
        if (canvas->start - code.address >= code.bytes.size)
            continue;

        paint_entry_point(builder, canvas);
        paint_cfi(builder, canvas);
        /* Over the CFI, which some linkers write for the usual layout of stubs whatever it is. */
        paint_stubs(builder, canvas);
        if (builder->go)
            go_paint(canvas, builder->go);
        paint_signal_returns(builder, canvas, &code);
    }
    image_trim(builder->image);
}
