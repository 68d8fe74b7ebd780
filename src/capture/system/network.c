/* The interfaces of our network namespace that have ever been used, and its TCP retransmits. */
#include "capture/system/round.h"

/* Each direction has eight fields in /proc/net/dev: bytes, packets, errors, drops and others. */
#define DIRECTION_FIELDS 8
#define USED_FIELDS 4

static bool leads_to_container(const char *name)
{
    static const char *const prefixes[] = {"veth", "cali", "lxc", "gke", "azv", "eni"};
    for (size_t i = 0; i < G_N_ELEMENTS(prefixes); i++) {
        if (g_str_has_prefix(name, prefixes[i]))
            return true;
    }
    return false;
}

static void read_interfaces(Round *round)
{
    for (char *text = system_files_text(round->files, "proc/net/dev"), *line;
         (line = scan_line(&text));) {
        char *name = strsep(&line, ":");
        uint64_t totals[2 * DIRECTION_FIELDS], any = 0;
        if (!line || scan_numbers(&line, totals, G_N_ELEMENTS(totals)) < G_N_ELEMENTS(totals))
            continue;
        for (size_t i = 0; i < G_N_ELEMENTS(totals); i++)
            any |= totals[i];
        SeriesSubject interface = {.kind = SUBJECT_INTERFACE, .instance = g_strchug(name)};
        if (round->is_light && leads_to_container(interface.instance))
            continue;
        for (int i = 0; any && i < USED_FIELDS; i++) {
            round_count(round, &interface, NET_RECEIVE_BYTES + i, totals[i]);
            round_count(round, &interface, NET_TRANSMIT_BYTES + i, totals[DIRECTION_FIELDS + i]);
        }
    }
}

/* Each protocol has a line of names, and then one of values. */
static void read_retransmits(Round *round)
{
    char *text = system_files_text(round->files, "proc/net/snmp"), *names;
    while ((names = scan_line(&text)) && !g_str_has_prefix(names, "Tcp:")) {
    }
    for (char *values = scan_line(&text); names && values && *names;) {
        const char *name = scan_word(&names);
        char *value = scan_word(&values);
        uint64_t total;
        if (g_str_equal(name, "RetransSegs") && scan_numbers(&value, &total, 1))
            round_count(round, MACHINE, TCP_RETRANSMITS, total);
    }
}

void read_network(Round *round)
{
    read_interfaces(round);
    read_retransmits(round);
}
