#include "symbols/symbol_table.h"

#include "symbols/function_name.h"
#include "symbols/sorted.h"

enum {
    MAX_SECTIONS = 2 * SYMBOL_TABLE_MAX_IMAGES,
    INDEX_BITS = 29,
    SYMBOLS_PER_TRIM = 1 << 16,
    ALIASES_PER_TRIM = 256,
    MAX_NESTED_SYMBOLS = 16,
};

typedef struct {
    Image *image;
    Elf_Data *symbols;
    Cursor names;
    bool is_dynamic;
} Section;

/* Small, since there may be millions. The rest is read from the file when it is wanted. */
typedef struct {
    uint64_t start;
    uint32_t size;
    uint32_t section : 32 - INDEX_BITS;
    uint32_t index : INDEX_BITS;
} Entry;

struct SymbolTable {
    Section sections[MAX_SECTIONS];
    size_t section_count;
    GArray *entries;       /* by start, one for each */
    GHashTable *preferred; /* alias to name, both in the files */
};

static GElf_Sym entry_symbol(const SymbolTable *table, const Entry *entry)
{
    GElf_Sym symbol = {0};
    gelf_getsym(table->sections[entry->section].symbols, entry->index, &symbol);
    return symbol;
}

static const char *entry_name(const SymbolTable *table, const Entry *entry)
{
    Cursor names = table->sections[entry->section].names;
    cursor_seek(&names, entry_symbol(table, entry).st_name);
    return cursor_string(&names);
}

static bool lies_in_code_section(Image *image, const GElf_Sym *symbol, uint64_t address)
{
    GElf_Shdr header;
    return gelf_getshdr(elf_getscn(image_elf(image), symbol->st_shndx), &header) &&
           (header.sh_flags & SHF_EXECINSTR) && address - header.sh_addr < header.sh_size;
}

static bool is_code(const SymbolTable *table, const Entry *entry, const GElf_Sym *symbol)
{
    int type = GELF_ST_TYPE(symbol->st_info);
    if (!symbol->st_name || symbol->st_shndx == SHN_UNDEF)
        return false;
    if (type == STT_FUNC || type == STT_GNU_IFUNC)
        return true;
    if (type != STT_NOTYPE ||
        !lies_in_code_section(table->sections[entry->section].image, symbol, entry->start))
        return false;
    /* Arm's "$x" and "$d" mark code and data; ".L" and the like are an assembler's own. */
    char first = *entry_name(table, entry);
    return first != '$' && first != '.';
}

static void add_section(SymbolTable *table, Image *image, Elf_Scn *scn, const GElf_Shdr *header)
{
    Elf_Data *symbols = elf_getdata(scn, NULL);
    const Elf_Data *names = elf_rawdata(elf_getscn(image_elf(image), header->sh_link), NULL);
    if (!symbols || !names || table->section_count == MAX_SECTIONS)
        return;
    size_t section = table->section_count++;
    table->sections[section] = (Section){image, symbols, cursor_over(names->d_buf, names->d_size),
                                         header->sh_type == SHT_DYNSYM};

    uint64_t thumb_bit = image_header(image)->e_machine == EM_ARM;
    GElf_Sym symbol;
    for (int i = 0; i < 1 << INDEX_BITS && gelf_getsym(symbols, i, &symbol); i++) {
        Entry entry = {symbol.st_value & ~thumb_bit, MIN(symbol.st_size, UINT32_MAX), section, i};
        if (is_code(table, &entry, &symbol))
            g_array_append_val(table->entries, entry);
        if (i % SYMBOLS_PER_TRIM == 0)
            image_trim(image);
    }
}

/* Exported names win, so that a function's name does not depend on having its debug file. */
static bool is_better_alias(const SymbolTable *table, const Entry *a, const Entry *b)
{
    const Entry *entries[] = {a, b};
    int64_t ranks[2];
    for (int i = 0; i < 2; i++) {
        const char *name = entry_name(table, entries[i]);
        int binding = GELF_ST_BIND(entry_symbol(table, entries[i]).st_info);
        int64_t rank = !*name;
        rank = rank * 2 + !entries[i]->size;
        rank = rank * 2 + !table->sections[entries[i]->section].is_dynamic;
        rank = rank * 2 + (binding == STB_LOCAL);
        rank = rank * 32 + function_name_obscurity(name) + 1;
        rank = rank * 2 + (binding == STB_WEAK);
        ranks[i] = (rank << 32) + (uint32_t)strcspn(name, "@");
    }
    return ranks[0] != ranks[1] ? ranks[0] < ranks[1]
                                : strcmp(entry_name(table, a), entry_name(table, b)) < 0;
}

static Entry choose_alias(SymbolTable *table, const Entry *aliases, size_t count)
{
    const Entry *best = aliases;
    for (size_t i = 1; i < count; i++)
        best = is_better_alias(table, &aliases[i], best) ? &aliases[i] : best;
    const char *name = entry_name(table, best);
    for (size_t i = 0; i < count; i++) {
        const char *alias = entry_name(table, &aliases[i]);
        /* Mangled aliases are constructors, which demangle alike, or unrelated folded code. */
        if (!g_str_equal(alias, name) && !g_str_has_prefix(alias, "_Z") &&
            !g_str_has_prefix(alias, "_R"))
            g_hash_table_insert(table->preferred, (void *)alias, (void *)name);
    }
    return *best;
}

/* Keeps one entry for each address, and no label that lies inside a function. */
static void merge_aliases(SymbolTable *table)
{
    Entry *entries = (Entry *)table->entries->data;
    size_t kept_count = 0;
    size_t choice_count = 0;
    uint64_t covered_end = 0;
    for (size_t i = 0, end = 0; i < table->entries->len; i = end) {
        while (end < table->entries->len && entries[end].start == entries[i].start)
            end++;
        Entry entry = end - i > 1 ? choose_alias(table, &entries[i], end - i) : entries[i];
        if (end - i > 1 && ++choice_count % ALIASES_PER_TRIM == 0) {
            for (size_t section = 0; section < table->section_count; section++)
                image_trim(table->sections[section].image);
        }
        if (entry.size || entry.start >= covered_end)
            entries[kept_count++] = entry;
        covered_end = MAX(covered_end, entry.start + entry.size);
    }
    g_array_set_size(table->entries, kept_count);
}

SymbolTable *symbol_table_new(Image *const images[SYMBOL_TABLE_MAX_IMAGES])
{
    SymbolTable *table = g_new0(SymbolTable, 1);
    table->entries = g_array_new(FALSE, FALSE, sizeof(Entry));
    table->preferred = g_hash_table_new(g_str_hash, g_str_equal);
    for (size_t i = 0; i < SYMBOL_TABLE_MAX_IMAGES; i++) {
        for (Elf_Scn *scn = NULL; images[i] && (scn = elf_nextscn(image_elf(images[i]), scn));) {
            GElf_Shdr header;
            if (gelf_getshdr(scn, &header) &&
                (header.sh_type == SHT_SYMTAB || header.sh_type == SHT_DYNSYM))
                add_section(table, images[i], scn, &header);
        }
    }
    sorted_sort(table->entries);
    merge_aliases(table);
    return table;
}

void symbol_table_free(SymbolTable *table)
{
    if (!table)
        return;
    g_array_unref(table->entries);
    g_hash_table_unref(table->preferred);
    g_free(table);
}

bool symbol_table_find(const SymbolTable *table, uint64_t address, Symbol *symbol)
{
    size_t count = sorted_count_up_to(table->entries, address);
    /* A function may go on after another that lies within it. */
    for (size_t back = 1; back <= MIN(count, MAX_NESTED_SYMBOLS); back++) {
        const Entry *entry = &g_array_index(table->entries, Entry, count - back);
        const Section *section = &table->sections[entry->section];
        GElf_Sym found = entry_symbol(table, entry);
        if (entry->size ? address - entry->start < entry->size
                        : back == 1 && lies_in_code_section(section->image, &found, address)) {
            *symbol =
                (Symbol){entry_name(table, entry), entry->start, entry->size, section->is_dynamic};
            return *symbol->name;
        }
    }
    return false;
}

const char *symbol_table_preferred(const SymbolTable *table, const char *alias)
{
    return g_hash_table_lookup(table->preferred, alias);
}

uint64_t symbol_table_address(const SymbolTable *table, const char *name)
{
    for (size_t section = 0; section < table->section_count; section++) {
        GElf_Sym symbol;
        for (int i = 0; gelf_getsym(table->sections[section].symbols, i, &symbol); i++) {
            if (symbol.st_shndx != SHN_UNDEF &&
                g_str_equal(entry_name(table, &(Entry){.section = section, .index = i}), name))
                return symbol.st_value;
        }
    }
    return 0;
}
