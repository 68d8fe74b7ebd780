/* `sonde top`: its command line, its loop and its keys. */
#include <signal.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/error.h"
#include "capture/system/counters.h"
#include "cli/command.h"
#include "cli/page.h"
#include "cli/top/functions.h"
#include "cli/top/machine.h"
#include "cli/top/table.h"
#include "cli/top/terminal.h"

#define FIRST_WAIT_NS (500 * NS_PER_MS)
#define LEAST_INTERVAL_NS (100 * NS_PER_MS)
#define MAX_FILTER_BYTES 200
#define ALL_ROWS (1 << 24)

typedef struct {
    int64_t interval_ns;
    int iterations; /* 0 for no end */
    int64_t due_ns;
    SystemCounters *counters;
    SystemSummary *summary;
    ProcessTable table;
    LiveFunctions *live; /* in the table's place, unless NULL */
    bool is_typing;
} Top;

static volatile sig_atomic_t is_ending;

static void refresh(Top *top)
{
    int64_t now_ns = clock_now_ns();
    g_autoptr(GArray) pids = process_table_refresh(&top->table, now_ns);
    g_autoptr(GArray) readings = g_array_new(FALSE, FALSE, sizeof(Reading));
    system_counters_read(top->counters, clock_now_ns(), pids, readings);
    top->due_ns = now_ns + (top->summary ? top->interval_ns : MIN(top->interval_ns, FIRST_WAIT_NS));
    g_clear_pointer(&top->summary, system_summary_free);
    top->summary = system_summary_new(now_ns);
    system_summary_add(top->summary, (const Reading *)readings->data, readings->len);
    process_table_add_gpus(&top->table, top->summary);
    process_table_arrange(&top->table);
    if (top->live)
        live_functions_refresh(top->live);
}

static void draw_footer(const Top *top, Screen *screen)
{
    const ProcessTable *table = &top->table;
    screen->row = screen->height - 1;
    screen->column = 0;
    if (top->live) {
        screen_put(screen, INK_FAINT, "Esc back  s order by self or total  q quit");
    } else if (top->is_typing) {
        screen_put(screen, INK_STRONG, "Filter: %s_", table->filter->str);
        screen_put(screen, INK_FAINT, "  Enter keeps it, Esc clears it");
    } else {
        if (table->filter->len)
            screen_put(screen, INK_STRONG, "\"%.16s\": %u of ", table->filter->str,
                       table->shown->len);
        screen_put(screen, INK_STRONG, "%u by %s  ", table->all->len,
                   sort_choices[table->sort].name);
        screen_put(screen, INK_FAINT, "Enter functions  s sort  r reverse  / filter  q quit");
    }
}

static void draw(Top *top)
{
    g_auto(Screen) screen = terminal_new_screen();
    top_draw_machine(&screen, top->summary);
    if (screen.height >= 24)
        screen_end_line(&screen);
    if (top->live)
        live_functions_draw(top->live, &screen);
    else
        process_table_draw(&top->table, &screen, screen.height - screen.row - 2, true);
    draw_footer(top, &screen);
    terminal_show(&screen);
}

static void type_filter(Top *top, int key)
{
    GString *filter = top->table.filter;
    if (key == PRESSED_BACKSPACE && filter->len) {
        const char *last = g_utf8_find_prev_char(filter->str, filter->str + filter->len);
        g_string_truncate(filter, last ? last - filter->str : 0);
    } else if (key == PRESSED_ESCAPE) {
        g_string_truncate(filter, 0);
    } else if (key >= ' ' && filter->len < MAX_FILTER_BYTES) {
        g_string_append_c(filter, (char)key);
    }
    top->is_typing = key != PRESSED_ENTER && key != PRESSED_ESCAPE;
    top->table.chosen_pid = 0;
    process_table_arrange(&top->table);
}

static void choose_order(ProcessTable *table, int key)
{
    SortKey sort = 0;
    while (sort < SORT_KEY_COUNT && sort_choices[sort].key != key)
        sort++;
    if (key == 's')
        sort = table->sort == SORT_IO && !table->has_gpu ? SORT_PID
                                                         : (table->sort + 1) % SORT_KEY_COUNT;
    if (key == 'r')
        sort = table->sort;
    if (sort == SORT_KEY_COUNT)
        return;
    table->is_reversed = key == 'r' && !table->is_reversed;
    table->sort = sort;
    table->chosen_pid = 0;
    process_table_arrange(table);
}

/* How far a key moves the selection; 0 for any other. */
static int rows_of_key(const ProcessTable *table, int key)
{
    const int moves[][2] = {
        {PRESSED_UP, -1},
        {'k', -1},
        {PRESSED_DOWN, 1},
        {'j', 1},
        {PRESSED_PAGE_UP, -table->page_rows},
        {PRESSED_PAGE_DOWN, table->page_rows},
        {PRESSED_HOME, -ALL_ROWS},
        {PRESSED_END, ALL_ROWS},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(moves); i++) {
        if (key == moves[i][0])
            return moves[i][1];
    }
    return 0;
}

static void press_in_table(Top *top, int key)
{
    ProcessTable *table = &top->table;
    const ListedProcess *selection = process_table_selection(table);
    if (rows_of_key(table, key))
        process_table_move(table, rows_of_key(table, key));
    else if (key == PRESSED_ENTER && selection)
        top->live = live_functions_start(selection->pid, selection->status.name);
    else if (key == '/')
        top->is_typing = true;
    else if (key == PRESSED_ESCAPE)
        type_filter(top, key);
    else
        choose_order(table, key);
}

static void press(Top *top, int key)
{
    if (key == PRESSED_HANG_UP || (key == 'q' && !top->is_typing))
        is_ending = true;
    else if (top->is_typing)
        type_filter(top, key);
    else if (!top->live)
        press_in_table(top, key);
    else if (key == 's')
        live_functions_toggle_order(top->live);
    else if (key == PRESSED_ESCAPE || key == PRESSED_BACKSPACE)
        g_clear_pointer(&top->live, live_functions_free);
}

static void end_soon(G_GNUC_UNUSED int number)
{
    is_ending = true;
}

static bool run_on_terminal(Top *top, GError **error)
{
    static const int endings[] = {SIGINT, SIGTERM, SIGHUP, SIGQUIT};
    for (size_t i = 0; i < G_N_ELEMENTS(endings); i++)
        sigaction(endings[i], &(struct sigaction){.sa_handler = end_soon}, NULL);
    if (!terminal_open(error))
        return false;
    for (int shown = 0; !is_ending;) {
        draw(top);
        int key = terminal_wait_for_key(top->due_ns);
        if (key != PRESSED_NOTHING)
            press(top, key);
        if (clock_now_ns() < top->due_ns)
            continue;
        if (top->iterations && shown++ == top->iterations)
            break;
        refresh(top);
    }
    g_clear_pointer(&top->live, live_functions_free);
    terminal_close();
    return true;
}

static bool run_in_batch(Top *top, GError **error)
{
    for (int shown = 0; !top->iterations || shown<top->iterations; shown += top->iterations> 0) {
        g_usleep(MAX(top->due_ns - clock_now_ns(), 0) / NS_PER_US);
        refresh(top);
        g_auto(Screen) screen = screen_new(PAGE_COLUMNS, ALL_ROWS);
        top_draw_machine(&screen, top->summary);
        screen_end_line(&screen);
        process_table_draw(&top->table, &screen, ALL_ROWS, false);
        g_autofree char *text = screen_text(&screen);
        if (puts(text) < 0 || fflush(stdout) != 0)
            return fail_errno(error, "cannot write to standard output");
    }
    return true;
}

static bool read_sort(const char *name, SortKey *sort, GError **error)
{
    for (*sort = 0; *sort < SORT_KEY_COUNT; (*sort)++) {
        if (!name || g_str_equal(name, sort_choices[*sort].name))
            return true;
    }
    return fail(error, ERROR_USAGE,
                "cannot sort by '%s'. Choose cpu, memory, io, gpu, gpu-memory, pid or name.", name);
}

static bool check_plan(const Top *top, int argc, char **argv, GError **error)
{
    if (argc > 1)
        return fail(error, ERROR_USAGE, "top takes no argument. To narrow it: --filter %s.",
                    argv[1]);
    if (top->iterations < 0)
        return fail(error, ERROR_USAGE, "-n must be 1 or more.");
    return (top->interval_ns >= LEAST_INTERVAL_NS ||
            fail(error, ERROR_USAGE, "-d takes 100ms or more.")) &&
           procfs_check(error);
}

static int run(const Command *command, int argc, char **argv)
{
    Top top = {.interval_ns = NS_PER_S};
    g_autofree char *delay = NULL, *sort_name = NULL, *filter = NULL;
    gboolean is_batch = FALSE;
    const GOptionEntry options[] = {
        {"delay", 'd', 0, G_OPTION_ARG_STRING, &delay, "Refresh this often (1s)", "DURATION"},
        {"sort", 's', 0, G_OPTION_ARG_STRING, &sort_name,
         "cpu (the default), memory, io, gpu, gpu-memory, pid or name", "KEY"},
        {"filter", 'f', 0, G_OPTION_ARG_FILENAME, &filter,
         "Show processes with this PID or user, or with it in their command", "TEXT"},
        {"batch", 'b', 0, G_OPTION_ARG_NONE, &is_batch,
         "Print each refresh as plain text, as is done once without a terminal", NULL},
        {"iterations", 'n', 0, G_OPTION_ARG_INT, &top.iterations, "End after N refreshes", "N"},
        {0},
    };
    g_autoptr(GError) error = NULL;
    g_autoptr(GOptionContext) parser = command_parser(command, options);
    SortKey sort;
    if (!command_parse(command, parser, &argc, &argv, &error) ||
        !command_read_duration("-d", delay, &top.interval_ns, &error) ||
        !read_sort(sort_name, &sort, &error) || !check_plan(&top, argc, argv, &error))
        return command_fail(error);
    bool is_interactive = !is_batch && isatty(STDIN_FILENO) && isatty(STDOUT_FILENO);
    if (!is_interactive && !is_batch && !top.iterations)
        top.iterations = 1;

    g_autoptr(SystemCounters) counters = top.counters = system_counters_new(NULL);
    system_counters_keep_brief(counters);
    process_table_init(&top.table);
    top.table.sort = sort;
    g_string_assign(top.table.filter, filter ? filter : "");
    refresh(&top);
    bool is_done = is_interactive ? run_on_terminal(&top, &error) : run_in_batch(&top, &error);
    process_table_clear(&top.table);
    system_summary_free(top.summary);
    return is_done ? 0 : command_fail(error);
}

const Command top_command = {
    .name = "top",
    .arguments = "",
    .summary = "Watch cores, memory, disks, GPUs and processes, and any process's functions",
    .examples =
        "  sudo sonde top\n"
        "  sonde top --sort gpu-memory --filter python\n"
        "  sonde top --batch -n 10 > top.log\n\n"
        "Keys: arrows select, Enter shows that process's hottest functions, Esc goes back,\n"
        "/ filters, s changes the order, r reverses it, q quits. c, m, i, g, v, p and n\n"
        "sort by CPU, memory, I/O, GPU, GPU memory, PID and name.\n",
    .run = run,
};
