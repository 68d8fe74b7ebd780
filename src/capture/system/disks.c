/* Whole disks that have ever been used. */
#include "capture/system/round.h"

#define SECTOR_BYTES 512

/* The fields of a line in /proc/diskstats, after the name. Times are 32 bits of milliseconds. */
enum {
    READS = 0,
    SECTORS_READ = 2,
    READ_MS = 3,
    WRITES = 4,
    SECTORS_WRITTEN = 6,
    WRITE_MS = 7,
    BUSY_MS = 9,
    QUEUED_MS = 10,
    FIELD_COUNT,
};

static void read_disk(Round *round, const SeriesSubject *disk, const uint64_t *totals)
{
    static const struct {
        int field;
        MetricId metric;
        bool is_time;
    } counters[] = {
        {READS, DISK_READS, false},
        {WRITES, DISK_WRITES, false},
        {SECTORS_READ, DISK_READ_BYTES, false},
        {SECTORS_WRITTEN, DISK_WRITE_BYTES, false},
        {READ_MS, DISK_READ_AWAIT, true},
        {WRITE_MS, DISK_WRITE_AWAIT, true},
        {BUSY_MS, DISK_UTILISATION, true},
        {QUEUED_MS, DISK_QUEUE, true},
    };
    int64_t growth[FIELD_COUNT] = {0};
    bool is_known = true;
    for (size_t i = 0; i < G_N_ELEMENTS(counters); i++) {
        int64_t *own = &growth[counters[i].field];
        is_known &= round_advance(round, disk, counters[i].metric, totals[counters[i].field], own);
        *own = counters[i].is_time ? growth_in_32_bits(*own) : *own;
        /* If one fell, this is another disk of the same name. */
        is_known &= *own >= 0 && *own < INT64_MAX / SECTOR_BYTES;
    }
    if (!is_known)
        return;
    round_add(round, disk, DISK_READS, growth[READS]);
    round_add(round, disk, DISK_WRITES, growth[WRITES]);
    round_add(round, disk, DISK_READ_BYTES, growth[SECTORS_READ] * SECTOR_BYTES);
    round_add(round, disk, DISK_WRITE_BYTES, growth[SECTORS_WRITTEN] * SECTOR_BYTES);
    round_add_ratio(round, disk, DISK_READ_AWAIT, growth[READ_MS], growth[READS]);
    round_add_ratio(round, disk, DISK_WRITE_AWAIT, growth[WRITE_MS], growth[WRITES]);
    round_add(round, disk, DISK_QUEUE, growth[QUEUED_MS]);
    /* Busy time is counted in whole ticks, so it can overshoot. */
    round_add(round, disk, DISK_UTILISATION,
              MIN(growth[BUSY_MS], (round->end_ns - round->start_ns) / 1000000));
}

void read_disks(Round *round)
{
    g_autofree char *copy = g_strdup(system_files_text(round->files, "proc/diskstats"));
    for (char *text = copy, *line; (line = scan_line(&text));) {
        uint64_t totals[FIELD_COUNT];
        scan_numbers(&line, totals, 2); /* the device's numbers */
        SeriesSubject disk = {.kind = SUBJECT_DISK, .instance = scan_word(&line)};
        if (scan_numbers(&line, totals, FIELD_COUNT) < FIELD_COUNT ||
            (!totals[READS] && !totals[WRITES]))
            continue;
        /* A partition has no folder here. A slash in a name is "!" in sysfs. */
        g_autofree char *folder = g_strdelimit(g_strdup(disk.instance), "/", '!');
        int64_t rotates;
        if (!system_files_number(round->files, &rotates, "sys/block/%s/queue/rotational", folder))
            continue;
        read_disk(round, &disk, totals);
        round_add_state(round, &disk, DISK_KIND, rotates ? DISK_ROTATING : DISK_SOLID);
    }
}
