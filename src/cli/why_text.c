#include "analysis/why/own_code.h"
#include "base/units.h"
#include "cli/why_output.h"
#include "store/labels.h"

#define CAUSE_COLUMNS 12
#define SUMMARY_INDENT (8 + CAUSE_COLUMNS)
#define CULPRITS_PER_CAUSE 3
#define CULPRIT_COLUMNS 150
#define DETAILED_SERIES 3
#define STACK_FUNCTIONS 5
#define STACK_NAME_COLUMNS 40
#define LANE_COLUMNS 64
#define LANE_INDENT 34

/* The groups of one cause. */
typedef struct {
    guint count;
    guint group_count;
    const MissGroup *largest[CULPRITS_PER_CAUSE];
    int64_t worst_late_by_ns;
} Heading;

static int compare_headings(const void *a, const void *b)
{
    const Heading *left = a, *right = b;
    if (left->count != right->count)
        return left->count < right->count ? 1 : -1;
    return (left->largest[0] > right->largest[0]) - (left->largest[0] < right->largest[0]);
}

static void gather_headings(const Series *series, Heading headings[CAUSE_COUNT])
{
    for (guint i = 0; i < series->groups->len; i++) {
        const MissGroup *group = &g_array_index(series->groups, MissGroup, i);
        Heading *heading = &headings[group->typical->parts->cause];
        if (heading->group_count < CULPRITS_PER_CAUSE)
            heading->largest[heading->group_count] = group;
        heading->group_count++;
        heading->count += group->count;
        heading->worst_late_by_ns = MAX(heading->worst_late_by_ns, group->worst_late_by_ns);
    }
    qsort(headings, CAUSE_COUNT, sizeof *headings, compare_headings);
}

static void print_title(const Why *why, const Series *series, const Page *page)
{
    guint counts[MISS_KIND_COUNT] = {0};
    int64_t longest_ns = 0;
    for (guint i = 0; i < series->misses->len; i++) {
        const Miss *miss = &g_array_index(series->misses, Miss, i);
        counts[miss->kind]++;
        longest_ns = MAX(longest_ns, miss->kind == MISS_OVERRUN ? miss->duration_ns : 0);
    }
    g_autoptr(GString) text = g_string_new(NULL);
    g_string_printf(text, ": %s of %s %s", units_count(counts[MISS_OVERRUN]).text,
                    units_count(series->total).text, series->has_deadline ? "late" : "stand out");
    if (series->has_deadline)
        g_string_append_printf(text, " (deadline %s%s", units_round_duration(series->limit_ns).text,
                               series->has_longer_limits ? " or more" : "");
    else if (series->limit_ns)
        g_string_append_printf(text, " (over %s", units_duration(series->limit_ns).text);
    else
        g_string_append(text, " (too few to compare; give --deadline");
    if (!series->has_deadline || !longest_ns)
        g_string_append_printf(text, ", median %s", units_duration(series->median_ns).text);
    if (longest_ns)
        g_string_append_printf(text, ", worst %s", units_duration(longest_ns).text);
    g_string_append_c(text, ')');
    if (why->options.period_ns)
        g_string_append_printf(text, ", %s started late",
                               units_count(counts[MISS_LATE_START]).text);
    g_autofree char *name = page_shorten(series->name, MAX(PAGE_COLUMNS - (int)text->len, 20));
    page_put(page, STYLE_STRONG, name);
    fprintf(page->stream, "%s\n", text->str);
}

static void print_row(const Page *page, guint count, Cause cause, const char *text)
{
    fprintf(page->stream, "%6s  ", units_count(count).text);
    page_cell(page, STYLE_ALERT, cause_name(cause), CAUSE_COLUMNS - 1);
    page_wrap(page, SUMMARY_INDENT - 1, text);
}

static char *summarise(const MissGroup *group)
{
    const Part *part = group->typical->parts;
    g_autofree char *text =
        page_shorten(group->is_varied ? part->family : part->summary, CULPRIT_COLUMNS);
    return g_strconcat(group->is_varied ? part->preposition : "", text,
                       group->typical->kind == MISS_LATE_START ? ", before it started" : "", NULL);
}

static void print_summary(const Heading *heading, const Page *page)
{
    Cause cause = heading->largest[0]->typical->parts->cause;
    guint rest = heading->count, shown = MIN(heading->group_count, CULPRITS_PER_CAUSE);
    for (guint i = 0; i < shown; i++) {
        g_autofree char *summary = summarise(heading->largest[i]);
        print_row(page, heading->largest[i]->count, cause, summary);
        rest -= heading->largest[i]->count;
    }
    guint others = heading->group_count - shown;
    g_autofree char *summary =
        g_strdup_printf("with %s other culprit%s", units_count(others).text, others > 1 ? "s" : "");
    if (rest)
        print_row(page, rest, cause, summary);
}

/* Innermost first: the call that left the program's own code, and then that code. */
static void print_stack(const Recording *recording, uint32_t stack_id, const char *label,
                        const Page *page)
{
    g_autoptr(GString) text = g_string_new(NULL);
    guint shown = 0;
    for (const RecordedStack *stack = recording_stack(recording, stack_id);
         stack && stack->caller_id; stack = recording_stack(recording, stack->caller_id)) {
        const RecordedFrame *frame = recording_frame(recording, stack->frame_id);
        for (size_t i = 0; i < frame_function_count(frame) && shown <= STACK_FUNCTIONS; i++) {
            g_autofree char *whole = own_code_name(frame, i);
            g_autofree char *name = page_shorten(whole, STACK_NAME_COLUMNS);
            if (own_code_is_plumbing(frame, i)) {
                if (!shown && frame->binary->kind != BINARY_KERNEL)
                    g_string_assign(text, name);
                continue;
            }
            g_string_append_printf(text, "%s%s", text->len ? " ← " : "",
                                   shown < STACK_FUNCTIONS ? name : "…");
            FrameName source = frame_source(frame, i);
            g_autofree char *file = source.file ? g_path_get_basename(source.file) : NULL;
            if (shown++ == 0 && file && source.line)
                g_string_append_printf(text, " (%.40s:%u)", file, source.line);
        }
    }
    if (shown)
        page_item(page, STYLE_FAINT, label, "%s", text->str);
}

static UnitsText usual_text(const Part *part)
{
    return part->usual_ns * 1000 < part->ns ? (UnitsText){"none"} : units_duration(part->usual_ns);
}

/* Each next step is given once, after the first story that calls for it. */
static void print_stories(const Recording *recording, const MissGroup *group, GHashTable *advised,
                          const Page *page)
{
    for (const Story *story = group->stories; story < group->stories + MAX_STORIES && story->count;
         story++) {
        const Part *part = story->typical->parts;
        g_autofree char *share =
            story->count < group->count
                ? g_strdup_printf("%s like this: ", units_count(story->count).text)
                : g_strdup("");
        if (part->meanwhile) {
            page_item(page, STYLE_FAINT, "Meanwhile", "%s%s", share, part->meanwhile);
            print_stack(recording, part->meanwhile_stack_id, "", page);
        }
        if (g_hash_table_add(advised, (char *)part->advice))
            page_item(page, STYLE_FAINT, "Next step", "%s", part->advice);
    }
}

static void print_group(const Recording *recording, const MissGroup *group, const Page *page)
{
    const Part *part = group->typical->parts;
    if (part->cause != CAUSE_UNKNOWN) {
        page_item(page, STYLE_FAINT, "Typically", "%s, against %s when on time",
                  units_duration(part->ns).text, usual_text(part).text);
    }
    if (group->is_varied) {
        g_autofree char *culprit = page_shorten(part->culprit, CULPRIT_COLUMNS);
        page_item(page, STYLE_FAINT, "For example", "%s", culprit);
    }
    /* Where a thread happens to be when it loses its CPU tells nothing. */
    if (part->cause != CAUSE_PREEMPTED && part->cause != CAUSE_THROTTLED)
        print_stack(recording, part->stack_id, "Stack", page);
    if (part->is_inferred)
        page_item(page, STYLE_FAINT, "", "(estimated from samples)");
    if (part->hint)
        page_item(page, STYLE_FAINT, "Samples", "%s", part->hint);
    if (group->recurs_every_ns)
        page_item(page, STYLE_FAINT, "Recurs", "every %s",
                  units_duration(group->recurs_every_ns).text);
}

/* A lesser culprit is left out if all that is known of it is in the summary. */
static void print_details(const Why *why, const Series *series, const Heading *heading,
                          const Page *page)
{
    Cause cause = heading->largest[0]->typical->parts->cause;
    int64_t overall_ns = series->recurs_every_ns[cause];
    bool has_several = heading->group_count > 1;
    g_autofree char *pace = has_several && overall_ns
                                ? g_strconcat(", every ", units_duration(overall_ns).text, NULL)
                                : g_strdup("");
    g_autofree char *remark =
        g_strdup_printf("%s late, by up to %s%s", units_count(heading->count).text,
                        units_duration(heading->worst_late_by_ns).text, pace);
    page_heading(page, cause_name(cause), remark);
    g_autoptr(GHashTable) advised = g_hash_table_new(NULL, NULL);
    for (guint i = 0; i < MIN(heading->group_count, CULPRITS_PER_CAUSE); i++) {
        const MissGroup *group = heading->largest[i];
        const Part *part = group->typical->parts;
        if (i && (cause == CAUSE_PREEMPTED || !part->stack_id) && !part->meanwhile && !part->hint &&
            !group->recurs_every_ns && g_hash_table_contains(advised, part->advice))
            continue;
        g_autofree char *summary = summarise(group);
        g_autofree char *label = g_strconcat(units_count(group->count).text, " ×", NULL);
        if (i)
            fputc('\n', page->stream);
        if (has_several)
            page_item(page, STYLE_STRONG, label, "%s", summary);
        print_group(why->recording, group, page);
        print_stories(why->recording, group, advised, page);
    }
}

/* A column is solid where the cause took most of it, and shaded where it took some. */
static void print_lane(const Series *series, Cause cause, const Page *page)
{
    const Miss *miss = series->worst;
    double shares[LANE_COLUMNS] = {0}, scale = LANE_COLUMNS / (double)miss->duration_ns;
    for (guint i = 0; i < series->timeline->len; i++) {
        const Step *step = &g_array_index(series->timeline, Step, i);
        double from = scale * (double)(step->start_ns - miss->start_ns);
        double to = scale * (double)(step->end_ns - miss->start_ns);
        for (int at = (int)from; step->cause == cause && at < to && at < LANE_COLUMNS; at++)
            shares[at] += MIN(to, at + 1) - MAX(from, at);
    }
    g_autoptr(GString) lane = g_string_new(NULL);
    for (int at = 0; at < LANE_COLUMNS; at++)
        g_string_append(lane, shares[at] >= 0.5 ? "█" : shares[at] > 0 ? "░" : "·");
    page_put(page, cause == miss->parts->cause ? STYLE_ALERT : STYLE_FAINT, lane->str);
}

static void print_axis(const Miss *miss, const Page *page)
{
    double share = 1 - (double)miss->late_by_ns / (double)miss->duration_ns;
    int column = CLAMP((int)(share * LANE_COLUMNS), 0, LANE_COLUMNS - 1);
    const char *word = miss->kind == MISS_LATE_START ? "due" : "late from here";
    bool fits_after = column + 2 + (int)strlen(word) <= LANE_COLUMNS;
    g_autofree char *text = fits_after ? g_strdup_printf("%*s└ %s", LANE_INDENT + column, "", word)
                                       : g_strdup_printf("%*s ┘", LANE_INDENT + column - 1, word);
    page_line(page, STYLE_FAINT, text);
}

static void print_worst(const Why *why, const Series *series, const Page *page)
{
    const Miss *miss = series->worst;
    g_autofree char *remark = g_strdup_printf(
        "%s%s%s at %.3f s, on %.32s (tid %d)", miss->kind == MISS_LATE_START ? "a gap of " : "",
        units_duration(miss->duration_ns).text, miss->flags & SPAN_OPEN ? " and never ended," : "",
        (double)(miss->start_ns - why->recording->start_ns) / 1e9, miss->thread->name,
        miss->thread->tid);
    page_heading(page, "The worst", remark);
    g_autofree char *titles =
        g_strdup_printf("%*s%9s%9s", 2 + CAUSE_COLUMNS, "", "took", "usually");
    page_line(page, STYLE_FAINT, titles);
    for (guint i = 0; i < miss->part_count; i++) {
        const Part *part = &miss->parts[i];
        fprintf(page->stream, "  %-*s%9s%9s", CAUSE_COLUMNS, cause_name(part->cause),
                units_duration(part->ns).text, usual_text(part).text);
        if (series->timeline->len) {
            fputs("  ", page->stream);
            print_lane(series, part->cause, page);
        }
        fputc('\n', page->stream);
    }
    if (series->timeline->len)
        print_axis(miss, page);
    g_autofree char *summary = page_shorten(miss->parts->summary, CULPRIT_COLUMNS);
    page_item(page, STYLE_FAINT, "Cause", "%s: %s", cause_name(miss->parts->cause), summary);
    if (miss->parts->meanwhile)
        page_item(page, STYLE_FAINT, "Meanwhile", "%s", miss->parts->meanwhile);
}

static void print_series(const Why *why, const Series *series, bool in_detail, const Page *page)
{
    Heading headings[CAUSE_COUNT] = {0};
    gather_headings(series, headings);
    print_title(why, series, page);
    for (size_t i = 0; i < CAUSE_COUNT && headings[i].count; i++)
        print_summary(&headings[i], page);
    for (size_t i = 0; in_detail && i < CAUSE_COUNT && headings[i].count; i++)
        print_details(why, series, &headings[i], page);
    if (in_detail && series->worst)
        print_worst(why, series, page);
}

void why_print(const Why *why, const Page *page)
{
    for (guint i = 0; i < why->series->len; i++) {
        if (i && g_array_index(why->series, Series, i - 1).worst)
            fputc('\n', page->stream);
        print_series(why, &g_array_index(why->series, Series, i), i < DETAILED_SERIES, page);
    }
    if (why->notes->len)
        page_heading(page, "Notes", NULL);
    for (guint i = 0; i < why->notes->len; i++) {
        g_autofree char *note = g_strdup(why->notes->pdata[i]);
        note[0] = g_ascii_toupper(note[0]);
        page_item(page, STYLE_FAINT, "-", "%s", note);
    }
}
