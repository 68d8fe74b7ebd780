#include "capture/bpf/kernel_tables.h"

#include <bpf/bpf.h>

struct KernelTables {
    int processes_fd;
    int chunks_fd;
    GBytes *rows;
    GBytes *rules;
    size_t row_count;
    size_t rule_count;
    GHashTable *chunks;    /* the keys of those loaded */
    GHashTable *processes; /* BpfProcess by PID, as the kernel has them */
};

KernelTables *kernel_tables_new(const BpfPrograms *programs, GError **error)
{
    g_autoptr(GBytes) rows = bpf_programs_map_array(programs->maps.rows, error);
    g_autoptr(GBytes) rules = rows ? bpf_programs_map_array(programs->maps.rules, error) : NULL;
    if (!rules)
        return NULL;
    KernelTables *tables = g_new(KernelTables, 1);
    *tables = (KernelTables){
        .processes_fd = bpf_map__fd(programs->maps.processes),
        .chunks_fd = bpf_map__fd(programs->maps.chunks),
        .rows = g_steal_pointer(&rows),
        .rules = g_steal_pointer(&rules),
        .chunks = g_hash_table_new(NULL, NULL),
        .processes = g_hash_table_new_full(NULL, NULL, NULL, g_free),
    };
    return tables;
}

void kernel_tables_free(KernelTables *tables)
{
    g_bytes_unref(tables->rows);
    g_bytes_unref(tables->rules);
    g_hash_table_unref(tables->chunks);
    g_hash_table_unref(tables->processes);
    g_free(tables);
}

static gboolean unload_chunk(void *key, G_GNUC_UNUSED void *value, void *tables)
{
    bpf_map_delete_elem(((KernelTables *)tables)->chunks_fd, &(uint64_t){GPOINTER_TO_SIZE(key)});
    return TRUE;
}

static void unload_all_chunks(KernelTables *tables)
{
    g_hash_table_foreach_remove(tables->chunks, unload_chunk, tables);
    tables->row_count = 0;
    /* A search that began before may still be reading the rows. It takes under a microsecond. */
    g_usleep(10 * G_TIME_SPAN_MILLISECOND);
}

void kernel_tables_add_chunk(KernelTables *tables, UnwindTables *source, const Frame *frame)
{
    if (frame->binary->kind != BINARY_ELF)
        return;
    const UnwindChunk *chunk = unwind_tables_chunk(source, frame);
    if (g_hash_table_contains(tables->chunks, GSIZE_TO_POINTER(chunk->key)))
        return;
    if (g_hash_table_size(tables->chunks) == BPF_MAX_CHUNKS ||
        tables->row_count + chunk->row_count > BPF_MAX_ROWS)
        unload_all_chunks(tables);

    const RuleSet *rules = unwind_tables_rules(source);
    memcpy((UnwindRule *)g_bytes_get_data(tables->rules, NULL) + tables->rule_count,
           rule_set_rules(rules) + tables->rule_count,
           (rule_set_count(rules) - tables->rule_count) * sizeof(UnwindRule));
    tables->rule_count = rule_set_count(rules);
    memcpy((UnwindRow *)g_bytes_get_data(tables->rows, NULL) + tables->row_count, chunk->rows,
           chunk->row_count * sizeof(UnwindRow));

    BpfChunk place = {tables->row_count, chunk->row_count};
    if (bpf_map_update_elem(tables->chunks_fd, &chunk->key, &place, BPF_ANY) == 0) {
        tables->row_count += chunk->row_count;
        g_hash_table_add(tables->chunks, GSIZE_TO_POINTER(chunk->key));
    }
}

static void withdraw(KernelTables *tables, int32_t pid)
{
    if (g_hash_table_remove(tables->processes, GINT_TO_POINTER(pid)))
        bpf_map_delete_elem(tables->processes_fd, &pid);
}

static bool overlaps(const BpfMapping *loaded, const Mapping *mapping)
{
    return loaded->start < mapping->end && mapping->start < loaded->end;
}

static bool is_same_code(const BpfMapping *loaded, const Mapping *mapping)
{
    return loaded->binary_id == kernel_tables_binary_id(mapping->binary) &&
           loaded->bias == mapping->bias;
}

/* Returns false if the process had it already. */
static bool insert_mapping(BpfProcess *process, const Mapping *mapping)
{
    BpfMapping *mappings = process->mappings;
    uint32_t first = 0;
    while (first < process->mapping_count && mappings[first].end <= mapping->start)
        first++;
    uint32_t last = first;
    while (last < process->mapping_count && overlaps(&mappings[last], mapping))
        last++;
    if (last > first && is_same_code(&mappings[first], mapping) &&
        mappings[first].start <= mapping->start && mappings[first].end >= mapping->end)
        return false;

    /* Once it is full, start again: the mappings that are still in use come back first. */
    if (last == first && process->mapping_count == BPF_MAX_MAPPINGS)
        process->mapping_count = first = last = 0;
    memmove(&mappings[first + 1], &mappings[last],
            (process->mapping_count - last) * sizeof *mappings);
    process->mapping_count += 1 + first - last;
    mappings[first] = (BpfMapping){mapping->start, mapping->end, mapping->bias,
                                   kernel_tables_binary_id(mapping->binary), 0};
    return true;
}

void kernel_tables_add_mapping(KernelTables *tables, int32_t pid, uint64_t identity,
                               const Mapping *mapping)
{
    BpfProcess *process = g_hash_table_lookup(tables->processes, GINT_TO_POINTER(pid));
    if (!process && g_hash_table_size(tables->processes) == BPF_MAX_PROCESSES)
        return;
    if (!process || process->identity != identity) {
        process = g_new0(BpfProcess, 1);
        process->identity = identity;
        g_hash_table_insert(tables->processes, GINT_TO_POINTER(pid), process);
    }
    if (insert_mapping(process, mapping) &&
        bpf_map_update_elem(tables->processes_fd, &pid, process, BPF_ANY) < 0)
        withdraw(tables, pid);
}

void kernel_tables_observe(void *data, int32_t pid, const Mapping *mapping)
{
    KernelTables *tables = data;
    const BpfProcess *process = g_hash_table_lookup(tables->processes, GINT_TO_POINTER(pid));
    bool is_stale = !mapping;
    for (uint32_t i = 0; process && !is_stale && i < process->mapping_count; i++)
        is_stale = overlaps(&process->mappings[i], mapping) &&
                   !is_same_code(&process->mappings[i], mapping);
    if (is_stale)
        withdraw(tables, pid);
}
