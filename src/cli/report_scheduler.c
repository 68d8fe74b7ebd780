/* What the scheduler did with each thread. */
#include "base/units.h"
#include "cli/report_section.h"

#define ACTORS_SHOWN 3
#define ROWS_PER_THREAD 3 /* a thread takes the room of this many of a table's rows */

static const struct {
    const char *label;
    const char *key;
} roles[ROLE_COUNT] = {
    [ROLE_HOLDER] = {"Behind", "waited_behind"},
    [ROLE_WAKER] = {"Woken by", "woken_by"},
    [ROLE_IRQ] = {"IRQs", "irqs"},
    [ROLE_DEVICE] = {"Block I/O", "block_io"},
};

static GString *next_item(GString *text, const char *separator)
{
    return text->len ? g_string_append(text, separator) : text;
}

static void print_states(const Page *page, const ThreadSummary *thread)
{
    g_autoptr(GString) text = g_string_new(NULL);
    for (size_t i = 1; i <= STATE_COUNT; i++) {
        ThreadState state = i % STATE_COUNT; /* unknown comes last */
        if (thread->state_ns[state]) {
            g_string_append_printf(next_item(text, ", "), "%s %s", thread_state_name(state),
                                   units_duration(thread->state_ns[state]).text);
        }
    }
    page_item(page, STYLE_FAINT, "States", "%s", text->str);
    g_string_printf(text, "%s; preemptions %s; migrations %s", units_count(thread->switches).text,
                    units_count(thread->preemptions).text, units_count(thread->migrations).text);
    if (thread->cpu_waits.count) {
        g_string_append_printf(text, "; longest wait for a CPU %s",
                               units_duration(thread->cpu_waits.max_ns).text);
    }
    page_item(page, STYLE_FAINT, "Switches", "%s", text->str);
}

static void print_actors(const Page *page, ActorRole role, const GArray *shares)
{
    for (guint i = 0; i < MIN(shares->len, ACTORS_SHOWN); i++) {
        const ActorShare *share = &g_array_index(shares, ActorShare, i);
        g_autofree char *rest = i + 1 == ACTORS_SHOWN && shares->len > ACTORS_SHOWN
                                    ? g_strdup_printf("; and %u more", shares->len - ACTORS_SHOWN)
                                    : g_strdup("");
        page_item(page, STYLE_FAINT, i ? "" : roles[role].label,
                  "%s: %s x, %s in all, longest %s%s", share->actor,
                  units_count(share->amount.count).text,
                  units_duration(share->amount.total_ns).text,
                  units_duration(share->amount.max_ns).text, rest);
    }
}

static void append_faults(GString *text, const char *kind, const Amount *faults)
{
    if (faults->count) {
        g_string_append_printf(next_item(text, ", "), "%s %s (%s)", units_count(faults->count).text,
                               kind, units_duration(faults->total_ns).text);
    }
}

static void print_thread(const Recording *recording, const Page *page, const ThreadSummary *thread)
{
    g_autofree char *process =
        page_shorten(recording_process(recording, thread->thread->process_id)->name, 40);
    g_autofree char *name = page_shorten(thread->thread->name, 40);
    g_autofree char *ids = g_strdup_printf("  tid %d of %s", thread->thread->tid, process);
    fputs("  ", page->stream);
    page_put(page, STYLE_STRONG, name);
    page_line(page, STYLE_FAINT, ids);
    print_states(page, thread);
    for (ActorRole role = 0; role < ROLE_COUNT; role++)
        print_actors(page, role, thread->actors[role]);
    g_autoptr(GString) faults = g_string_new(NULL);
    append_faults(faults, "minor", &thread->minor_faults);
    append_faults(faults, "major", &thread->major_faults);
    if (faults->len)
        page_item(page, STYLE_FAINT, "Faults", "%s", faults->str);
}

static void print_machine(const Recording *recording, const Page *page,
                          const ScheduleSummary *summary)
{
    static const char *const facts[][2] = {
        {"cpu_model", ""},
        {"cpus", "CPUs "},
        {"isolated_cpus", "isolated "},
        {"governor", "governor "},
        {"preemption", "preemption "},
    };
    g_autoptr(GString) text = g_string_new(NULL);
    for (size_t i = 0; i < G_N_ELEMENTS(facts); i++) {
        const char *value = recording_property(recording, facts[i][0]);
        if (value)
            g_string_append_printf(next_item(text, "; "), "%s%.200s", facts[i][1], value);
    }
    if (summary->highest_khz) {
        g_string_append_printf(next_item(text, "; "), "%u to %u MHz", summary->lowest_khz / 1000,
                               summary->highest_khz / 1000);
    }
    page_item(page, STYLE_FAINT, "Machine", "%s", text->str);
}

static void print_scheduler(const Report *report, const Page *page, guint row_limit)
{
    const ScheduleSummary *summary = report->schedule;
    if (!summary)
        return;
    page_heading(page, "Scheduler",
                 "'woken' and 'preempted' are waits for a CPU, behind whoever had it");
    print_machine(report->profile->recording, page, summary);
    guint shown = MIN(summary->threads->len, (row_limit + ROWS_PER_THREAD - 1) / ROWS_PER_THREAD);
    for (guint i = 0; i < shown; i++) {
        fputc('\n', page->stream);
        print_thread(report->profile->recording, page,
                     &g_array_index(summary->threads, ThreadSummary, i));
    }
    if (shown < summary->threads->len) {
        fprintf(page->stream, "\n  %s more; --thread or --limit shows them\n",
                units_count(summary->threads->len - shown).text);
    }
}

static json_t *amount_json(const Amount *amount)
{
    return json_pack("{sI sI sI}", "count", (json_int_t)amount->count, "total_ns",
                     (json_int_t)amount->total_ns, "max_ns", (json_int_t)amount->max_ns);
}

static json_t *thread_json(const Recording *recording, const ThreadSummary *thread)
{
    const Process *process = recording_process(recording, thread->thread->process_id);
    json_t *states = json_object();
    for (ThreadState state = 0; state < STATE_COUNT; state++)
        json_object_set_new(states, thread_state_name(state),
                            json_integer(thread->state_ns[state]));
    json_t *row = json_pack(
        "{so si so si so sI sI sI so so so}", "name", json_text(thread->thread->name), "tid",
        thread->thread->tid, "process", json_text(process->name), "pid", process->pid, "state_ns",
        states, "switches", (json_int_t)thread->switches, "preemptions",
        (json_int_t)thread->preemptions, "migrations", (json_int_t)thread->migrations, "cpu_waits",
        amount_json(&thread->cpu_waits), "minor_faults", amount_json(&thread->minor_faults),
        "major_faults", amount_json(&thread->major_faults));
    for (ActorRole role = 0; role < ROLE_COUNT; role++) {
        json_t *shares = json_array();
        for (guint i = 0; i < thread->actors[role]->len; i++) {
            const ActorShare *share = &g_array_index(thread->actors[role], ActorShare, i);
            json_t *item = amount_json(&share->amount);
            json_object_set_new(item, "actor", json_text(share->actor));
            json_array_append_new(shares, item);
        }
        json_object_set_new(row, roles[role].key, shares);
    }
    return row;
}

static void add_scheduler(const Report *report, json_t *root)
{
    const ScheduleSummary *summary = report->schedule;
    if (!summary)
        return;
    json_t *threads = json_array();
    for (guint i = 0; i < summary->threads->len; i++) {
        json_array_append_new(threads,
                              thread_json(report->profile->recording,
                                          &g_array_index(summary->threads, ThreadSummary, i)));
    }
    json_t *object = json_pack("{so}", "threads", threads);
    if (summary->highest_khz) {
        json_object_set_new(object, "lowest_khz", json_integer(summary->lowest_khz));
        json_object_set_new(object, "highest_khz", json_integer(summary->highest_khz));
    }
    json_object_set_new(root, "scheduler", object);
}

const ReportSection section_scheduler = {print_scheduler, add_scheduler};
