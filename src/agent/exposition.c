#include "agent/exposition.h"

#include <stdbool.h>

#include "base/text.h"

#define OVERFLOW_LABELS "overflow=\"true\""

static const double bounds_s[] = {1e-5,  2.5e-5, 5e-5, 1e-4, 2.5e-4, 5e-4, 1e-3, 2.5e-3, 5e-3, 0.01,
                                  0.025, 0.05,   0.1,  0.25, 0.5,    1,    2.5,  5,      10};

typedef struct {
    char *state;
    double value;
    double count;
    bool is_fresh; /* it has a point in this round */
    int64_t lifetime_ns;
    int64_t updated_ns;
    double buckets[]; /* a histogram's, one for each bound */
} Series;

typedef struct {
    FamilyType type;
    char *help;
    GTree *series; /* by labels as they are written, so no two can read the same */
} Members;

struct Exposition {
    GTree *families; /* name to Members */
};

void labels_append(GString *labels, const char *name, const char *value)
{
    if (!value || !*value)
        return;
    g_autofree char *cut = g_strndup(value, strnlen(value, EXPOSITION_MAX_LABEL_BYTES));
    g_autofree char *printable = text_printable(cut);
    g_string_append_printf(labels, "%s%s=\"", labels->len ? "," : "", name);
    for (const char *next = printable; *next; next++) {
        if (*next == '\\' || *next == '"')
            g_string_append_c(labels, '\\');
        g_string_append_c(labels, *next);
    }
    g_string_append_c(labels, '"');
}

static int compare_texts(const void *a, const void *b, G_GNUC_UNUSED void *data)
{
    return strcmp(a, b);
}

static void free_series(void *series)
{
    g_free(((Series *)series)->state);
    g_free(series);
}

static void free_members(void *data)
{
    Members *members = data;
    g_tree_unref(members->series);
    g_free(members->help);
    g_free(members);
}

Exposition *exposition_new(void)
{
    Exposition *exposition = g_new(Exposition, 1);
    exposition->families = g_tree_new_full(compare_texts, NULL, g_free, free_members);
    return exposition;
}

void exposition_free(Exposition *exposition)
{
    g_tree_unref(exposition->families);
    g_free(exposition);
}

static Members *find_members(Exposition *exposition, const Family *family)
{
    Members *members = g_tree_lookup(exposition->families, family->name);
    if (!members) {
        members = g_new(Members, 1);
        *members = (Members){family->type, g_strdup(family->help),
                             g_tree_new_full(compare_texts, NULL, g_free, free_series)};
        g_tree_insert(exposition->families, g_strdup(family->name), members);
    }
    return members;
}

static int series_limit(const Members *members)
{
    return members->type == FAMILY_HISTOGRAM ? EXPOSITION_MAX_HISTOGRAMS : EXPOSITION_MAX_SERIES;
}

static Series *find_series(Members *members, const char *labels)
{
    Series *series = g_tree_lookup(members->series, labels);
    if (!series && g_tree_nnodes(members->series) >= series_limit(members)) {
        if (members->type == FAMILY_GAUGE)
            return NULL;
        labels = OVERFLOW_LABELS;
        series = g_tree_lookup(members->series, labels);
    }
    if (!series) {
        bool has_buckets = members->type == FAMILY_HISTOGRAM;
        series = g_malloc0(sizeof(Series) + (has_buckets ? sizeof bounds_s : 0));
        g_tree_insert(members->series, g_strdup(labels), series);
    }
    return series;
}

void exposition_add(Exposition *exposition, const Family *family, const Point *point)
{
    Members *members = find_members(exposition, family);
    Series *series = find_series(members, point->labels ? point->labels : "");
    if (!series)
        return;
    if (members->type == FAMILY_GAUGE && !series->is_fresh)
        series->value = series->count = 0;
    series->value += members->type == FAMILY_GAUGE ? point->value : MAX(point->value, 0);
    series->count += point->count;
    for (size_t i = 0; members->type == FAMILY_HISTOGRAM && i < G_N_ELEMENTS(bounds_s); i++)
        series->buckets[i] += point->value <= bounds_s[i] * point->count ? point->count : 0;
    g_free(series->state);
    series->state = g_strdup(point->state);
    series->lifetime_ns = point->lifetime_ns;
    series->is_fresh = true;
}

typedef struct {
    int64_t now_ns;
    bool is_crowded;
    GPtrArray *ended; /* labels */
} Sweep;

static gboolean age_series(void *labels, void *value, void *data)
{
    Series *series = value;
    Sweep *sweep = data;
    if (series->is_fresh)
        series->updated_ns = sweep->now_ns;
    else if (sweep->is_crowded || sweep->now_ns - series->updated_ns >= series->lifetime_ns)
        g_ptr_array_add(sweep->ended, labels);
    series->is_fresh = false;
    return FALSE;
}

static gboolean age_family(G_GNUC_UNUSED void *name, void *value, void *now_ns)
{
    Members *members = value;
    g_autoptr(GPtrArray) ended = g_ptr_array_new();
    /* Or the names of processes long gone would keep a new service out. */
    bool is_crowded = g_tree_nnodes(members->series) >= series_limit(members);
    g_tree_foreach(members->series, age_series, &(Sweep){*(int64_t *)now_ns, is_crowded, ended});
    for (guint i = 0; i < ended->len; i++)
        g_tree_remove(members->series, ended->pdata[i]);
    return FALSE;
}

void exposition_end_round(Exposition *exposition, int64_t now_ns)
{
    g_tree_foreach(exposition->families, age_family, &now_ns);
}

typedef struct {
    FILE *stream;
    const char *name;
    FamilyType type;
} Writer;

static void write_line(const Writer *writer, const char *suffix, const char *labels,
                       const char *more, double value)
{
    char number[G_ASCII_DTOSTR_BUF_SIZE];
    g_ascii_formatd(number, sizeof number, "%.15g", value);
    if (*labels || *more)
        fprintf(writer->stream, "%s%s{%s%s%s} %s\n", writer->name, suffix, labels,
                *labels && *more ? "," : "", more, number);
    else
        fprintf(writer->stream, "%s%s %s\n", writer->name, suffix, number);
}

static void write_buckets(const Writer *writer, const char *labels, const Series *series)
{
    for (size_t i = 0; i < G_N_ELEMENTS(bounds_s); i++) {
        char number[G_ASCII_DTOSTR_BUF_SIZE];
        g_autofree char *bound =
            g_strdup_printf("le=\"%s\"", g_ascii_formatd(number, sizeof number, "%g", bounds_s[i]));
        write_line(writer, "_bucket", labels, bound, series->buckets[i]);
    }
    write_line(writer, "_bucket", labels, "le=\"+Inf\"", series->count);
}

static gboolean write_series(void *labels, void *value, void *data)
{
    const Series *series = value;
    const Writer *writer = data;
    if (writer->type == FAMILY_HISTOGRAM)
        write_buckets(writer, labels, series);
    if (writer->type == FAMILY_HISTOGRAM || writer->type == FAMILY_SUMMARY) {
        write_line(writer, "_sum", labels, "", series->value);
        write_line(writer, "_count", labels, "", series->count);
    } else {
        bool is_mean = writer->type == FAMILY_GAUGE && series->count > 0;
        write_line(writer, "", labels, series->state ? series->state : "",
                   is_mean ? series->value / series->count : series->value);
    }
    return FALSE;
}

static gboolean write_family(void *name, void *value, void *stream)
{
    static const char *const types[] = {"counter", "gauge", "summary", "histogram"};
    const Members *members = value;
    if (g_tree_nnodes(members->series))
        fprintf(stream, "# HELP %s %s\n# TYPE %s %s\n", (char *)name, members->help, (char *)name,
                types[members->type]);
    g_tree_foreach(members->series, write_series, &(Writer){stream, name, members->type});
    return FALSE;
}

void exposition_write(const Exposition *exposition, FILE *stream)
{
    g_tree_foreach(exposition->families, write_family, stream);
}
