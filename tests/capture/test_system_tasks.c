#include "base/clock.h"
#include "capture/system/process_list.h"
#include "system_tree.h"
#include "unit.h"

typedef struct {
    const char *name;
    int64_t start_ticks;
    int work; /* each counter is a multiple of this */
} PlantedTask;

static void write_task(SystemTree *tree, const char *folder, int tid, PlantedTask task)
{
    g_autofree char *stat = g_strconcat(folder, "/stat", NULL);
    g_autofree char *status = g_strconcat(folder, "/status", NULL);
    g_autofree char *io = g_strconcat(folder, "/io", NULL);
    tree_write(tree, stat,
               "%d (%s) S 1 1 1 0 -1 0 %d 999 %d 999 %d %d 99 99 -51 0 1 0 %" G_GINT64_FORMAT
               " 0 25 18446744073709551615 0 0 0 0 0 0 0 0 0 0 0 0 17 3 50 1 0 0 0",
               tid, task.name, 100 * task.work, task.work, 3 * task.work, task.work,
               task.start_ticks);
    tree_write(
        tree, status,
        "Name:\tx\nUid:\t0\t0\nVmLck:\t  8 kB\nVmRSS:\t 100 kB\nvoluntary_ctxt_switches:\t%d\n"
        "nonvoluntary_ctxt_switches:\t%d",
        7 * task.work, 2 * task.work);
    tree_write(tree, io, "read_bytes: %d\nwrite_bytes: %d\ncancelled_write_bytes: 5",
               512 * task.work, 4096 * task.work);
}

static void write_thread(SystemTree *tree, int pid, int tid, PlantedTask task)
{
    g_autofree char *folder = g_strdup_printf("proc/%d/task/%d", pid, tid);
    write_task(tree, folder, tid, task);
}

static void write_process(SystemTree *tree, int32_t pid, PlantedTask task)
{
    g_autofree char *folder = g_strdup_printf("proc/%d", pid);
    write_task(tree, folder, pid, task);
    write_thread(tree, pid, pid, task);
}

static void watch(SystemTree *tree, int32_t pid)
{
    g_array_append_val(tree->pids, pid);
}

/* For one born that long before the next round. */
static int64_t ticks_before_next(const SystemTree *tree, int64_t age_ns)
{
    int64_t suspended_ns = clock_read_ns(CLOCK_BOOTTIME) - clock_now_ns();
    return (tree->now_ns - age_ns + suspended_ns) / (10 * NS_PER_MS);
}

TEST(system_tasks, a_name_may_hold_spaces_parentheses_and_newlines)
{
    static const char *const names[] = {"a) R 1 2 (b", ") 9 9\n9 9", "((", ""};
    for (size_t i = 0; i < G_N_ELEMENTS(names); i++) {
        g_autoptr(SystemTree) tree = tree_new();
        watch(tree, 100);
        write_process(tree, 200, (PlantedTask){"outsider", 5, 1});
        tree_write(tree, "proc/100/smaps_rollup", "0-1 ---p [rollup]\nPss_Anon: 1 kB\nPss: 60 kB");
        tree_write(tree, "proc/100/cgroup", "3:cpu,cpuacct:/robot\n2:cpuset:/no\n0::/");
        tree_link(tree, "proc/100/fd/0", "/dev/null");
        for (int work = 1000; work <= 1010; work += 10) {
            write_process(tree, 100, (PlantedTask){names[i], 5, work});
            tree_read(tree);
        }
        g_assert_cmpstr(tree_find(tree->last, "process task.cpu 100")->task.name, ==, names[i]);
        assert_reads(tree, "process task.cpu 100", 40);
        assert_reads(tree, "process task.cpu_system 100", 10);
        assert_reads(tree, "process task.minor_faults 100", 1000);
        assert_reads(tree, "process task.major_faults 100", 10);
        assert_reads(tree, "process task.voluntary_switches 100", 70);
        assert_reads(tree, "thread task.involuntary_switches 100", 20);
        assert_reads(tree, "process task.write_bytes 100", 40960);
        assert_reads(tree, "process task.rss 100", 102400);
        assert_reads(tree, "process task.pss 100", 61440);
        assert_reads(tree, "process task.locked 100", 8192);
        assert_reads(tree, "process task.open_files 100", 1);
        assert_reads(tree, "process task.cgroup /robot 100", 1);
        assert_reads(tree, "thread task.last_cpu 100", 3);
        assert_reads(tree, "thread task.policy SCHED_FIFO 50 100", 1);
        assert_absent(tree, "process task.cpu_wait 100");
        assert_absent(tree, "process task.tcp_rtt 100");
        assert_absent(tree, "process task.cpu 200");
    }
}

TEST(system_tasks, one_that_vanishes_at_any_point_leaves_no_false_reading)
{
    static const char *const parts[] = {"proc/100", "proc/100/task", "proc/100/task/100/stat",
                                        "proc/100/task/100/io"};
    for (size_t i = 0; i < G_N_ELEMENTS(parts); i++) {
        g_autoptr(SystemTree) tree = tree_new();
        watch(tree, 100);
        write_process(tree, 100, (PlantedTask){"app", 5, 10});
        tree_read(tree);
        write_process(tree, 100, (PlantedTask){"app", 5, 20});
        tree_remove(tree, parts[i]);
        tree_read(tree);
        if (i == 0)
            assert_absent(tree, "process task.write_bytes 100");
        else
            assert_reads(tree, "process task.write_bytes 100", 40960);
        if (i == 3)
            assert_absent(tree, "thread task.write_bytes 100");
        else
            assert_absent(tree, "process task.voluntary_switches 100");
        g_assert_true((i > 0) == (tree_find(tree->last, "process task.cpu 100") != NULL));
    }
}

TEST(system_tasks, a_reused_pid_and_a_new_thread_count_from_their_birth)
{
    g_autoptr(SystemTree) tree = tree_new();
    watch(tree, 100);
    write_process(tree, 100, (PlantedTask){"old", 5, 3});
    tree_read(tree);
    int64_t birth = ticks_before_next(tree, 500 * NS_PER_MS);
    write_process(tree, 100, (PlantedTask){"new", birth, 10});
    write_thread(tree, 100, 101, (PlantedTask){"worker", birth, 4});
    tree_read(tree);
    const SeriesSummary *cpu = tree_find(tree->last, "process task.cpu 100");
    g_assert_cmpfloat(cpu->total, ==, 400000);
    g_assert_cmpfloat_with_epsilon(cpu->mean, 80, 2);
    g_assert_cmpfloat(tree_find(tree->last, "process task.voluntary_switches 100")->total, ==, 98);
}

TEST(system_tasks, among_many_those_at_rest_cost_few_readings_and_keep_their_mean)
{
    g_autoptr(SystemTree) tree = tree_new();
    for (int pid = 100; pid < 140; pid++) {
        watch(tree, pid);
        write_process(tree, pid, (PlantedTask){"app", 5, 0});
    }
    for (int second = 0; second <= 10; second++) {
        write_process(tree, 100, (PlantedTask){"app", 5, second < 8 ? 0 : 25});
        tree_read(tree);
    }
    g_assert_cmpuint(tree->last->all->len, ==, 0);
    g_autoptr(GArray) rest = g_array_new(FALSE, FALSE, sizeof(Reading));
    system_counters_flush(tree->counters, rest);
    system_summary_add(tree->whole, (const Reading *)rest->data, rest->len);
    const SeriesSummary *cpu = tree_find(tree->whole, "thread task.cpu 100");
    g_assert_cmpint(cpu->covered_ns, ==, 10 * NS_PER_S);
    g_assert_cmpfloat_with_epsilon(cpu->mean, 10, 1e-9);
    g_assert_cmpfloat(cpu->max, ==, 100);
    g_assert_cmpint(tree_find(tree->whole, "process task.rss 139")->count, <=, 4);
}

TEST(process_list, follows_births_deaths_and_reused_pids)
{
    g_autoptr(SystemTree) tree = tree_new();
    ProcessList *list = process_list_new(tree->root);
    write_process(tree, 1, (PlantedTask){"a) (b", 5, 1000});
    write_process(tree, 2, (PlantedTask){"ends", 5, 1000});
    write_process(tree, 3, (PlantedTask){"old", 5, 1000});
    process_list_refresh(list, NS_PER_S);
    write_process(tree, 1, (PlantedTask){"a) (b", 5, 1010});
    tree_remove(tree, "proc/2/stat");
    write_process(tree, 3, (PlantedTask){"new", 150, 30});
    const GPtrArray *processes = process_list_refresh(list, 3 * NS_PER_S);
    g_assert_cmpuint(processes->len, ==, 2);
    for (guint i = 0; i < processes->len; i++) {
        const ListedProcess *process = processes->pdata[i];
        g_assert_cmpstr(process->status.name, ==, process->pid == 1 ? "a) (b" : "new");
        g_assert_cmpfloat_with_epsilon(process->cpu_percent, 20 * process->pid, 1e-9);
        g_assert_cmpfloat(process->io_bytes_per_s, ==, 23040 * process->pid);
    }
    process_list_free(list);
}
