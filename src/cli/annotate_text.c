#include "cli/annotate_text.h"

#include <inttypes.h>

#include "base/units.h"

#define CONTEXT_ROWS 3
#define HOT_SHARE 0.05
#define LEAST_SHOWN_SHARE 0.005
#define INSTRUCTION_COLUMNS 46
#define TAB_COLUMNS 4

typedef struct {
    const Page *page;
    const AnnotateOptions *options;
    const Annotation *annotation;
} Sheet;

static double share_of(const Sheet *sheet, int64_t weight)
{
    return (double)weight / (double)MAX(sheet->annotation->weights.total, 1);
}

/* Starts a row, and gives the style for the rest of it. */
static Style put_shares(const Sheet *sheet, Weights weights)
{
    const int64_t columns[] = {weights.self, weights.total};
    Style style = share_of(sheet, weights.total) >= HOT_SHARE ? STYLE_ALERT : STYLE_PLAIN;
    for (size_t i = 0; i < G_N_ELEMENTS(columns); i++) {
        g_autofree char *text = g_strdup_printf("%7.1f%%", 100 * share_of(sheet, columns[i]));
        page_put(sheet->page, style, columns[i] ? text : "        ");
    }
    return style;
}

static void put_gap(const Sheet *sheet)
{
    page_line(sheet->page, STYLE_FAINT, "                  …");
}

static char *expand_tabs(const char *text)
{
    GString *expanded = g_string_new(NULL);
    for (; *text; text++) {
        if (*text == '\t')
            g_string_append_printf(expanded, "%*s",
                                   (int)(TAB_COLUMNS - expanded->len % TAB_COLUMNS), "");
        else
            g_string_append_c(expanded, *text);
    }
    return g_string_free(expanded, FALSE);
}

static void put_source_line(const Sheet *sheet, uint32_t number, const char *text, Weights weights)
{
    Style style = put_shares(sheet, weights);
    g_autofree char *expanded = expand_tabs(text);
    fprintf(sheet->page->stream, " %6u%s", number, *expanded ? "  " : "");
    page_line(sheet->page, style, expanded);
}

/* Prints the lines of one file, and gives how many of them there were. */
static guint print_file(const Sheet *sheet, const AnnotatedLine *lines, guint limit)
{
    guint count = 1;
    while (count < limit && g_strcmp0(lines[count].file, lines->file) == 0)
        count++;
    bool is_newer = false;
    g_auto(GStrv) text = listing_read_source(sheet->options->profile->recording, lines->file,
                                             sheet->options->source_folder, &is_newer);
    guint text_count = text ? g_strv_length(text) : 0;
    page_heading(sheet->page, lines->file,
                 !text      ? "not found; give its folder with --source"
                 : is_newer ? "changed since the recording, so its lines may have moved"
                            : NULL);
    page_line(sheet->page, STYLE_FAINT, "    self   total   line");

    uint64_t next = 0; /* the first line not yet shown */
    for (guint i = 0; i < count; i++) {
        uint64_t number = lines[i].line;
        uint64_t first = number > text_count ? number : number - MIN(number - 1, CONTEXT_ROWS);
        if (next && first > next + 1 && text && !sheet->options->shows_all)
            put_gap(sheet);
        else if (next)
            first = number > text_count ? number : next;
        uint64_t last = MAX(number, MIN(number + CONTEXT_ROWS, text_count));
        last = i + 1 < count ? MIN(last, lines[i + 1].line - 1) : last;
        for (next = first; next <= last; next++) {
            put_source_line(sheet, next, next <= text_count ? text[next - 1] : "",
                            next == number ? lines[i].weights : (Weights){0});
        }
    }
    return count;
}

static void print_lines(const Sheet *sheet)
{
    const GArray *all = sheet->annotation->lines;
    const AnnotatedLine *lines = (const AnnotatedLine *)all->data;
    guint done = !lines->file;
    if (done) {
        FunctionKind kind = sheet->annotation->function.kind;
        page_item(sheet->page, STYLE_FAINT, "No lines", "for %.1f%%.%s",
                  100 * share_of(sheet, lines->weights.total),
                  kind == FUNCTION_SCRIPT ? ""
                  : kind == FUNCTION_KERNEL
                      ? " 'sonde symbolize --vmlinux FILE' adds them."
                      : " Build with -g or install debug symbols, and run 'sonde symbolize'.");
    }
    while (done < all->len)
        done += print_file(sheet, lines + done, all->len - done);
}

static void put_instruction(const Sheet *sheet, const AnnotatedInstruction *instruction,
                            const AnnotatedInstruction *before)
{
    Style style = put_shares(sheet, instruction->weights);
    const char *text = instruction->text ? instruction->text : "";
    fprintf(sheet->page->stream, " %8" PRIx64 "%s", instruction->address, *text ? "  " : "");
    const FrameName *source = &instruction->source;
    if (!source->file || !source->line ||
        (before && before->source.line == source->line &&
         before->inlined == instruction->inlined)) {
        page_line(sheet->page, style, text);
        return;
    }
    g_autofree char *file = g_path_get_basename(source->file);
    g_autofree char *inlined = page_shorten(instruction->inlined ? instruction->inlined : "", 40);
    g_autofree char *place =
        g_strdup_printf("  %s:%u%s%s", file, source->line, *inlined ? " " : "", inlined);
    page_cell(sheet->page, style, text, MAX(INSTRUCTION_COLUMNS, strlen(text)));
    page_line(sheet->page, STYLE_FAINT, place);
}

static bool is_shown(const Sheet *sheet, guint position)
{
    const GArray *all = sheet->annotation->instructions;
    guint first = position - MIN(position, CONTEXT_ROWS);
    for (guint i = first; i < MIN(position + CONTEXT_ROWS + 1, all->len); i++) {
        int64_t weight = g_array_index(all, AnnotatedInstruction, i).weights.total;
        if (share_of(sheet, weight) >= LEAST_SHOWN_SHARE)
            return true;
    }
    return sheet->options->shows_all;
}

static void print_instructions(const Sheet *sheet)
{
    const Annotation *annotation = sheet->annotation;
    if (!annotation->instructions->len)
        return;
    page_heading(sheet->page, "Instructions", "a sample often lands just after the slow one");
    if (annotation->listing->problem)
        page_item(sheet->page, STYLE_ALERT, "!", "%s", annotation->listing->problem);
    page_line(sheet->page, STYLE_FAINT, "    self   total  address");
    const AnnotatedInstruction *all = (const AnnotatedInstruction *)annotation->instructions->data;
    const AnnotatedInstruction *before = NULL;
    int64_t hidden = 0;
    for (guint i = 0; i < annotation->instructions->len; i++) {
        bool shows = is_shown(sheet, i);
        if (shows)
            put_instruction(sheet, &all[i], before);
        else if (before || i == 0)
            put_gap(sheet);
        hidden += shows ? 0 : all[i].weights.total;
        before = shows ? &all[i] : NULL;
    }
    if (hidden) {
        page_item(sheet->page, STYLE_FAINT, "…", "%.1f%% is thinly spread; --all shows it.",
                  100 * share_of(sheet, hidden));
    }
}

static void print_title(const Sheet *sheet, int64_t profile_total)
{
    const Annotation *annotation = sheet->annotation;
    const Profile *profile = sheet->options->profile;
    page_line(sheet->page, STYLE_STRONG, annotation->function.name);
    page_item(sheet->page, STYLE_FAINT, "In", "%s%s", annotation->function.binary,
              annotation->function.kind == FUNCTION_INLINED ? ", inlined into its callers" : "");
    page_item(sheet->page, STYLE_FAINT, "Total",
              "%s %s, %.1f%% of the profile. Shares below are of that. Self includes inlined code; "
              "total adds calls.",
              units_count(annotation->weights.total).text, profile_weight_unit(profile),
              100.0 * (double)annotation->weights.total / (double)MAX(profile_total, 1));
}

void annotate_print(const Annotations *annotations, const AnnotateOptions *options,
                    const Page *page)
{
    for (guint i = 0; i < annotations->all->len; i++) {
        Sheet sheet = {page, options, &g_array_index(annotations->all, Annotation, i)};
        if (i)
            fputc('\n', page->stream);
        print_title(&sheet, annotations->total);
        print_lines(&sheet);
        print_instructions(&sheet);
    }
}
