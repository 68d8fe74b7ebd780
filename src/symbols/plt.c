/* Linkers order stubs as they like, so a stub is decoded to find the slot that it jumps through,
 * and is named by that slot's relocation. */
#include "symbols/plt.h"

#include "symbols/sorted.h"

static const char *const section_names[] = {".plt", ".plt.sec", ".plt.got", ".iplt"};

typedef struct {
    uint64_t address;
    uint64_t symbol;   /* its index in .dynsym, or 0 */
    uint64_t resolver; /* else the function that chooses the target at load time */
} Slot;

struct Plt {
    Image *image;
    const SymbolTable *symbols;
    ImageRange sections[G_N_ELEMENTS(section_names)];
    GArray *slots; /* NULL until a stub is met */
};

Plt *plt_new(Image *image, const SymbolTable *symbols)
{
    Plt *plt = g_new(Plt, 1);
    *plt = (Plt){.image = image, .symbols = symbols};
    for (size_t i = 0; i < G_N_ELEMENTS(section_names); i++)
        image_section(image, section_names[i], &plt->sections[i]);
    return plt;
}

void plt_free(Plt *plt)
{
    g_clear_pointer(&plt->slots, g_array_unref);
    g_free(plt);
}

static bool skip_if(Cursor *code, const char *bytes)
{
    Cursor ahead = *code;
    const void *found = cursor_take(&ahead, strlen(bytes));
    if (!found || memcmp(found, bytes, strlen(bytes)) != 0)
        return false;
    *code = ahead;
    return true;
}

/* A stub has 8 or 16 bytes: [endbr64] [mov $index, %r11d] [bnd] jmp *slot(%rip). */
static uint64_t x86_64_slot(ImageRange section, uint64_t offset)
{
    for (uint64_t stub_bytes = 8; stub_bytes <= 16; stub_bytes *= 2) {
        Cursor code = section.bytes;
        cursor_seek(&code, offset - offset % stub_bytes);
        skip_if(&code, "\xf3\x0f\x1e\xfa");
        if (skip_if(&code, "\x41\xbb"))
            cursor_u32(&code);
        skip_if(&code, "\xf2");
        if (skip_if(&code, "\xff\x25")) {
            int32_t displacement = (int32_t)cursor_u32(&code);
            return section.address + code.position + (uint64_t)(int64_t)displacement;
        }
    }
    return 0;
}

/* A stub has up to six instructions: [bti c] adrp x16, page; ldr x17, [x16, offset]; ... */
static uint64_t arm64_slot(ImageRange section, uint64_t offset)
{
    for (uint64_t back = 0; back <= MIN(offset, 20); back += 4) {
        Cursor code = section.bytes;
        cursor_seek(&code, offset - offset % 4 - back);
        skip_if(&code, "\x5f\x24\x03\xd5");
        uint64_t page = (section.address + code.position) & ~UINT64_C(0xfff);
        uint32_t adrp = cursor_u32(&code);
        uint32_t ldr = cursor_u32(&code);
        if ((adrp & 0x9f00001f) == 0x90000010 && (ldr & 0xffc003ff) == 0xf9400211) {
            uint64_t pages = ((adrp >> 3) & 0x1ffffc) | ((adrp >> 29) & 3);
            uint64_t signed_pages = (pages ^ 0x100000) - 0x100000;
            return page + (signed_pages << 12) + (uint64_t)((ldr >> 10) & 0xfff) * 8;
        }
    }
    return 0;
}

static void read_slots(Plt *plt, const char *section_name, uint64_t skipped_count)
{
    ImageRange section;
    if (!image_section(plt->image, section_name, &section))
        return;
    cursor_seek(&section.bytes, skipped_count * sizeof(Elf64_Rela));
    while (cursor_remaining(&section.bytes)) {
        Elf64_Rela entry;
        cursor_copy(&section.bytes, &entry, sizeof entry);
        Slot slot = {entry.r_offset, ELF64_R_SYM(entry.r_info), (uint64_t)entry.r_addend};
        switch (ELF64_R_TYPE(entry.r_info)) {
        case R_X86_64_JUMP_SLOT:
        case R_X86_64_GLOB_DAT:
        case R_X86_64_IRELATIVE:
        case R_AARCH64_JUMP_SLOT:
        case R_AARCH64_IRELATIVE:
            g_array_append_val(plt->slots, slot);
            break;
        default:
            break;
        }
    }
}

static const char *slot_name(Plt *plt, const Slot *slot)
{
    if (!slot->symbol) {
        Symbol resolver;
        bool is_named = symbol_table_find(plt->symbols, slot->resolver, &resolver);
        return is_named && resolver.start == slot->resolver ? resolver.name : NULL;
    }
    ImageRange symbols;
    ImageRange names;
    if (!image_section(plt->image, ".dynsym", &symbols) ||
        !image_section(plt->image, ".dynstr", &names))
        return NULL;
    cursor_seek(&symbols.bytes, slot->symbol * sizeof(Elf64_Sym));
    cursor_seek(&names.bytes, cursor_u32(&symbols.bytes));
    const char *name = cursor_string(&names.bytes);
    return *name ? name : NULL;
}

static const char *target_through(Plt *plt, uint64_t slot_address)
{
    if (!plt->slots) {
        uint64_t relative_count = 0; /* they come first, and there may be millions */
        image_dynamic_value(plt->image, DT_RELACOUNT, &relative_count);
        plt->slots = g_array_new(FALSE, FALSE, sizeof(Slot));
        read_slots(plt, ".rela.plt", 0);
        read_slots(plt, ".rela.dyn", relative_count);
        sorted_sort(plt->slots);
    }
    const Slot *slot = sorted_floor(plt->slots, slot_address);
    return slot && slot->address == slot_address ? slot_name(plt, slot) : NULL;
}

const char *plt_target(Plt *plt, uint64_t address)
{
    int machine = image_header(plt->image)->e_machine;
    for (size_t i = 0; i < G_N_ELEMENTS(section_names); i++) {
        uint64_t offset = address - plt->sections[i].address;
        if (offset < plt->sections[i].bytes.size && machine == EM_X86_64)
            return target_through(plt, x86_64_slot(plt->sections[i], offset));
        if (offset < plt->sections[i].bytes.size && machine == EM_AARCH64)
            return target_through(plt, arm64_slot(plt->sections[i], offset));
    }
    return NULL;
}
