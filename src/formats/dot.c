/* Pipelines as a Graphviz graph, with their figures on it. */
#include "analysis/pipeline/pipeline.h"
#include "base/error.h"
#include "base/text.h"
#include "base/units.h"
#include "formats/format.h"

/* Inside quotes. Graphviz reads entities and backslash escapes in labels. */
static void put_text(FILE *stream, const char *bytes)
{
    g_autofree char *text = text_printable(bytes);
    for (const char *at = text; *at; at++) {
        if (*at == '"' || *at == '\\')
            fputc('\\', stream);
        fputc(*at, stream);
        if (*at == '&')
            fputs("amp;", stream);
    }
}

static void put_times(FILE *stream, const char *label, const Times *times)
{
    if (times->count)
        fprintf(stream, "\\n%s %s, p95 %s", label, units_duration(times->mean_ns).text,
                units_duration(times->p95_ns).text);
}

static void put_figures(FILE *stream, const ElementFigures *figures)
{
    bool is_async = figures->manner == WORKS_ASYNCHRONOUSLY;
    if (figures->element->kind == ELEMENT_QUEUE)
        put_times(stream, "wait", &figures->transit);
    else
        put_times(stream, is_async ? "asynchronous: submit" : "own", &figures->own);
    if (is_async)
        put_times(stream, "in to out", &figures->transit);
    if (element_cpu_share(figures) != UNKNOWN)
        fprintf(stream, "\\n%.0f%% on a CPU", 100 * element_cpu_share(figures));
    if (queue_full_share(figures) != UNKNOWN)
        fprintf(stream, "\\n%.0f%% full, %.0f%% empty", 100 * queue_full_share(figures),
                100 * queue_empty_share(figures));
    if (figures->levels.dropped)
        fprintf(stream, "\\n%s dropped", units_count(figures->levels.dropped).text);
}

/* A subgraph may be opened again and again, so each element opens all its bins. Returns how many.
 */
static int open_bins(FILE *stream, const Recording *recording, const Element *element, int depth)
{
    const Element *bin =
        depth < MAX_BIN_DEPTH ? recording_element(recording, element->parent_id) : NULL;
    if (!bin)
        return depth;
    depth = open_bins(stream, recording, bin, depth + 1);
    fprintf(stream, "subgraph cluster_%u { label=\"", bin->id);
    put_text(stream, bin->name);
    fputs("\"; ", stream);
    return depth;
}

static void put_element(FILE *stream, const Pipelines *pipelines, const ElementFigures *figures,
                        bool is_bottleneck)
{
    const Element *element = figures->element;
    fputs("  ", stream);
    int depth = open_bins(stream, pipelines->filter->recording, element, 0);
    fprintf(stream, "e%u [label=\"", element->id);
    put_text(stream, element->name);
    fputs("\\n(", stream);
    put_text(stream, element->factory);
    fputs(is_bottleneck ? ")\\nbottleneck" : ")", stream);
    if (!(element->flags & ELEMENT_HIDDEN))
        put_figures(stream, figures);
    fputs("\", tooltip=\"", stream);
    g_autofree char *properties = g_strdelimit(g_strdup(element->properties), "\n", ' ');
    put_text(stream, properties);
    fprintf(stream, "\", fillcolor=\"%s\"];",
            is_bottleneck                    ? "#f4a6a0"
            : element->kind == ELEMENT_QUEUE ? "#dbe9f6"
                                             : "#f4f4f4");
    while (depth--)
        fputs(" }", stream);
    fputc('\n', stream);
}

static void put_link(FILE *stream, const LinkFigures *figures)
{
    const PadLink *link = figures->link;
    g_autofree char *media_type = g_strndup(link->caps, strcspn(link->caps, ","));
    fprintf(stream, "  e%u -> e%u [label=\"", link->from_id, link->to_id);
    put_text(stream, media_type);
    if (rate_fps(&figures->rate))
        fprintf(stream, "\\n%.1f fps", rate_fps(&figures->rate));
    if (figures->rate.bytes_ns)
        fprintf(stream, "\\n%s", units_bit_rate(whole(rate_bits_per_s(&figures->rate))).text);
    if (figures->latency.max_ns)
        fprintf(stream, "\\nlatency %s", units_duration(figures->latency.mean_ns).text);
    g_autofree char *tooltip =
        g_strdup_printf("%s to %s: %s", link->from_pad, link->to_pad, link->caps);
    fputs("\", tooltip=\"", stream);
    put_text(stream, tooltip);
    fputs("\"];\n", stream);
}

static bool write_dot(const Export *export, GError **error)
{
    g_autoptr(Pipelines) pipelines = pipelines_new(export->filter, error);
    if (!pipelines)
        return false;
    if (!pipelines->elements->len && !pipelines->queues->len)
        return fail(error, ERROR_INPUT, "dot draws pipelines, and %s. Record with --gst.",
                    export->filter->narrows ? "the filters leave none" : "the recording has none");
    g_autoptr(GHashTable) bottlenecks = g_hash_table_new(NULL, NULL);
    g_autoptr(GHashTable) drawn = g_hash_table_new(NULL, NULL);
    g_autoptr(GPtrArray) elements = g_ptr_array_copy(pipelines->elements, NULL, NULL);
    g_ptr_array_extend(elements, pipelines->queues, NULL, NULL);
    for (guint i = 0; i < pipelines->verdicts->len; i++)
        g_hash_table_add(bottlenecks,
                         (void *)g_array_index(pipelines->verdicts, Verdict, i).bottleneck);
    fputs("digraph pipelines {\n  rankdir=LR; fontname=sans; color=gray;\n"
          "  node [shape=box, style=\"rounded,filled\", fontname=sans, fontsize=10];\n"
          "  edge [fontname=sans, fontsize=9];\n",
          export->stream);
    for (guint i = 0; i < pipelines->links->len; i++) {
        LinkFigures *link = pipelines->links->pdata[i];
        if (!link->to)
            continue;
        g_ptr_array_add(elements, link->from);
        g_ptr_array_add(elements, link->to);
        put_link(export->stream, link);
    }
    for (guint i = 0; i < elements->len; i++) {
        if (g_hash_table_add(drawn, elements->pdata[i]))
            put_element(export->stream, pipelines, elements->pdata[i],
                        g_hash_table_contains(bottlenecks, elements->pdata[i]));
    }
    fputs("}\n", export->stream);
    return true;
}

const Format format_dot = {.name = "dot", .extensions = {".dot", ".gv"}, .write_events = write_dot};
