#include "elf/go_module.h"

static bool is_table_header(const Image *image, Cursor bytes)
{
    uint32_t magic = cursor_u32(&bytes);
    if (magic != GO_MAGIC_1_16 && magic != GO_MAGIC_1_18 && magic != GO_MAGIC_1_20)
        return false;
    uint16_t padding = cursor_u16(&bytes);
    uint8_t instruction_bytes = cursor_u8(&bytes);
    uint8_t word_bytes = cursor_u8(&bytes);
    uint64_t function_count = go_read_word(image, &bytes);
    return padding == 0 && instruction_bytes >= 1 && instruction_bytes <= 4 &&
           word_bytes == go_word_bytes(image) && function_count > 0 &&
           function_count < cursor_remaining(&bytes);
}

/* An external linker merges the table of a position-independent program into .data.rel.ro. */
bool go_module_find_table(Image *image, ImageRange *table)
{
    if (image_section(image, ".gopclntab", table) ||
        image_section(image, ".data.rel.ro.gopclntab", table))
        return is_table_header(image, table->bytes);
    if (!image_has_section(image, ".go.buildinfo") || !image_section(image, ".data.rel.ro", table))
        return false;
    while (cursor_remaining(&table->bytes) && !is_table_header(image, table->bytes))
        go_read_word(image, &table->bytes);
    table->address += table->bytes.position;
    table->bytes = cursor_slice(&table->bytes, cursor_remaining(&table->bytes));
    return table->bytes.size > 0;
}

/* Some linkers leave a relocated pointer zero in the file, with its value in the relocation. */
static Cursor relocations(const Image *image)
{
    uint64_t address;
    uint64_t size;
    ImageRange range;
    if (go_word_bytes(image) != 8 || !image_dynamic_value(image, DT_RELA, &address) ||
        !image_dynamic_value(image, DT_RELASZ, &size) || !image_at(image, address, &range))
        return cursor_over(NULL, 0);
    return cursor_slice(&range.bytes, size);
}

static bool next_relocation(Cursor *entries, Elf64_Rela *entry)
{
    cursor_copy(entries, entry, sizeof *entry);
    return !entries->failed;
}

uint64_t go_module_pointer(const Image *image, uint64_t address)
{
    ImageRange range;
    uint64_t value = image_at(image, address, &range) ? go_read_word(image, &range.bytes) : 0;
    Elf64_Rela entry;
    for (Cursor entries = relocations(image); !value && next_relocation(&entries, &entry);) {
        if (entry.r_offset == address)
            value = (uint64_t)entry.r_addend;
    }
    return value;
}

uint64_t go_module_find(Image *image, uint64_t table_address, uint64_t names_address)
{
    size_t word_bytes = go_word_bytes(image);
    ImageRange data;
    if (image_section(image, ".go.module", &data))
        return data.address;
    if (!image_section(image, ".noptrdata", &data))
        return 0;
    while (cursor_remaining(&data.bytes)) {
        uint64_t address = data.address + data.bytes.position;
        if (go_read_word(image, &data.bytes) == table_address &&
            go_module_pointer(image, address + word_bytes) == names_address)
            return address;
    }
    Elf64_Rela entry;
    for (Cursor entries = relocations(image); next_relocation(&entries, &entry);) {
        if ((uint64_t)entry.r_addend == table_address &&
            go_module_pointer(image, entry.r_offset + word_bytes) == names_address)
            return entry.r_offset;
    }
    return 0;
}
