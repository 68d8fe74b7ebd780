#include "capture/system/interrupts.h"

#define MAX_CPUS 8192

typedef struct {
    uint32_t total;
    bool has_grown;
    int64_t first_read_ns;
    int64_t read_ns;
} Cell;

struct InterruptTable {
    SubjectKind kind;
    GHashTable *rows; /* by name, an array of Cell by CPU */
};

InterruptTable *interrupt_table_new(SubjectKind kind)
{
    InterruptTable *table = g_new(InterruptTable, 1);
    *table = (InterruptTable){kind, g_hash_table_new_full(g_str_hash, g_str_equal, g_free,
                                                          (GDestroyNotify)g_array_unref)};
    return table;
}

void interrupt_table_free(InterruptTable *table)
{
    g_hash_table_unref(table->rows);
    g_free(table);
}

static void read_cell(Round *round, const SeriesSubject *subject, Cell *cell, uint32_t total)
{
    MetricId metric = subject->kind == SUBJECT_IRQ ? IRQ_COUNT : SOFTIRQ_COUNT;
    int64_t growth = growth_in_32_bits((int64_t)total - cell->total);
    if (cell->read_ns != round->start_ns || round->start_ns == round->end_ns || growth < 0) {
        cell->first_read_ns = round->end_ns;
    } else if (growth || cell->has_grown) {
        if (!cell->has_grown) {
            Round before = *round;
            before.start_ns = cell->first_read_ns;
            before.end_ns = round->start_ns;
            round_add(&before, subject, metric, 0);
        }
        cell->has_grown = true;
        round_add(round, subject, metric, growth);
    }
    cell->total = total;
    cell->read_ns = round->end_ns;
}

/* After its counts, a device's line has its controller and trigger, and then, past a wider gap,
 * its handlers. The CPU's own interrupts have only a description. */
static void read_row(InterruptTable *table, Round *round, char *line, const GArray *cpus,
                     uint64_t *totals)
{
    const char *name = g_strchug(strsep(&line, ":"));
    /* ERR and MIS are one count for all CPUs. */
    if (!line || scan_numbers(&line, totals, cpus->len) < cpus->len)
        return;
    const char *gap = g_strrstr(g_strstrip(line), "  ");
    SeriesSubject subject = {table->kind, name, gap ? gap + 2 : line};
    GArray *cells = g_hash_table_lookup(table->rows, name);
    if (!cells) {
        cells = g_array_new(FALSE, TRUE, sizeof(Cell));
        g_hash_table_insert(table->rows, g_strdup(name), cells);
    }
    for (guint i = 0; i < cpus->len; i++) {
        guint cpu = g_array_index(cpus, guint, i);
        if (cells->len <= cpu)
            g_array_set_size(cells, cpu + 1);
        round->cpu = (int32_t)cpu;
        read_cell(round, &subject, &g_array_index(cells, Cell, cpu), (uint32_t)totals[i]);
    }
    round->cpu = -1;
}

void interrupt_table_read(InterruptTable *table, Round *round)
{
    char *text = system_files_text(round->files, "proc/%s",
                                   table->kind == SUBJECT_IRQ ? "interrupts" : "softirqs");
    /* The heading names the columns, since an offline CPU may have none. */
    g_autoptr(GArray) cpus = g_array_new(FALSE, FALSE, sizeof(guint));
    for (char *heading = scan_line(&text), *word;
         heading && g_str_has_prefix(word = scan_word(&heading), "CPU");) {
        guint cpu = MIN(g_ascii_strtoull(word + 3, NULL, 10), MAX_CPUS);
        g_array_append_val(cpus, cpu);
    }
    g_autofree uint64_t *totals = g_new(uint64_t, cpus->len);
    for (char *line; (line = scan_line(&text));)
        read_row(table, round, line, cpus, totals);
}
