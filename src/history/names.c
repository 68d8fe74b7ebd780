#include "history/names.h"

#include <string.h>

/* clang-format off */
#define TEXT {NAMES_TEXTS, LESS_NOTHING}
#define NEW_TEXT {NAMES_TEXTS, LESS_PREVIOUS}
#define NUMBER {HOLDS_NUMBER, LESS_NOTHING}
#define RISING {HOLDS_NUMBER, LESS_PREVIOUS}

const Layout name_layouts[NAMES_KIND_COUNT] = {
    [NAMES_TEXTS] = {sizeof(char *), sizeof(char *), {NUMBER}},
    [NAMES_TASKS] = {sizeof(TaskEntry), 4, {TEXT, TEXT, TEXT, TEXT, NEW_TEXT, TEXT, RISING, RISING}},
    [NAMES_FRAMES] = {sizeof(FrameEntry), 4, {TEXT, NEW_TEXT, TEXT, NUMBER, NUMBER, NUMBER}},
    [NAMES_STACKS] = {sizeof(StackEntry), 4,
                      {{NAMES_STACKS, LESS_OWN_ID}, {NAMES_FRAMES, LESS_PREVIOUS}, NUMBER}},
    [NAMES_SERIES] = {sizeof(SeriesEntry), 4,
                      {NEW_TEXT, TEXT, TEXT, TEXT, NUMBER, NUMBER, NUMBER, NUMBER}},
};
/* clang-format on */

Names *names_new(void)
{
    Names *names = g_new0(Names, 1);
    names->texts = g_string_chunk_new(16 << 10);
    for (Holds kind = 0; kind < NAMES_KIND_COUNT; kind++) {
        NameTable *table = &names->tables[kind];
        table->entries = g_array_new(FALSE, TRUE, name_layouts[kind].row_bytes);
        table->stored_count = g_array_set_size(table->entries, 1)->len;
    }
    g_array_index(names->tables[NAMES_TEXTS].entries, const char *, 0) = "";
    return names;
}

void names_free(Names *names)
{
    for (Holds kind = 0; kind < NAMES_KIND_COUNT; kind++) {
        g_array_unref(names->tables[kind].entries);
        g_free(names->tables[kind].slots);
    }
    g_string_chunk_free(names->texts);
    g_free(names);
}

static uint64_t hash_entry(Holds kind, const void *entry)
{
    const uint64_t spreader = UINT64_C(0x9e3779b97f4a7c15);
    if (kind == NAMES_TEXTS)
        return g_str_hash(*(const char *const *)entry) * spreader >> 32;
    uint64_t hash = 0;
    for (size_t i = 0; i < name_layouts[kind].row_bytes / sizeof(uint32_t); i++) {
        hash = (hash ^ ((const uint32_t *)entry)[i]) * spreader;
        hash ^= hash >> 32;
    }
    return hash;
}

static uint32_t *find_slot(const Names *names, Holds kind, const void *entry)
{
    const NameTable *table = &names->tables[kind];
    for (uint64_t position = hash_entry(kind, entry);; position++) {
        uint32_t *slot = &table->slots[position & (table->slot_count - 1)];
        const void *known = names_entry(names, kind, *slot);
        if (!*slot ||
            (kind == NAMES_TEXTS ? g_str_equal(*(char *const *)known, *(char *const *)entry)
                                 : memcmp(known, entry, name_layouts[kind].row_bytes) == 0))
            return slot;
    }
}

/* Entries are not compared here, which would cost a cache miss for each. */
static void grow(NameTable *table, const Names *names, Holds kind)
{
    table->slot_count = MAX(64, 2 * table->slot_count);
    g_free(table->slots);
    table->slots = g_new0(uint32_t, table->slot_count);
    for (uint32_t id = 1; id < table->entries->len; id++) {
        uint64_t position = hash_entry(kind, names_entry(names, kind, id));
        while (table->slots[position & (table->slot_count - 1)])
            position++;
        table->slots[position & (table->slot_count - 1)] = id;
    }
}

static uint32_t *claim_slot(Names *names, Holds kind, const void *entry)
{
    NameTable *table = &names->tables[kind];
    if (2 * (size_t)table->entries->len > table->slot_count)
        grow(table, names, kind);
    return find_slot(names, kind, entry);
}

uint32_t names_intern(Names *names, Holds kind, const void *entry)
{
    uint32_t *slot = claim_slot(names, kind, entry);
    if (!*slot)
        *slot = g_array_append_vals(names->tables[kind].entries, entry, 1)->len - 1;
    return *slot;
}

void names_append_text(Names *names, const char *text)
{
    const char *copy = g_string_chunk_insert(names->texts, text);
    g_array_append_val(names->tables[NAMES_TEXTS].entries, copy);
    names->text_bytes += strlen(text) + 1;
}

uint32_t names_intern_text(Names *names, const char *text)
{
    if (!*text)
        return 0;
    uint32_t *slot = claim_slot(names, NAMES_TEXTS, (const void *)&text);
    if (!*slot) {
        *slot = names->tables[NAMES_TEXTS].entries->len;
        names_append_text(names, text);
    }
    return *slot;
}

size_t names_memory_bytes(const Names *names)
{
    size_t size_bytes = names->text_bytes;
    for (Holds kind = 0; kind < NAMES_KIND_COUNT; kind++) {
        const NameTable *table = &names->tables[kind];
        size_bytes += table->entries->len * name_layouts[kind].row_bytes +
                      table->slot_count * sizeof *table->slots;
    }
    return size_bytes;
}

struct Translation {
    const Names *source;
    Names *target;
    GArray *ids[NAMES_KIND_COUNT]; /* the target's, by the source's; 0 until it is asked for */
    GArray *callees;               /* stacks that wait for their callers' ids */
};

Translation *translation_new(const Names *source, Names *target)
{
    Translation *translation = g_new(Translation, 1);
    *translation =
        (Translation){source, target, .callees = g_array_new(FALSE, FALSE, sizeof(uint32_t))};
    for (Holds kind = 0; kind < NAMES_KIND_COUNT; kind++)
        translation->ids[kind] = g_array_new(FALSE, TRUE, sizeof(uint32_t));
    return translation;
}

void translation_free(Translation *translation)
{
    for (Holds kind = 0; kind < NAMES_KIND_COUNT; kind++)
        g_array_unref(translation->ids[kind]);
    g_array_unref(translation->callees);
    g_free(translation);
}

static uint32_t *translated(Translation *translation, Holds kind, uint32_t id)
{
    GArray *ids = translation->ids[kind];
    if (id >= ids->len)
        g_array_set_size(ids, translation->source->tables[kind].entries->len);
    return &g_array_index(ids, uint32_t, id);
}

static uint32_t translate_text(Translation *translation, uint32_t id)
{
    uint32_t *known = translated(translation, NAMES_TEXTS, id);
    if (!*known)
        *known = names_intern_text(translation->target, names_text(translation->source, id));
    return *known;
}

/* Of a kind that refers only to texts. */
static uint32_t translate_entry(Translation *translation, Holds kind, uint32_t id)
{
    uint32_t *known = translated(translation, kind, id);
    if (*known || !id)
        return *known;
    const Layout *layout = &name_layouts[kind];
    uint32_t cells[LAYOUT_MAX_COLUMNS] = {0};
    memcpy(cells, names_entry(translation->source, kind, id), layout->row_bytes);
    for (size_t i = 0; i < layout->row_bytes / sizeof *cells; i++) {
        if (layout->columns[i].holds == NAMES_TEXTS)
            cells[i] = translate_text(translation, cells[i]);
    }
    return *known = names_intern(translation->target, kind, cells);
}

/* A new stack's frames get ids in a row, so a callee mostly follows its caller. Looking there
 * spares the two cache misses of a search. */
static uint32_t intern_callee(Names *names, const StackEntry *entry)
{
    uint32_t next = entry->caller_id + 1;
    bool follows = next < names->tables[NAMES_STACKS].entries->len &&
                   memcmp(names_entry(names, NAMES_STACKS, next), entry, sizeof *entry) == 0;
    return follows ? next : names_intern(names, NAMES_STACKS, entry);
}

static uint32_t translate_stack(Translation *translation, uint32_t id)
{
    GArray *callees = translation->callees;
    while (id && !*translated(translation, NAMES_STACKS, id)) {
        g_array_append_val(callees, id);
        id = ((const StackEntry *)names_entry(translation->source, NAMES_STACKS, id))->caller_id;
    }
    uint32_t result = *translated(translation, NAMES_STACKS, id);
    for (; callees->len; callees->len--) {
        id = g_array_index(callees, uint32_t, callees->len - 1);
        const StackEntry *old = names_entry(translation->source, NAMES_STACKS, id);
        StackEntry entry = {result, translate_entry(translation, NAMES_FRAMES, old->frame_id),
                            old->end};
        result = intern_callee(translation->target, &entry);
        *translated(translation, NAMES_STACKS, id) = result;
    }
    return result;
}

void translation_prefetch(const Translation *translation, uint32_t stack_id)
{
    const GArray *ids = translation->ids[NAMES_STACKS];
    if (stack_id < ids->len)
        __builtin_prefetch(&g_array_index(ids, uint32_t, stack_id));
}

uint32_t translate(Translation *translation, Holds kind, uint32_t id)
{
    const GArray *ids = translation->ids[kind];
    if (id < ids->len && g_array_index(ids, uint32_t, id))
        return g_array_index(ids, uint32_t, id);
    return kind == NAMES_STACKS  ? translate_stack(translation, id)
           : kind == NAMES_TEXTS ? translate_text(translation, id)
                                 : translate_entry(translation, kind, id);
}
