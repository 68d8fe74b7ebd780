#include "capture/jitter/machine_counts.h"

#include <inttypes.h>

#include "model/jitter.h"

/* The fields of an interface's line in /proc/net/dev, after its name. */
enum {
    DEVICE_RECEIVE_DROPS = 3,
    DEVICE_TRANSMIT_DROPS = 11,
};

typedef struct {
    GArray *totals;   /* uint64_t; an interrupt has one for each CPU */
    bool wraps;       /* at 32 bits */
    char *annotation; /* follows the count in the property; may be NULL */
} Count;

struct MachineCounts {
    GHashTable *by_key;
};

static void free_count(void *data)
{
    Count *count = data;
    g_array_unref(count->totals);
    g_free(count->annotation);
    g_free(count);
}

static Count *add_count(MachineCounts *counts, const char *prefix, const char *name)
{
    Count *count = g_new0(Count, 1);
    count->totals = g_array_new(FALSE, FALSE, sizeof(uint64_t));
    g_hash_table_insert(counts->by_key, g_strconcat(prefix, name, NULL), count);
    return count;
}

static void add_total(Count *count, const char *digits)
{
    g_array_append_vals(count->totals, &(uint64_t){g_ascii_strtoull(digits, NULL, 10)}, 1);
}

static char **read_lines(const char *proc, const char *name)
{
    g_autofree char *path = g_build_filename(proc, name, NULL), *text = NULL;
    return g_strsplit(g_file_get_contents(path, &text, NULL, NULL) ? text : "", "\n", -1);
}

static char **split_words(char *line)
{
    return g_regex_split_simple("\\s+", g_strstrip(line), G_REGEX_RAW, 0);
}

/* The CPUs that it goes to, or else those that it may go to. */
static char *read_affinity(const char *proc, const char *irq)
{
    static const char *const files[] = {"effective_affinity_list", "smp_affinity_list"};
    for (size_t i = 0; i < G_N_ELEMENTS(files); i++) {
        g_autofree char *name = g_build_filename("irq", irq, files[i], NULL);
        g_auto(GStrv) lines = read_lines(proc, name);
        if (lines[0] && *lines[0])
            return g_strdup(lines[0]);
    }
    return g_strdup(JITTER_NO_AFFINITY);
}

/* After its counts, a device's line has its controller and trigger, and then, past a wider gap,
 * its handlers. The CPU's own interrupts have only a description. */
static void read_interrupt(MachineCounts *counts, const char *proc, char *line, guint cpu_count)
{
    char *rest = strchr(line, ':');
    if (!rest)
        return;
    *rest++ = '\0';
    Count *count = add_count(counts, JITTER_IRQ_PREFIX, g_strstrip(line));
    count->wraps = true;
    while (count->totals->len < cpu_count && g_ascii_isdigit(*g_strchug(rest))) {
        add_total(count, rest);
        rest += strspn(rest, "0123456789");
    }
    char *gap = g_strrstr(g_strstrip(rest), "  ");
    g_autofree char *affinity = read_affinity(proc, line);
    count->annotation = g_strconcat(affinity, " ", gap ? gap + 2 : rest, NULL);
}

static void read_interrupts(MachineCounts *counts, const char *proc)
{
    g_auto(GStrv) lines = read_lines(proc, "interrupts");
    g_auto(GStrv) cpus = lines[0] ? split_words(lines[0]) : NULL;
    for (guint i = 1; cpus && lines[i]; i++)
        read_interrupt(counts, proc, lines[i], g_strv_length(cpus));
}

/* Each protocol has a line of names, and then one of values. */
static void read_retransmits(MachineCounts *counts, const char *proc)
{
    g_auto(GStrv) lines = read_lines(proc, "net/snmp");
    for (char **line = lines; line[0] && line[1]; line++) {
        if (!g_str_has_prefix(line[0], "Tcp:") || !g_str_has_prefix(line[1], "Tcp:"))
            continue;
        g_auto(GStrv) names = split_words(line[0]);
        g_auto(GStrv) values = split_words(line[1]);
        for (guint i = 0; names[i] && values[i]; i++) {
            if (g_str_equal(names[i], "RetransSegs"))
                add_total(add_count(counts, JITTER_RETRANSMITS, ""), values[i]);
        }
    }
}

static void read_drops(MachineCounts *counts, const char *proc)
{
    g_auto(GStrv) lines = read_lines(proc, "net/dev");
    for (char **line = lines; *line; line++) {
        g_auto(GStrv) halves = g_strsplit(*line, ":", 2);
        g_auto(GStrv) fields = g_strv_length(halves) == 2 ? split_words(halves[1]) : NULL;
        if (!fields || g_strv_length(fields) <= DEVICE_TRANSMIT_DROPS)
            continue;
        Count *count = add_count(counts, JITTER_DROPS_PREFIX, g_strstrip(halves[0]));
        add_total(count, fields[DEVICE_RECEIVE_DROPS]);
        add_total(count, fields[DEVICE_TRANSMIT_DROPS]);
    }
}

MachineCounts *machine_counts_read(const char *proc)
{
    MachineCounts *counts = g_new(MachineCounts, 1);
    counts->by_key = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, free_count);
    read_interrupts(counts, proc);
    read_retransmits(counts, proc);
    read_drops(counts, proc);
    return counts;
}

void machine_counts_free(MachineCounts *counts)
{
    g_hash_table_unref(counts->by_key);
    g_free(counts);
}

/* A total that fell without wrapping was reset, and counts from zero. */
static uint64_t count_between(const Count *before, const Count *after)
{
    uint64_t sum = 0;
    for (guint i = 0; i < after->totals->len; i++) {
        uint64_t first = before ? g_array_index(before->totals, uint64_t, i) : 0;
        uint64_t last = g_array_index(after->totals, uint64_t, i);
        sum += last >= first ? last - first : after->wraps ? (uint32_t)(last - first) : last;
    }
    return sum;
}

void machine_counts_store(const MachineCounts *before, const MachineCounts *after, Sink *sink)
{
    GHashTableIter iterator;
    g_hash_table_iter_init(&iterator, after->by_key);
    for (void *key, *value; g_hash_table_iter_next(&iterator, &key, &value);) {
        const Count *first = g_hash_table_lookup(before->by_key, key), *last = value;
        if (first && first->totals->len != last->totals->len)
            continue; /* a CPU came or went, so the columns do not match */
        uint64_t count = count_between(first, last);
        g_autofree char *text =
            g_strdup_printf("%" PRIu64 "%s%s", count, last->annotation ? " " : "",
                            last->annotation ? last->annotation : "");
        if (count || !last->annotation)
            sink->property(sink, key, text);
    }
}
