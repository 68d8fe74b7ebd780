#include "runtimes/inspected.h"

static bool visit_section(Elf *elf, Elf_Scn *section, const GElf_Shdr *header, const char *prefix,
                          InspectedVisitor visit, void *data)
{
    Elf_Data *symbols = elf_getdata(section, NULL);
    const Elf_Data *names = elf_getdata(elf_getscn(elf, header->sh_link), NULL);
    size_t length = strlen(prefix);
    /* One search of the names spares most files a look at each symbol. */
    if (!symbols || !names || !names->d_buf || !memmem(names->d_buf, names->d_size, prefix, length))
        return true;
    GElf_Sym symbol;
    for (int i = 0; gelf_getsym(symbols, i, &symbol); i++) {
        if (symbol.st_shndx == SHN_UNDEF || symbol.st_name + length >= names->d_size ||
            memcmp((const char *)names->d_buf + symbol.st_name, prefix, length) != 0)
            continue;
        const char *name = elf_strptr(elf, header->sh_link, symbol.st_name);
        if (name && !visit(data, &(InspectedSymbol){name, symbol.st_value, symbol.st_size}))
            return false;
    }
    return true;
}

void inspected_visit_symbols(const Inspected *binary, const char *prefix, InspectedVisitor visit,
                             void *data)
{
    Elf *elf = image_elf(binary->image);
    for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));) {
        GElf_Shdr header;
        if (gelf_getshdr(section, &header) &&
            (header.sh_type == SHT_DYNSYM || header.sh_type == SHT_SYMTAB) &&
            !visit_section(elf, section, &header, prefix, visit, data))
            return;
    }
}

typedef struct {
    const char *name;
    InspectedSymbol found;
} Search;

static bool keep_if_named(void *data, const InspectedSymbol *symbol)
{
    Search *search = data;
    if (g_str_equal(symbol->name, search->name))
        search->found = *symbol;
    return !search->found.name;
}

InspectedSymbol inspected_symbol(const Inspected *binary, const char *name)
{
    Search search = {.name = name};
    inspected_visit_symbols(binary, name, keep_if_named, &search);
    return search.found;
}

Cursor inspected_bytes(const Inspected *binary, uint64_t address)
{
    ImageRange range;
    return image_at(binary->image, address, &range) ? range.bytes : (Cursor){.failed = true};
}

uint64_t inspected_find_text(const Inspected *binary, const char *text)
{
    ImageRange data;
    const uint8_t *found = image_section(binary->image, ".rodata", &data)
                               ? memmem(data.bytes.data, data.bytes.size, text, strlen(text))
                               : NULL;
    return found ? data.address + (found - data.bytes.data) : 0;
}

bool inspected_may_use(const Inspected *binary, const char *function)
{
    ImageRange names;
    return !image_section(binary->image, ".dynstr", &names) || names.bytes.size <= 1 ||
           memmem(names.bytes.data, names.bytes.size, function, strlen(function));
}
