#include <glib/gstdio.h>

#include "../store/planted.h"
#include "capture/jitter/machine_counts.h"
#include "unit.h"

static const char *const folders[] = {"net", "irq", "irq/24"};

/* Reads a procfs that has these totals, and removes it again. */
static MachineCounts *read_planted(const char *proc, guint32 irqs, int retransmits, int drops)
{
    g_autofree char *interrupts =
        g_strdup_printf("           CPU0       CPU1\n"
                        " 24:          7 %10u   PCI-MSI 524288-edge      eth0-rx, eth0-tx\n"
                        " 25:          3          0   IO-APIC   4-edge      ttyS0\n"
                        "LOC: %10d        100   Local timer interrupts\n"
                        "ERR:          0\n",
                        irqs, 10 * retransmits);
    g_autofree char *snmp = g_strdup_printf(
        "Ip: Forwarding\nIp: 1\nTcp: MaxConn RetransSegs InErrs\nTcp: -1 %d 9\n", retransmits);
    g_autofree char *devices = g_strdup_printf("Inter-|   Receive\n face |bytes\n"
                                               "  eth0:900 9 1 %d 0 0 0 0 800 8 1 %d 0 0 0 0\n",
                                               drops, 2 * drops);
    const char *const files[][2] = {{"interrupts", interrupts},
                                    {"net/snmp", snmp},
                                    {"net/dev", devices},
                                    {"irq/24/smp_affinity_list", "1-3\n"}};
    g_autofree char *before = g_get_current_dir();
    g_assert_cmpint(g_chdir(proc), ==, 0);
    for (size_t i = 0; i < G_N_ELEMENTS(folders); i++)
        g_mkdir(folders[i], 0700);
    for (size_t i = 0; i < G_N_ELEMENTS(files); i++)
        g_assert_true(g_file_set_contents(files[i][0], files[i][1], -1, NULL));
    MachineCounts *counts = machine_counts_read(proc);
    for (size_t i = 0; i < G_N_ELEMENTS(files); i++)
        g_remove(files[i][0]);
    for (size_t i = G_N_ELEMENTS(folders); i-- > 0;)
        g_remove(folders[i]);
    g_assert_cmpint(g_chdir(before), ==, 0);
    return counts;
}

TEST(machine_counts, are_differences_even_where_an_interrupts_total_wraps)
{
    g_autoptr(Planted) planted = planted_new();
    g_autoptr(MachineCounts) before = read_planted(planted->folder, UINT32_MAX - 9, 40, 5);
    g_autoptr(MachineCounts) after = read_planted(planted->folder, 20, 43, 7);
    machine_counts_store(before, after, planted->sink);
    g_autoptr(Recording) recording = planted_finish(planted);
    g_assert_cmpstr(recording_property(recording, "irq/24"), ==, "30 1-3 eth0-rx, eth0-tx");
    g_assert_cmpstr(recording_property(recording, "irq/LOC"), ==, "30 - Local timer interrupts");
    g_assert_null(recording_property(recording, "irq/25"));
    g_assert_cmpstr(recording_property(recording, "tcp_retransmits"), ==, "3");
    g_assert_cmpstr(recording_property(recording, "drops/eth0"), ==, "6");
}
