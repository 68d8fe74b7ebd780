#include "symbols/dwarf_unit.h"

#include <dwarf.h>

#include "symbols/function_name.h"
#include "symbols/sorted.h"

/* They also end the cycles of a malformed file. */
enum {
    MAX_SCOPE_DEPTH = 64,
    MAX_REFERENCES = 8
};

typedef struct {
    uint64_t offset;
    Dwarf_Off parent;
} Nesting;

typedef struct {
    GArray *functions; /* DwarfSpan */
    GArray *nestings;  /* of the functions, types and namespaces that are not at the top */
} Unit;

void dwarf_spans_add(GArray *spans, Dwarf_Die *entry)
{
    Dwarf_Addr base;
    DwarfSpan span = {.offset = dwarf_dieoffset(entry)};
    for (ptrdiff_t at = 0; (at = dwarf_ranges(entry, at, &base, &span.start, &span.end)) > 0;) {
        /* Linkers move the code that they discard to address 0, 1 or -1. */
        if (span.start > 1 && span.start < span.end)
            g_array_append_val(spans, span);
    }
}

const DwarfSpan *dwarf_spans_find(GArray *spans, uint64_t address)
{
    const DwarfSpan *span = sorted_floor(spans, address);
    return span && address < span->end ? span : NULL;
}

static bool is_scope(int tag)
{
    return tag == DW_TAG_namespace || tag == DW_TAG_structure_type || tag == DW_TAG_class_type ||
           tag == DW_TAG_union_type || tag == DW_TAG_enumeration_type || tag == DW_TAG_module ||
           tag == DW_TAG_subprogram;
}

static void walk(Unit *unit, Dwarf_Die *parent, Dwarf_Off scope, int depth)
{
    Dwarf_Die entry;
    if (depth > MAX_SCOPE_DEPTH || dwarf_child(parent, &entry) != 0)
        return;
    do {
        int tag = dwarf_tag(&entry);
        if (tag == DW_TAG_lexical_block)
            walk(unit, &entry, scope, depth + 1);
        if (!is_scope(tag))
            continue;
        Nesting nesting = {dwarf_dieoffset(&entry), scope};
        if (scope)
            g_array_append_val(unit->nestings, nesting);
        if (tag == DW_TAG_subprogram && dwarf_hasattr(&entry, DW_AT_declaration))
            continue;
        if (tag == DW_TAG_subprogram)
            dwarf_spans_add(unit->functions, &entry);
        walk(unit, &entry, nesting.offset, depth + 1);
    } while (dwarf_siblingof(&entry, &entry) == 0);
}

static void unit_free(void *data)
{
    Unit *unit = data;
    g_array_unref(unit->functions);
    g_array_unref(unit->nestings);
    g_free(unit);
}

DwarfUnits *dwarf_units_new(void)
{
    return g_hash_table_new_full(NULL, NULL, NULL, unit_free);
}

static const Unit *unit_of(DwarfUnits *units, Dwarf_Die *entry)
{
    Unit *unit = g_hash_table_lookup(units, entry->cu);
    if (unit)
        return unit;
    unit = g_new(Unit, 1);
    unit->functions = g_array_new(FALSE, FALSE, sizeof(DwarfSpan));
    unit->nestings = g_array_new(FALSE, FALSE, sizeof(Nesting));
    Dwarf_Die root;
    if (dwarf_diecu(entry, &root, NULL, NULL))
        walk(unit, &root, 0, 0);
    sorted_sort(unit->functions);
    g_hash_table_insert(units, entry->cu, unit);
    return unit;
}

bool dwarf_units_function(DwarfUnits *units, Dwarf_Die *unit, uint64_t address, Dwarf_Die *function)
{
    const DwarfSpan *span = dwarf_spans_find(unit_of(units, unit)->functions, address);
    return span && dwarf_offdie(dwarf_cu_getdwarf(unit->cu), span->offset, function);
}

static Dwarf_Die declaration_of(Dwarf_Die entry)
{
    for (int i = 0; i < MAX_REFERENCES; i++) {
        Dwarf_Attribute attribute;
        Dwarf_Die earlier;
        if (!dwarf_formref_die(dwarf_attr(&entry, DW_AT_abstract_origin, &attribute), &earlier) &&
            !dwarf_formref_die(dwarf_attr(&entry, DW_AT_specification, &attribute), &earlier))
            break;
        entry = earlier;
    }
    return entry;
}

static bool move_to_parent(DwarfUnits *units, Dwarf_Die *entry)
{
    *entry = declaration_of(*entry);
    Dwarf_Off offset = dwarf_dieoffset(entry);
    const Nesting *nesting = sorted_floor(unit_of(units, entry)->nestings, offset);
    return nesting && nesting->offset == offset &&
           dwarf_offdie(dwarf_cu_getdwarf(entry->cu), nesting->parent, entry);
}

static const char *linkage_name(Dwarf_Die *function)
{
    Dwarf_Attribute attribute;
    if (dwarf_attr_integrate(function, DW_AT_linkage_name, &attribute) ||
        dwarf_attr_integrate(function, DW_AT_MIPS_linkage_name, &attribute))
        return dwarf_formstring(&attribute);
    return NULL;
}

static bool is_plain_c(Dwarf_Die *entry)
{
    Dwarf_Die root;
    int language = dwarf_diecu(entry, &root, NULL, NULL) ? dwarf_srclang(&root) : -1;
    return language == DW_LANG_C89 || language == DW_LANG_C99 || language == DW_LANG_C11;
}

/* GCC gives no linkage name to a function that is local to its file, such as a lambda. */
char *dwarf_units_name(DwarfUnits *units, Dwarf_Die *function)
{
    const char *linkage = linkage_name(function);
    const char *own = dwarf_diename(function);
    if (linkage || !own || is_plain_c(function))
        return g_strdup(linkage ? linkage : own);

    GString *name = g_string_new(own);
    Dwarf_Die scope = *function;
    for (int depth = 0; depth < MAX_SCOPE_DEPTH && move_to_parent(units, &scope); depth++) {
        g_string_prepend(name, "::");
        linkage = dwarf_tag(&scope) == DW_TAG_subprogram ? linkage_name(&scope) : NULL;
        if (linkage) {
            g_autofree char *outer = function_name_demangle(linkage);
            g_string_prepend(name, outer);
            break;
        }
        const char *part = dwarf_diename(&scope);
        if (!part && dwarf_tag(&scope) == DW_TAG_namespace)
            part = "(anonymous namespace)";
        else if (!part)
            part = g_str_has_prefix(name->str, "::operator()") ? "{lambda}" : "{unnamed type}";
        g_string_prepend(name, part);
    }
    return g_string_free(name, FALSE);
}
