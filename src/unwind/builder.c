#include "unwind/builder.h"

#include "elf/v8_builtins.h"
#include "unwind/cfi.h"
#include "unwind/flow.h"
#include "unwind/go.h"
#include "unwind/machine.h"

struct TableBuilder {
    Image *image;
    FrameIndex *frames;
    GoTable *go;            /* NULL for other languages */
    ImageRange v8_builtins; /* empty in other files */
    GArray *stubs;          /* ImageRange: the PLT sections */
    GArray *texts;          /* ImageRange: all other code */
};

static void add_text(TableBuilder *builder, uint64_t address, uint64_t size)
{
    for (guint i = 0; i < builder->stubs->len; i++) {
        if (g_array_index(builder->stubs, ImageRange, i).address == address)
            return;
    }
    ImageRange text;
    if (image_at(builder->image, address, &text) && address + size > address) {
        text.bytes.size = MIN(text.bytes.size, size);
        g_array_append_val(builder->texts, text);
    }
}

/* An executable segment may also hold data, so it is second best to sections. */
static void find_code(TableBuilder *builder)
{
    static const char *const stub_names[] = {".plt", ".plt.sec", ".plt.got", ".iplt"};
    for (size_t i = 0; i < G_N_ELEMENTS(stub_names); i++) {
        ImageRange section;
        if (image_section(builder->image, stub_names[i], &section))
            g_array_append_val(builder->stubs, section);
    }
    for (Elf_Scn *section = NULL; (section = elf_nextscn(image_elf(builder->image), section));) {
        GElf_Shdr header;
        if (gelf_getshdr(section, &header) && header.sh_flags & SHF_EXECINSTR)
            add_text(builder, header.sh_addr, header.sh_size);
    }
    if (builder->texts->len)
        return;
    size_t count;
    const GElf_Phdr *segments = image_code_segments(builder->image, &count);
    for (size_t i = 0; i < count; i++)
        add_text(builder, segments[i].p_vaddr, segments[i].p_filesz);
}

TableBuilder *table_builder_new(int fd)
{
    g_autoptr(Image) image = image_open(fd, NULL);
    if (!image || image_header(image)->e_machine != ARCH_ELF_MACHINE)
        return NULL;
    TableBuilder *builder = g_new(TableBuilder, 1);
    builder->frames = frame_index_new(image);
    builder->go = go_table_new(image);
    builder->v8_builtins = v8_builtins_find(image, builder->frames);
    builder->image = g_steal_pointer(&image);
    builder->stubs = g_array_new(FALSE, FALSE, sizeof(ImageRange));
    builder->texts = g_array_new(FALSE, FALSE, sizeof(ImageRange));
    find_code(builder);
    return builder;
}

void table_builder_free(TableBuilder *builder)
{
    g_array_unref(builder->texts);
    g_array_unref(builder->stubs);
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

static Gap gap_in(const TableBuilder *builder, const ImageRange *text, uint64_t start, uint64_t end)
{
    Cursor bytes = text->bytes;
    cursor_seek(&bytes, start - text->address);
    return (Gap){{cursor_slice(&bytes, end - start), start}, text, builder->frames, builder->stubs};
}

static bool is_go(const TableBuilder *builder, uint64_t address)
{
    GoFunction function;
    return builder->go && go_table_find(builder->go, address, &function) &&
           function.start <= address;
}

static void paint_gap(const TableBuilder *builder, Canvas *canvas, const ImageRange *text,
                      uint64_t start, uint64_t end)
{
    if (start >= end || start >= canvas->end || end <= canvas->start ||
        (is_go(builder, start) && is_go(builder, end - 1)))
        return;
    if (start - builder->v8_builtins.address < builder->v8_builtins.bytes.size) {
        canvas_paint(canvas, start, end, &(UnwindRule){.kind = RULE_FRAME_POINTER});
        return;
    }
    Gap gap = gap_in(builder, text, start, end);
    flow_paint(canvas, &gap);
    machine_paint_clone(canvas, &gap.code);

    uint64_t entry_point = image_header(builder->image)->e_entry;
    if (entry_point >= start && entry_point < end && has_entry_point(builder->image)) {
        gap = gap_in(builder, text, entry_point, end);
        flow_paint_entry_point(canvas, &gap);
    }
}

static void paint_gaps(const TableBuilder *builder, Canvas *canvas, const ImageRange *text)
{
    /* A multiple of every instruction's alignment. */
    uint64_t start = (canvas->start - MIN(canvas->start, FLOW_MARGIN_BYTES)) & ~UINT64_C(15);
    uint64_t end = MIN(text->address + text->bytes.size, canvas->end + FLOW_MARGIN_BYTES);
    FrameEntry entry;
    for (start = MAX(start, text->address); start < MIN(end, canvas->end); start = entry.end) {
        if (!frame_index_find(builder->frames, start, &entry))
            entry.start = entry.end = end;
        paint_gap(builder, canvas, text, start, MIN(entry.start, end));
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

        canvas_paint(canvas, canvas->start, canvas->end, &(UnwindRule){.kind = RULE_NONE});
        for (guint i = 0; i < builder->texts->len; i++)
            paint_gaps(builder, canvas, &g_array_index(builder->texts, ImageRange, i));
        paint_cfi(builder, canvas);
        /* Over the CFI, which some linkers write for the usual layout of stubs whatever it is. */
        for (guint i = 0; i < builder->stubs->len; i++)
            machine_paint_stubs(canvas, &g_array_index(builder->stubs, ImageRange, i));
        if (builder->go)
            go_paint(canvas, builder->go);
        paint_signal_returns(builder, canvas, &code);
    }
    image_trim(builder->image);
}
