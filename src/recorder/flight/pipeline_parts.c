#include "recorder/flight/pipeline_parts.h"

#define AT(member) offsetof(PipelinePart, member)

size_t pipeline_part_strings(PartKind kind, const size_t **offsets)
{
    static const struct {
        size_t count;
        size_t offsets[4];
    } strings[] = {
        [PART_ELEMENT] = {4,
                          {AT(element.name), AT(element.path), AT(element.factory),
                           AT(element.properties)}},
        [PART_LINK] = {3, {AT(link.from_pad), AT(link.to_pad), AT(link.caps)}},
        [PART_STREAM] = {1, {AT(stream.name)}},
    };
    *offsets = strings[kind].offsets;
    return strings[kind].count;
}

static gboolean has_ended(G_GNUC_UNUSED void *id, void *value, void *time_ns)
{
    const PipelinePart *part = value;
    return part->kind == PART_ELEMENT && part->element.end_ns &&
           part->element.end_ns < *(const int64_t *)time_ns;
}

static bool is_gone(GHashTable *parts, uint32_t id)
{
    return id && !g_hash_table_contains(parts, GUINT_TO_POINTER(id));
}

static gboolean has_lost_element(G_GNUC_UNUSED void *id, void *value, void *parts)
{
    const PipelinePart *part = value;
    if (part->kind == PART_LINK)
        return is_gone(parts, part->link.from_id) || is_gone(parts, part->link.to_id);
    return part->kind == PART_STREAM && is_gone(parts, part->stream.element_id);
}

void pipeline_parts_forget(GHashTable *parts, int64_t time_ns)
{
    if (g_hash_table_foreach_remove(parts, has_ended, &time_ns))
        g_hash_table_foreach_remove(parts, has_lost_element, parts);
}

void pipeline_parts_write(GHashTable *parts, Sink *sink)
{
    GHashTableIter iterator;
    g_hash_table_iter_init(&iterator, parts);
    for (void *part; g_hash_table_iter_next(&iterator, NULL, &part);)
        sink->pipeline_part(sink, part);
}
