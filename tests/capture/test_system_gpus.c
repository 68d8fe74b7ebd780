/* The layouts follow the drivers' documents and what tools for these boards read. */
#include "capture/system/jetson.h"
#include "system_tree.h"
#include "unit.h"

typedef struct {
    const char *release_line;
    const char *release;
    const char *gpu;
    const char *memory_clock;
    const char *memory_activity;
    bool has_old_monitor;
} Board;

static const Board boards[] = {
    /* Nano */
    {"# R32 (release), REVISION: 7.4, GCID: 33514132, BOARD: t210ref", "R32.7.4", "57000000.gpu",
     "debug/clk/override.emc/clk_rate", "actmon_avg_activity/mc_all", true},
    /* Xavier */
    {"# R35 (release), REVISION: 4.1, GCID: 33958178, BOARD: t186ref", "R35.4.1", "17000000.gv11b",
     "debug/bpmp/debug/clk/emc/rate", "debug/cactmon/mc_all", false},
    /* Orin */
    {"# R36 (release), REVISION: 4.3, GCID: 38968081\n# KERNEL_VARIANT: oot", "R36.4.3",
     "17000000.gpu", "debug/bpmp/debug/clk/emc/rate", "debug/bpmp/debug/actmon/mc_all_avg_activity",
     false},
};

static void write_under(SystemTree *tree, const char *folder, const char *name, const char *text)
{
    g_autofree char *path = g_build_filename(folder, name, NULL);
    tree_write(tree, path, "%s", text);
}

/* `pairs` are names and texts, and end with NULL. */
static void write_all(SystemTree *tree, const char *folder, const char *const *pairs)
{
    for (; *pairs; pairs += 2)
        write_under(tree, folder, pairs[0], pairs[1]);
}

#define WRITE_ALL(tree, folder, ...) write_all(tree, folder, (const char *[]){__VA_ARGS__, NULL})

static void plant_user(SystemTree *tree, const char *device)
{
    g_array_append_vals(tree->pids, &(int32_t){100}, 1);
    tree_write(tree, "proc/100/comm", "my app");
    tree_link(tree, "proc/100/fd/5", device);
}

static void plant_board(SystemTree *tree, const Board *board)
{
    g_autofree char *gpu = g_strconcat("sys/class/devfreq/", board->gpu, NULL);
    tree_write(tree, "etc/nv_tegra_release", "%s", board->release_line);
    WRITE_ALL(tree, gpu, "device/load", "734", "cur_freq", "921600000", "min_freq", "921600000",
              "max_freq", "921600000");
    tree_write(tree, "sys/class/devfreq/15340000.vic/device/load", "1");
    WRITE_ALL(tree, "sys/devices/system/cpu/cpu0/cpufreq", "scaling_max_freq", "1479000",
              "scaling_min_freq", board->has_old_monitor ? "102000" : "1479000");
    WRITE_ALL(
        tree, "sys/kernel", board->memory_clock, "1600000000", board->memory_activity, "400000",
        "debug/nvmap/iovmm/clients",
        "CLIENT  PROCESS  PID  SIZE\nuser  my app  100  2048K\nuser  Xorg  7  1K\ntotal 2049K");
    tree_write(tree, "var/lib/nvpmodel/status", "pmode:0002 fmode:quiet");
    tree_write(tree, "etc/nvpmodel.conf",
               "# < POWER_MODEL ID=2 NAME=x >\n< POWER_MODEL ID=20 NAME=MAXN >\n"
               "< POWER_MODEL ID=2 NAME=MODE_15W >");
    if (board->has_old_monitor) {
        WRITE_ALL(tree, "sys/bus/i2c/drivers/ina3221x/6-0040/iio:device0", "rail_name_0", "VDD_IN",
                  "in_power0_input", "4850");
    } else {
        WRITE_ALL(tree, "sys/bus/i2c/drivers/ina3221/1-0040/hwmon/hwmon3", "in1_label", "VDD_IN",
                  "in1_input", "5000", "curr1_input", "970", "in2_label", "NC", "in2_input", "0",
                  "curr2_input", "0");
    }
}

TEST(system_gpus, nano_xavier_and_orin_give_the_same_readings)
{
    for (const Board *board = boards; board < boards + G_N_ELEMENTS(boards); board++) {
        g_autoptr(SystemTree) tree = tree_new();
        plant_board(tree, board);
        plant_user(tree, "/dev/nvhost-ctrl-gpu");
        tree_write(tree, "sys/class/hwmon/hwmon4/oc3_event_cnt", "10");
        tree_read(tree);
        tree_write(tree, "sys/class/hwmon/hwmon4/oc3_event_cnt", "12");
        tree_read(tree);
        assert_reads(tree, "gpu gpu.load 0", 73.4);
        assert_reads(tree, "gpu gpu.frequency 0", 921.6e6);
        assert_reads(tree, "machine memory.controller_load", 25);
        assert_reads(tree, "machine memory.frequency", 1.6e9);
        assert_reads(tree, "sensor sensor.power VDD_IN", 4.85);
        assert_reads(tree, "machine power.mode MODE_15W (2)", 1);
        assert_reads(tree, "machine power.clocks_locked", !board->has_old_monitor);
        assert_reads(tree, "machine power.overcurrents", 2);
        assert_reads(tree, "process task.gpu_memory 0 100", 2 << 20);
        assert_absent(tree, "process task.gpu_memory 0 7");
        assert_absent(tree, "sensor sensor.power NC");
        assert_absent(tree, "gpu gpu.memory_used 0");
        g_autoptr(SystemFiles) files = system_files_new(tree->root);
        g_autofree char *release = jetson_release(files);
        g_assert_cmpstr(release, ==, board->release);
    }
}

TEST(system_gpus, a_jetson_without_debugfs_has_no_memory_controller)
{
    g_autoptr(SystemTree) tree = tree_new();
    plant_board(tree, &boards[0]);
    tree_remove(tree, "sys/kernel/debug");
    tree_read(tree);
    tree_read(tree);
    assert_reads(tree, "gpu gpu.load 0", 73.4);
    assert_absent(tree, "machine memory.controller_load");
}

static void plant_card(SystemTree *tree, const char *driver)
{
    tree_write(tree, "sys/class/drm/card1/device/uevent",
               "DRIVER=%s\nPCI_CLASS=30000\nPCI_SLOT_NAME=0000:03:00.0", driver);
    tree_write(tree, "sys/class/drm/card1-DP-1/device/uevent", "DRIVER=%s\n", driver);
    plant_user(tree, "/dev/dri/renderD128");
}

#define FDINFO "pos:\t0\ndrm-pdev:\t0000:03:00.0\ndrm-client-id:\t"

TEST(system_gpus, amd_counts_a_duplicated_client_once_and_is_not_woken)
{
    g_autoptr(SystemTree) tree = tree_new();
    plant_card(tree, "amdgpu");
    WRITE_ALL(tree, "sys/class/drm/card1/device", "gpu_busy_percent", "61", "mem_busy_percent",
              "12", "mem_info_vram_used", "5368709120", "power/runtime_status", "active",
              "hwmon/hwmon2/temp1_input", "54000", "hwmon/hwmon2/power1_average", "143000000",
              "hwmon/hwmon2/freq1_input", "2100000000");
    tree_link(tree, "proc/100/fd/6", "/dev/dri/renderD128");
    tree_link(tree, "proc/100/fd/7", "/dev/dri/renderD128");
    for (int second = 0; second < 2; second++) {
        for (int fd = 5; fd <= 7; fd++) {
            g_autofree char *path = g_strdup_printf("proc/100/fdinfo/%d", fd);
            tree_write(tree, path,
                       FDINFO "%d\ndrm-memory-vram:\t1024 KiB\ndrm-memory-gtt: \t64 KiB\n"
                              "drm-engine-gfx:\t%d ns\ndrm-engine-dma:\t%d ns",
                       fd == 7 ? 2 : 1, 7 + 200000000 * second, 50000000 * second);
        }
        tree_read(tree);
    }
    assert_reads(tree, "gpu gpu.load card1", 61);
    assert_reads(tree, "gpu gpu.memory_load card1", 12);
    assert_reads(tree, "gpu gpu.memory_used card1", 5368709120);
    assert_reads(tree, "gpu gpu.temperature card1", 54);
    assert_reads(tree, "gpu gpu.power card1", 143);
    assert_reads(tree, "gpu gpu.frequency card1", 2.1e9);
    assert_reads(tree, "process task.gpu_load card1 100", 40);
    assert_reads(tree, "process task.gpu_memory card1 100", 2 << 20);
    assert_absent(tree, "gpu gpu.memory_total card1");
    tree_write(tree, "sys/class/drm/card1/device/power/runtime_status", "suspended");
    tree_read(tree);
    assert_reads(tree, "gpu gpu.load card1", 0);
    assert_absent(tree, "gpu gpu.temperature card1");
}

TEST(system_gpus, a_new_process_among_many_is_seen_soon_after_it_opens_a_gpu)
{
    g_autoptr(SystemTree) tree = tree_new();
    plant_card(tree, "amdgpu");
    for (int32_t pid = 1000; pid < 1200; pid++)
        g_array_append_val(tree->pids, pid);
    tree_read(tree);
    g_array_prepend_vals(tree->pids, &(int32_t){200}, 1);
    tree_write(tree, "proc/200/comm", "newcomer");
    tree_link(tree, "proc/200/fd/0", "/dev/null");
    for (int second = 0; second < 3; second++)
        tree_read(tree);
    tree_link(tree, "proc/200/fd/5", "/dev/dri/renderD128");
    tree_write(tree, "proc/200/fdinfo/5", FDINFO "9\ndrm-memory-vram:\t1024 KiB");
    for (int second = 3; second <= 4; second++)
        tree_read(tree);
    assert_reads(tree, "process task.gpu_memory card1 200", 1 << 20);
}

TEST(system_gpus, i915_has_no_load_and_an_engines_time_may_step_back)
{
    g_autoptr(SystemTree) tree = tree_new();
    plant_card(tree, "i915");
    WRITE_ALL(tree, "sys/class/drm/card1", "gt_act_freq_mhz", "1300", "gt/gt0/throttle_reason_pl1",
              "0", "gt/gt0/throttle_reason_pl2", "1", "gt/gt0/throttle_reason_thermal", "0");
    static const int video_ms[] = {1000, 900, 1600}, percents[] = {0, 0, 30};
    for (int second = 0; second < 3; second++) {
        tree_write(tree, "sys/class/drm/card1/power/rc6_residency_ms", "%d", 750 * second);
        tree_write(tree, "proc/100/fdinfo/5",
                   FDINFO "9\ndrm-total-system0:\t9 MiB\ndrm-resident-system0:\t3 MiB\n"
                          "drm-engine-video:\t%d000000 ns\ndrm-engine-capacity-video:\t2",
                   video_ms[second]);
        tree_read(tree);
        if (second)
            assert_reads(tree, "process task.gpu_load card1 100", percents[second]);
    }
    assert_reads(tree, "gpu gpu.awake card1", 25);
    assert_reads(tree, "gpu gpu.frequency card1", 1.3e9);
    assert_reads(tree, "gpu gpu.throttled card1 power", 100);
    assert_reads(tree, "gpu gpu.throttled card1 thermal", 0);
    assert_reads(tree, "process task.gpu_memory card1 100", 3 << 20);
    assert_absent(tree, "gpu gpu.load card1");
}

TEST(system_gpus, xe_counts_in_cycles_and_in_energy)
{
    g_autoptr(SystemTree) tree = tree_new();
    plant_card(tree, "xe");
    tree_write(tree, "sys/class/drm/card1/device/tile0/gt0/freq0/act_freq", "2000");
    for (int second = 0; second < 2; second++) {
        tree_write(tree, "sys/class/drm/card1/device/hwmon/hwmon1/energy1_input", "%d",
                   5 + 35000000 * second);
        tree_write(tree, "proc/100/fdinfo/5",
                   FDINFO "9\ndrm-resident-gtt:\t4 KiB\ndrm-resident-vram0:\t8192\n"
                          "drm-cycles-rcs:\t%d\ndrm-total-cycles-rcs:\t%d",
                   10 + 450 * second, 5000 + 1000 * second);
        tree_read(tree);
    }
    assert_reads(tree, "gpu gpu.power card1", 35);
    assert_reads(tree, "gpu gpu.frequency card1", 2e9);
    assert_reads(tree, "process task.gpu_load card1 100", 45);
    assert_reads(tree, "process task.gpu_memory card1 100", 8192);
}
