#include "symbols/dwarf_sources.h"

#include <dwarf.h>

#include "model/frame.h"
#include "symbols/dwarf_unit.h"
#include "symbols/sorted.h"

enum {
    MAX_BLOCK_DEPTH = 256,
    UNITS_PER_TRIM = 32
};

/* An inlined call within a function. Calls are kept in the order of their entries. */
typedef struct {
    Dwarf_Die entry;
    uint32_t first_span, span_end;
    uint32_t next; /* the first call that is not inside this one */
} Call;

struct DwarfSources {
    Dwarf *dwarf;
    Dwarf *alternate;
    GArray *unit_spans; /* .debug_aranges would do, but clang does not write it */
    DwarfUnits *units;
    GStringChunk *strings;
    GHashTable *names; /* by the address of a function's abstract entry */

    Dwarf_Off function; /* the last one asked about, whose calls these are */
    GArray *calls;
    GArray *call_spans;
};

static void index_units(DwarfSources *sources, Image *image)
{
    Dwarf_CU *unit = NULL;
    Dwarf_Die root;
    uint8_t type;
    for (size_t count = 1;
         dwarf_get_units(sources->dwarf, unit, &unit, NULL, &type, &root, NULL) == 0; count++) {
        if (type == DW_UT_compile || type == DW_UT_skeleton)
            dwarf_spans_add(sources->unit_spans, &root);
        if (count % UNITS_PER_TRIM == 0)
            image_trim(image);
    }
    sorted_sort(sources->unit_spans);
}

/* libdw decompresses every section that it knows, unless that has no bytes. Only libelf's copy of
 * the headers is changed. */
static Dwarf *open_dwarf(Image *image)
{
    static const char *const unused[] = {
        ".debug_aranges",  ".debug_loc", ".debug_loclists", ".debug_macinfo", ".debug_macro",
        ".debug_pubnames", NULL};
    Elf *elf = image_elf(image);
    size_t names_index = 0;
    elf_getshdrstrndx(elf, &names_index);
    for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));) {
        GElf_Shdr header;
        const char *name =
            gelf_getshdr(section, &header) ? elf_strptr(elf, names_index, header.sh_name) : NULL;
        if (name && g_strv_contains(unused, name)) {
            header.sh_type = SHT_NOBITS;
            gelf_update_shdr(section, &header);
        }
    }
    return dwarf_begin_elf(elf, DWARF_C_READ, NULL);
}

DwarfSources *dwarf_sources_new(Image *image, Image *alternate)
{
    /* Left to itself, libdw would open whatever path the link names. */
    Image *last = alternate ? alternate : image;
    if (image_has_section(last, ".gnu_debugaltlink"))
        return NULL;
    DwarfSources *sources = g_new(DwarfSources, 1);
    *sources = (DwarfSources){
        .dwarf = open_dwarf(image),
        .alternate = alternate ? open_dwarf(alternate) : NULL,
        .unit_spans = g_array_new(FALSE, FALSE, sizeof(DwarfSpan)),
        .units = dwarf_units_new(),
        .strings = g_string_chunk_new(1 << 16),
        .names = g_hash_table_new(NULL, NULL),
        .calls = g_array_new(FALSE, FALSE, sizeof(Call)),
        .call_spans = g_array_new(FALSE, FALSE, sizeof(DwarfSpan)),
    };
    if (!sources->dwarf || (alternate && !sources->alternate)) {
        dwarf_sources_free(sources);
        return NULL;
    }
    if (alternate)
        dwarf_setalt(sources->dwarf, sources->alternate);
    index_units(sources, image);
    return sources;
}

void dwarf_sources_free(DwarfSources *sources)
{
    dwarf_end(sources->dwarf);
    dwarf_end(sources->alternate);
    g_array_unref(sources->unit_spans);
    g_hash_table_unref(sources->units);
    g_string_chunk_free(sources->strings);
    g_hash_table_unref(sources->names);
    g_array_unref(sources->calls);
    g_array_unref(sources->call_spans);
    g_free(sources);
}

static void collect_calls(DwarfSources *sources, Dwarf_Die *parent, int depth)
{
    Dwarf_Die entry;
    if (depth > MAX_BLOCK_DEPTH || dwarf_child(parent, &entry) != 0)
        return;
    do {
        int tag = dwarf_tag(&entry);
        if (tag == DW_TAG_lexical_block || tag == DW_TAG_try_block || tag == DW_TAG_catch_block)
            collect_calls(sources, &entry, depth + 1);
        if (tag != DW_TAG_inlined_subroutine)
            continue;
        Call call = {.entry = entry, .first_span = sources->call_spans->len};
        dwarf_spans_add(sources->call_spans, &entry);
        call.span_end = sources->call_spans->len;
        size_t index = sources->calls->len;
        g_array_append_val(sources->calls, call);
        collect_calls(sources, &entry, depth + 1);
        g_array_index(sources->calls, Call, index).next = sources->calls->len;
    } while (dwarf_siblingof(&entry, &entry) == 0);
}

static bool call_covers(const DwarfSources *sources, const Call *call, uint64_t address)
{
    for (size_t i = call->first_span; i < call->span_end; i++) {
        const DwarfSpan *span = &g_array_index(sources->call_spans, DwarfSpan, i);
        if (span->start <= address && address < span->end)
            return true;
    }
    return false;
}

static const char *name_of(DwarfSources *sources, Dwarf_Die *function)
{
    Dwarf_Attribute attribute;
    Dwarf_Die origin;
    if (!dwarf_formref_die(dwarf_attr(function, DW_AT_abstract_origin, &attribute), &origin))
        origin = *function;
    char *known = g_hash_table_lookup(sources->names, origin.addr);
    if (!known) {
        g_autofree char *name = dwarf_units_name(sources->units, function);
        known = g_string_chunk_insert_const(sources->strings, name ? name : "");
        g_hash_table_insert(sources->names, origin.addr, known);
    }
    return *known ? known : NULL;
}

static Dwarf_Word number_of(Dwarf_Die *entry, unsigned name)
{
    Dwarf_Attribute attribute;
    Dwarf_Word number = 0;
    return dwarf_formudata(dwarf_attr_integrate(entry, name, &attribute), &number) == 0 ? number
                                                                                        : 0;
}

static const char *full_path(DwarfSources *sources, Dwarf_Die *unit, const char *path)
{
    if (!path || g_path_is_absolute(path))
        return path;
    Dwarf_Attribute attribute;
    const char *folder = dwarf_formstring(dwarf_attr(unit, DW_AT_comp_dir, &attribute));
    if (!folder || !g_path_is_absolute(folder))
        return path;
    g_autofree char *full = g_build_filename(folder, path, NULL);
    return g_string_chunk_insert_const(sources->strings, full);
}

/* A function's lines may lie in other files, by #include or after optimisation. Assembly has no
 * entry for a function, and goes by its unit. */
static const char *home_of(DwarfSources *sources, Dwarf_Die *unit, Dwarf_Die *function)
{
    const char *path = function ? dwarf_decl_file(function) : NULL;
    return full_path(sources, unit, path ? path : dwarf_diename(unit));
}

static void place_at_call(DwarfSources *sources, Dwarf_Die *unit, Dwarf_Die *call, FrameName *name)
{
    Dwarf_Files *files;
    if (!dwarf_hasattr(call, DW_AT_call_file) || dwarf_getsrcfiles(unit, &files, NULL) != 0)
        return;
    const char *path = dwarf_filesrc(files, number_of(call, DW_AT_call_file), NULL, NULL);
    name->file = full_path(sources, unit, path);
    name->line = (uint32_t)number_of(call, DW_AT_call_line);
}

static void place_at_address(DwarfSources *sources, Dwarf_Die *unit, uint64_t address,
                             FrameName *name)
{
    Dwarf_Line *row = dwarf_getsrc_die(unit, address);
    int line;
    if (row && dwarf_lineno(row, &line) == 0) {
        name->file = full_path(sources, unit, dwarf_linesrc(row, NULL, NULL));
        name->line = (uint32_t)line;
    }
}

/* GCC may split a function and inline the part back, as a call to itself from its own heading. */
static bool is_own_part(Dwarf_Die *call, const char *callee, const char *caller)
{
    return callee == caller &&
           number_of(call, DW_AT_call_line) == number_of(call, DW_AT_decl_line) &&
           number_of(call, DW_AT_call_column) == number_of(call, DW_AT_decl_column);
}

/* Prepends the callers, and leaves `name` as the innermost function. */
static void descend(DwarfSources *sources, Dwarf_Die *unit, uint64_t address, FrameName *name,
                    GArray *names)
{
    size_t first = names->len;
    for (size_t i = 0, end = sources->calls->len; i < end;) {
        Call *call = &g_array_index(sources->calls, Call, i);
        if (!call_covers(sources, call, address)) {
            i = call->next;
            continue;
        }
        const char *callee = name_of(sources, &call->entry);
        if (callee && !is_own_part(&call->entry, callee, name->function)) {
            place_at_call(sources, unit, &call->entry, name);
            g_array_insert_val(names, first, *name);
            *name = (FrameName){.function = callee, .home = home_of(sources, unit, &call->entry)};
        }
        end = call->next;
        i++;
    }
}

void dwarf_sources_find(DwarfSources *sources, uint64_t address, GArray *names)
{
    const DwarfSpan *span = dwarf_spans_find(sources->unit_spans, address);
    Dwarf_Die unit;
    if (!span || !dwarf_offdie(sources->dwarf, span->offset, &unit))
        return;

    size_t first = names->len;
    FrameName name = {0};
    Dwarf_Die function;
    if (dwarf_units_function(sources->units, &unit, address, &function)) {
        if (sources->function != dwarf_dieoffset(&function)) {
            sources->function = dwarf_dieoffset(&function);
            g_array_set_size(sources->calls, 0);
            g_array_set_size(sources->call_spans, 0);
            collect_calls(sources, &function, 0);
        }
        name.function = name_of(sources, &function);
        name.home = home_of(sources, &unit, &function);
        descend(sources, &unit, address, &name, names);
    } else {
        name.home = home_of(sources, &unit, NULL);
    }
    place_at_address(sources, &unit, address, &name);
    if (name.function || name.file)
        g_array_insert_val(names, first, name);
}
