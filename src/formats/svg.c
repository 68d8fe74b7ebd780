/* A flame graph in one file, with its root at the top. The boxes written here serve viewers that
 * run no script. The script redraws them from the tree in <metadata>, which also has the frames
 * that only a zoom can show. web/flame_graph.js shares this file's geometry. */
#include "formats/svg.h"

#include <inttypes.h>

#include "analysis/call_tree.h"
#include "base/text.h"
#include "base/units.h"
#include "formats/flame_graph_script.h"
#include "formats/format.h"

#define WIDTH_PX 1200
#define MARGIN_PX 10
#define HEADER_PX 84
#define ROW_PX 17
#define CHARACTER_PX 7.3
#define NARROWEST_BOX_PX 1.0
/* Past this, the lightest frames are left out of the file. */
#define MAX_FRAMES 400000

static const char style[] =
    "text{font:12px monospace;fill:#111}#heading{font:bold 16px sans-serif}"
    "#summary{font:12px sans-serif;fill:#555}#matched{font:12px sans-serif;text-anchor:end}"
    "#frames g{cursor:pointer}#frames g:hover rect{stroke:#111}#frames text{pointer-events:none}"
    ".match rect{fill:#e67df0}.ancestor{opacity:.55}"
    "input{box-sizing:border-box;width:100%;height:100%}";

typedef struct {
    const Profile *profile;
    const CallTree *tree;
    const char *unit;
    const int64_t *before; /* each node's earlier total, in a differential graph; otherwise NULL */
} Graph;

static void put_text(FILE *stream, const char *text, size_t length)
{
    for (size_t i = 0; i < length; i++) {
        if (strchr("<>&", text[i]))
            fputs(text[i] == '<' ? "&lt;" : text[i] == '>' ? "&gt;" : "&amp;", stream);
        else
            putc_unlocked(text[i], stream);
    }
}

/* The hue tells the kind; the name varies it, so that neighbours differ and reruns do not. */
static void put_kind_colour(FILE *stream, Function function)
{
    static const uint8_t bases[][3] = {
        [FUNCTION_NATIVE] = {235, 135, 65},   [FUNCTION_INLINED] = {235, 190, 90},
        [FUNCTION_UNNAMED] = {205, 160, 130}, [FUNCTION_KERNEL] = {110, 160, 215},
        [FUNCTION_SCRIPT] = {115, 185, 110},  [FUNCTION_MARKER] = {190, 190, 190},
    };
    const uint8_t *base = bases[function.kind];
    unsigned shade = (g_str_hash(function.name) * 2654435761U >> 16) % 40;
    fprintf(stream, "#%02x%02x%02x", base[0] + shade / 2, base[1] + shade, base[2] + shade);
}

static int64_t total_before(const Graph *graph, const CallNode *node)
{
    return graph->before[node - call_tree_node(graph->tree, 0)];
}

/* Red has grown and blue has shrunk. Doubling or halving gives the full colour. */
static void put_colour(FILE *stream, const Graph *graph, const CallNode *node)
{
    if (!graph->before) {
        put_kind_colour(stream, call_tree_function(graph->tree, node));
        return;
    }
    double doublings = log2((double)node->total / (double)MAX(total_before(graph, node), 1));
    unsigned faded = 225 - (unsigned)(125 * fmin(fabs(doublings), 1));
    fprintf(stream, "#%02x%02x%02x", doublings > 0 ? 240 : faded, faded,
            doublings < 0 ? 240 : faded);
}

static void put_name(FILE *stream, const Graph *graph, const CallNode *node)
{
    const char *name = call_tree_function(graph->tree, node).name;
    put_text(stream, name, strlen(name));
    if (graph->before && total_before(graph, node))
        fprintf(stream, " [%+.1f%%]",
                100.0 * (double)node->total / (double)total_before(graph, node) - 100);
    else if (graph->before)
        fputs(" [new]", stream);
}

static UnitsText describe_weight(const char *unit, int64_t weight)
{
    UnitsText text = profile_format(unit, weight);
    if (g_str_equal(unit, "samples"))
        g_strlcat(text.text, weight == 1 ? " sample" : " samples", sizeof text.text);
    if (g_str_equal(unit, "events"))
        g_strlcat(text.text, weight == 1 ? " event" : " events", sizeof text.text);
    return text;
}

static double width_px(const CallTree *tree, int64_t weight)
{
    int64_t total = call_tree_node(tree, 0)->total;
    return total ? (double)weight / (double)total * (WIDTH_PX - 2 * MARGIN_PX) : 0;
}

static bool is_drawn(const CallTree *tree, const CallNode *node)
{
    return width_px(tree, node->total) >= NARROWEST_BOX_PX;
}

static void put_box(FILE *stream, const Graph *graph, const CallNode *node, int64_t start,
                    guint depth)
{
    const CallTree *tree = graph->tree;
    Function function = call_tree_function(tree, node);
    double x = MARGIN_PX + width_px(tree, start), width = width_px(tree, node->total);
    guint y = HEADER_PX + depth * ROW_PX;
    fputs("<g><title>", stream);
    put_name(stream, graph, node);
    fprintf(stream, " (%s, %.2f%%)</title>", describe_weight(graph->unit, node->total).text,
            100 * width / (WIDTH_PX - 2 * MARGIN_PX));
    fprintf(stream, "<rect x=\"%.1f\" y=\"%u\" width=\"%.1f\" height=\"%d\" fill=\"", x, y,
            width - 0.5, ROW_PX - 1);
    put_colour(stream, graph, node);
    fputs("\"/>", stream);
    long room = (long)((width - 6) / CHARACTER_PX);
    if (room >= 3) {
        bool fits = g_utf8_strlen(function.name, -1) <= room;
        fprintf(stream, "<text x=\"%.1f\" y=\"%u\">", x + 3, y + 12);
        put_text(stream, function.name,
                 fits
                     ? strlen(function.name)
                     : (size_t)(g_utf8_offset_to_pointer(function.name, room - 1) - function.name));
        fputs(fits ? "</text>" : "…</text>", stream);
    }
    fputs("</g>\n", stream);
}

static void put_boxes(FILE *stream, const Graph *graph, guint row_count)
{
    const CallTree *tree = graph->tree;
    g_autofree int64_t *starts = g_new0(int64_t, row_count + 2); /* of the next box, by depth */
    guint depth = 0;
    fputs("<g id=\"frames\">\n", stream);
    for (const CallNode *node = call_tree_node(tree, 0); node;
         node = call_tree_next(tree, node, is_drawn(tree, node), &depth)) {
        if (is_drawn(tree, node))
            put_box(stream, graph, node, starts[depth], depth);
        starts[depth + 1] = starts[depth];
        starts[depth] += node->total;
    }
    fputs("</g>\n", stream);
}

static guint count_rows(const CallTree *tree)
{
    guint depth = 0, row_count = 0;
    for (const CallNode *node = call_tree_node(tree, 0); node;
         node = call_tree_next(tree, node, is_drawn(tree, node), &depth))
        row_count = MAX(row_count, depth + is_drawn(tree, node));
    return row_count;
}

/* #tree has "depth name weight" for each node, depth first; a name of -1 is a gap, where frames
 * were left out. #names has a line for each name: its colour, then its text. In a differential
 * graph each node has its own. */
static void put_tree(FILE *stream, const Graph *graph)
{
    const CallTree *tree = graph->tree;
    int64_t lightest = call_tree_lightest_kept(tree, MAX_FRAMES);
    lightest = MAX(lightest, tree->whole_from);
    g_autofree uint32_t *numbers = g_new0(uint32_t, functions_count(tree->functions));
    g_autoptr(GArray) used = g_array_new(FALSE, FALSE, sizeof(CallNode *));
    fprintf(stream, "<metadata id=\"tree\" data-unit=\"%s\">", graph->unit);
    guint depth = 0;
    int64_t gap = 0;
    bool kept;
    for (const CallNode *node = call_tree_node(tree, 0); node;
         node = call_tree_next(tree, node, kept, &depth)) {
        kept = node->total >= lightest;
        gap += kept ? 0 : node->total;
        if (gap && (kept || !node->next_sibling)) {
            fprintf(stream, "%u -1 %" PRId64 "\n", depth, gap);
            gap = 0;
        }
        if (kept && (graph->before || !numbers[node->function_id]))
            numbers[node->function_id] = g_array_append_val(used, node)->len;
        if (kept)
            fprintf(stream, "%u %u %" PRId64 "\n", depth, numbers[node->function_id] - 1,
                    node->total);
    }
    fputs("</metadata>\n<metadata id=\"names\">", stream);
    for (guint i = 0; i < used->len; i++) {
        put_colour(stream, graph, g_array_index(used, const CallNode *, i));
        put_name(stream, graph, g_array_index(used, const CallNode *, i));
        fputc('\n', stream);
    }
    fputs("</metadata>\n", stream);
}

static void put_header(FILE *stream, const Graph *graph, guint row_count)
{
    const Profile *profile = graph->profile;
    g_autofree char *heading = g_strdup_printf("%.60s: %.80s", profile_name(profile),
                                               recording_subject(profile->recording));
    g_autofree char *printable = text_printable(heading);
    fprintf(stream,
            "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n"
            "<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"%d\" height=\"%u\">\n"
            "<style>%s</style>\n<rect width=\"100%%\" height=\"100%%\" fill=\"#fff\"/>\n"
            "<text id=\"heading\" x=\"%d\" y=\"24\">",
            WIDTH_PX, HEADER_PX + row_count * ROW_PX + MARGIN_PX, style, MARGIN_PX);
    put_text(stream, printable, strlen(printable));
    fprintf(stream,
            "</text>\n<text id=\"summary\" x=\"%d\" y=\"46\">%s in %s%s. Callers are above their "
            "callees. %s</text>\n",
            MARGIN_PX, describe_weight(graph->unit, call_tree_node(graph->tree, 0)->total).text,
            profile->to_ns > profile->from_ns
                ? units_duration(profile->to_ns - profile->from_ns).text
                : "an unknown time",
            profile->recording->state == RECORDING_FINISHED ? "" : " of an unfinished recording",
            graph->before ? "Widths are those after. Red costs more than before, and blue less."
                          : "Blue is the kernel, yellow is inlined, brown has no symbol.");
}

static void put_graph(FILE *stream, const Graph *graph)
{
    guint row_count = count_rows(graph->tree);
    put_header(stream, graph, row_count);
    put_boxes(stream, graph, row_count);
    put_tree(stream, graph);
    fputs("<script>", stream);
    put_text(stream, FLAME_GRAPH_SCRIPT, strlen(FLAME_GRAPH_SCRIPT));
    fputs("</script>\n</svg>\n", stream);
}

static bool write_svg(const Profile *profile, FILE *stream, GError **error)
{
    g_autoptr(CallTree) tree = call_tree_new_outline(profile, FUNCTIONS_BY_NAME, error);
    if (tree)
        put_graph(stream, &(Graph){profile, tree, profile_weight_unit(profile), NULL});
    return tree != NULL;
}

void svg_write_difference(const Profile *profile, const DiffTree *merged, FILE *stream)
{
    put_graph(stream,
              &(Graph){profile, merged->tree, merged->unit, (const int64_t *)merged->before->data});
}

const Format format_svg = {"svg", {".svg"}, false, write_svg, NULL};
