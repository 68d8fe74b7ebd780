#include <unistd.h>

#include "base/clock.h"
#include "system_tree.h"
#include "unit.h"

TEST(system_machine, an_empty_root_gives_nothing_rather_than_zeros)
{
    g_autoptr(SystemTree) tree = tree_new();
    tree_read(tree);
    tree_read(tree);
    g_assert_cmpuint(tree->whole->all->len, ==, 0);
}

TEST(system_machine, cpu_shares_are_of_the_interval_and_not_since_boot)
{
    g_autoptr(SystemTree) tree = tree_new();
    tree_write(tree, "proc/stat",
               "cpu  1 1 1 1 1 1 1 1 0 0\ncpu0 9000 0 0 100 0 0 0 0 0 0\n"
               "cpu1 0 0 0 9000 50 0 0 0 0 0\nintr 500 1 2\nctxt 1000\nprocesses 7\n"
               "procs_running 1\nprocs_blocked 0");
    tree_write(tree, "proc/pressure/io", "some avg10=9.00 total=1000\nfull avg10=9.00 total=0");
    tree_write(tree, "proc/loadavg", "0.29 1.50 12.00 1/80 77");
    tree_read(tree);
    g_assert_cmpuint(tree->last->all->len, ==, 0);
    /* CPU 0's user time holds 5 of a guest's. CPU 1's iowait falls, as the kernel allows. */
    tree_write(tree, "proc/stat",
               "cpu  1 1 1 1 1 1 1 1 0 0\ncpu0 9025 5 10 130 15 2 3 10 5 0\n"
               "cpu1 0 0 0 9110 40 0 0 0 0 0\nintr 800 1 2\nctxt 3500\nprocesses 9\n"
               "procs_running 4\nprocs_blocked 2");
    tree_write(tree, "proc/pressure/io", "some avg10=0.00 total=251000\nfull avg10=0 total=100000");
    tree_read(tree);
    assert_reads(tree, "cpu cpu.user 0", 20);
    assert_reads(tree, "cpu cpu.guest 0", 5);
    assert_reads(tree, "cpu cpu.steal 0", 10);
    assert_reads(tree, "cpu cpu.busy 0", 45);
    assert_reads(tree, "cpu cpu.idle 1", 100);
    assert_reads(tree, "machine cpu.busy", 22.5);
    assert_reads(tree, "machine cpu.iowait", 7.5);
    assert_reads(tree, "machine sched.runnable", 3);
    assert_reads(tree, "machine sched.switches", 2500);
    assert_reads(tree, "machine sched.interrupts", 300);
    assert_reads(tree, "machine load.1m", 0.29);
    assert_reads(tree, "machine load.15m", 12);
    assert_reads(tree, "machine pressure.io_some", 25);
    assert_reads(tree, "machine pressure.io_full", 10);
    assert_absent(tree, "machine pressure.cpu_some");
    assert_absent(tree, "cpu cpu.frequency 0");
}

TEST(system_machine, a_cpu_that_goes_offline_and_returns_has_no_readings_in_between)
{
    g_autoptr(SystemTree) tree = tree_new();
    for (int second = 0; second < 5; second++) {
        bool is_online = second != 2;
        g_autofree char *middle = g_strdup_printf("cpu1 %d 0 0 0 0 0 0 0\n", 5000 + 100 * second);
        tree_write(tree, "proc/stat", "cpu0 0 0 0 %d 0 0 0 0\n%scpu2 %d 0 0 %d 0 0 0 0",
                   100 * second, is_online ? middle : "", 50 * second, 50 * second);
        tree_write(tree, "proc/interrupts", "  CPU0 %s CPU2\nLOC: %d %s %d  Local timer",
                   is_online ? "CPU1" : "", 10 * second, is_online ? "90000" : "", 30 * second);
        tree_read(tree);
        if (second == 0)
            continue;
        bool is_known = second == 1 || second == 4;
        g_assert_true(is_known == (tree_find(tree->last, "cpu cpu.busy 1") != NULL));
        assert_reads(tree, "machine cpu.busy", is_known ? 50 : 25);
        assert_reads(tree, "machine cpu.online", is_online ? 3 : 2);
        assert_reads(tree, "irq irq.count LOC Local timer on CPU 2", 30);
        assert_absent(tree, "irq irq.count LOC Local timer on CPU 1");
    }
}

TEST(system_machine, interrupts_wrap_and_a_late_one_is_averaged_over_all_the_time)
{
    g_autoptr(SystemTree) tree = tree_new();
    for (guint32 second = 0; second < 5; second++) {
        tree_write(tree, "proc/interrupts",
                   "     CPU0  CPU1\n 24: %u 0  PCI-MSI 5-edge      eth0-rx, eth0-tx\n"
                   " 25: 0 %d  IO-APIC 4-edge      ttyS0\nERR: %u",
                   UINT32_MAX - 150 + 100 * second, second == 4 ? 400 : 0, second);
        tree_write(tree, "proc/softirqs", "  CPU0 CPU1\n  NET_RX: 1 %u", 7 * second);
        tree_read(tree);
    }
    const SeriesSummary *wrapped =
        tree_find(tree->whole, "irq irq.count 24 eth0-rx, eth0-tx on CPU 0");
    g_assert_cmpfloat(wrapped->min, ==, 100);
    g_assert_cmpfloat(wrapped->total, ==, 400);
    g_assert_cmpfloat(tree_find(tree->whole, "irq irq.count 25 ttyS0 on CPU 1")->mean, ==, 100);
    assert_reads(tree, "softirq softirq.count NET_RX on CPU 1", 7);
    g_assert_cmpuint(tree->whole->all->len, ==, 3);
}

TEST(system_machine, disks_give_iostats_figures_across_a_wrap_and_none_across_a_reset)
{
    g_autoptr(SystemTree) tree = tree_new();
    tree_write(tree, "sys/block/cciss!c0d0/queue/rotational", "1");
    tree_write(tree, "proc/diskstats",
               " 8 0 cciss/c0d0 1000 0 8000 4294967000 70 0 0 9 0 4294967290 50\n"
               " 8 1 cciss/c0d0p1 1000 0 8000 5 0 0 0 0 0 5 5");
    tree_read(tree);
    tree_write(tree, "proc/diskstats",
               " 8 0 cciss/c0d0 1200 0 9600 704 70 0 0 9 0 594 2550 0 0 0 0\n"
               " 8 1 cciss/c0d0p1 1200 0 9600 9 0 0 0 0 0 9 9");
    tree_read(tree);
    assert_reads(tree, "disk disk.reads cciss/c0d0", 200);
    assert_reads(tree, "disk disk.read_bytes cciss/c0d0", 1600 * 512);
    assert_reads(tree, "disk disk.read_await cciss/c0d0", 5);
    assert_reads(tree, "disk disk.utilisation cciss/c0d0", 60);
    assert_reads(tree, "disk disk.queue cciss/c0d0", 2.5);
    assert_reads(tree, "disk disk.writes cciss/c0d0", 0);
    assert_absent(tree, "disk disk.write_await cciss/c0d0");
    assert_absent(tree, "disk disk.reads cciss/c0d0p1");
    tree_write(tree, "proc/diskstats", " 8 0 cciss/c0d0 3 0 24 800 70 0 0 9 0 600 2600");
    tree_read(tree);
    assert_absent(tree, "disk disk.queue cciss/c0d0");
}

TEST(system_machine, interfaces_wrap_at_64_bits_and_one_that_was_replaced_skips_a_reading)
{
    g_autoptr(SystemTree) tree = tree_new();
    tree_write(tree, "proc/net/dev",
               "Inter-|\n face |\n  eth0:18446744073709551000 9 0 1 0 0 0 0 5 1 0 0 0 0 0 0\n"
               "  tun0: 3000000000 9 0 0 0 0 0 0 5 1 0 0 0 0 0 0");
    tree_write(tree, "proc/net/snmp", "Ip: A\nIp: 1\nTcp: MaxConn RetransSegs\nTcp: -1 40");
    tree_read(tree);
    tree_write(tree, "proc/net/dev",
               "Inter-|\n face |\n  eth0:384 19 0 4 0 0 0 0 905 2 0 6 0 0 0 0\n"
               "  tun0: 60 1 0 0 0 0 0 0 5 1 0 0 0 0 0 0");
    tree_write(tree, "proc/net/snmp", "Ip: A\nIp: 1\nTcp: MaxConn RetransSegs\nTcp: -1 43");
    tree_read(tree);
    assert_reads(tree, "interface net.receive_bytes eth0", 1000);
    assert_reads(tree, "interface net.receive_drops eth0", 3);
    assert_reads(tree, "interface net.transmit_bytes eth0", 900);
    assert_reads(tree, "interface net.transmit_drops eth0", 6);
    assert_reads(tree, "machine tcp.retransmits", 3);
    assert_absent(tree, "interface net.receive_bytes tun0");
}

TEST(system_machine, memory_clocks_idle_states_and_sensors_have_their_units)
{
    g_autoptr(SystemTree) tree = tree_new();
    tree_write(tree, "proc/stat", "cpu0 0 0 0 0");
    tree_write(tree, "proc/meminfo",
               "MemTotal: 1000 kB\nMemFree: 100 kB\nMemAvailable: 400 kB\nSwapCached: 1 kB\n"
               "Cached: 250 kB\nSwapTotal: 50 kB\nSwapFree: 20 kB");
    tree_write(tree, "sys/devices/system/cpu/cpu0/cpufreq/scaling_cur_freq", "2400000");
    tree_write(tree, "sys/devices/system/cpu/cpu0/cpuidle/state1/name", "C6");
    static const char *const zones[][2] = {
        {"acpitz", "41500"}, {"acpitz", "-5000"}, {"cv0", "-256000"}};
    for (int i = 0; i < 3; i++) {
        g_autofree char *type = g_strdup_printf("sys/class/thermal/thermal_zone%d/type", i * 5);
        g_autofree char *temp = g_strdup_printf("sys/class/thermal/thermal_zone%d/temp", i * 5);
        tree_write(tree, type, "%s", zones[i][0]);
        tree_write(tree, temp, "%s", zones[i][1]);
    }
    tree_write(tree, "sys/class/thermal/cooling_device0/type", "pwm-fan");
    tree_write(tree, "sys/class/thermal/cooling_device0/cur_state", "2");
    tree_write(tree, "sys/class/thermal/cooling_device1/type", "cpufreq-cpu0");
    tree_write(tree, "sys/class/thermal/cooling_device1/cur_state", "3");
    for (int second = 0; second < 2; second++) {
        tree_write(tree, "proc/vmstat", "pswpin %d\npswpout 9\npgfault %d", 4 * second,
                   77 * second);
        tree_write(tree, "sys/devices/system/cpu/cpu0/cpuidle/state1/time", "%d", 300000 * second);
        tree_write(tree, "sys/devices/system/cpu/cpu0/thermal_throttle/core_throttle_count", "%d",
                   9 + 2 * second);
        tree_read(tree);
    }
    assert_reads(tree, "machine memory.used", 600 * 1024);
    assert_reads(tree, "machine memory.cached", 250 * 1024);
    assert_reads(tree, "machine swap.used", 30 * 1024);
    assert_reads(tree, "machine swap.in_bytes", 4 * getpagesize());
    assert_reads(tree, "machine memory.faults", 77);
    assert_reads(tree, "cpu cpu.frequency 0", 2.4e9);
    assert_reads(tree, "cpu cpu.idle_state 0 C6", 30);
    assert_reads(tree, "cpu cpu.throttles 0 core", 2);
    assert_reads(tree, "sensor sensor.temperature acpitz", 41.5);
    assert_reads(tree, "sensor sensor.temperature acpitz.1", -5);
    assert_reads(tree, "sensor sensor.throttling cpufreq-cpu0", 100);
    assert_absent(tree, "sensor sensor.temperature cv0");
    assert_absent(tree, "sensor sensor.throttling pwm-fan");
}

TEST(system_machine, any_bytes_in_the_kernels_files_give_only_sound_readings)
{
    static const char *const paths[] = {
        "proc/stat",    "proc/interrupts", "proc/diskstats", "proc/net/dev",     "proc/net/snmp",
        "proc/loadavg", "proc/meminfo",    "proc/vmstat",    "proc/pressure/io", "proc/softirqs"};
    static const char *const words[] = {"\n",
                                        " ",
                                        " 7 ",
                                        " 1 2 3 4 5 6 7 8 ",
                                        ":",
                                        "\ncpu1 ",
                                        "CPU3 ",
                                        "sda",
                                        "\nTcp: ",
                                        "RetransSegs ",
                                        "total=",
                                        "\nMemTotal:",
                                        " 18446744073709551615 ",
                                        "-"};
    g_autoptr(SystemTree) tree = tree_new();
    tree_write(tree, "sys/block/sda/queue/rotational", "0");
    for (int round = 0; round < 150; round++) {
        for (size_t i = 0; i < G_N_ELEMENTS(paths); i++) {
            g_autoptr(GString) text = g_string_new(NULL);
            for (int left = g_test_rand_int_range(0, 40); left; left--)
                g_string_append(text, words[g_test_rand_int_range(0, G_N_ELEMENTS(words))]);
            tree_write(tree, paths[i], "%s", text->str);
        }
        tree_read(tree);
    }
    g_assert_cmpuint(tree->whole->all->len, >, 0);
    for (guint i = 0; i < tree->whole->all->len; i++) {
        const SeriesSummary *own = tree->whole->all->pdata[i];
        g_assert_true(own->series->metric.kind == METRIC_LEVEL || own->min >= 0);
        g_assert_true(own->series->metric.kind != METRIC_RATIO || own->max <= 100 ||
                      *own->series->metric.unit != '%');
    }
}
