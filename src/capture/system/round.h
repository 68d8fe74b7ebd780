/* One pass over the machine's counters, and the readers that it is made of. Private to this folder.
 *
 * To add a reader: write a function that takes a Round, and list it in counters.c. */
#pragma once

#include "capture/system/files.h"
#include "model/metrics.h"

#define MACHINE (&(SeriesSubject){.kind = SUBJECT_MACHINE})

typedef struct {
    SystemFiles *files;
    GArray *readings;
    int64_t first_ns; /* when the first round was */
    int64_t start_ns; /* when the one before was; in the first, equal to end_ns */
    int64_t end_ns;
    bool rediscovers;   /* now and then, devices are looked for again */
    bool is_light;      /* see system_counters_keep_light() */
    int32_t cpu;        /* the one that readings are of or on; otherwise -1 */
    ReadingTask task;   /* the one that they are of; otherwise zero */
    GHashTable *totals; /* by MetricSeries, what a counter last stood at */
    GHashTable *found;  /* by glob, its paths */
} Round;

void round_init(Round *round, const char *root);
void round_clear(Round *round);
void round_begin(Round *round, int64_t now_ns, GArray *readings);

/* Each adds a reading, except in the first round. A ratio whose base is 0 has no value. */
void round_add(Round *round, const SeriesSubject *subject, MetricId metric, int64_t amount);
void round_add_ratio(Round *round, const SeriesSubject *subject, MetricId metric, int64_t amount,
                     int64_t base);
void round_add_state(Round *round, const SeriesSubject *subject, MetricId metric, const char *text);

/* Notes what a counter stands at, under the metric's name, and gives its growth since the last
 * round: negative if it fell. False if it was not read in that round. */
bool round_advance(Round *round, const SeriesSubject *subject, MetricId metric, uint64_t total,
                   int64_t *growth);

/* Adds that growth as a reading. A counter that fell was reset, and has none. */
void round_count(Round *round, const SeriesSubject *subject, MetricId metric, uint64_t total);

/* The growth of a counter that the kernel keeps in 32 bits; -1 if it fell without wrapping. */
int64_t growth_in_32_bits(int64_t growth);

/* Adds the number in a file, times `factor`, if there is one. */
void round_add_file(Round *round, const SeriesSubject *subject, MetricId metric, double factor,
                    const char *folder, const char *name);

/* As system_files_find(), but borrowed, and only looked for again on rediscovery. */
const GPtrArray *round_find(Round *round, const char *format, ...) G_GNUC_PRINTF(2, 3);

void read_processors(Round *round);
void read_memory(Round *round);
void read_disks(Round *round);
void read_network(Round *round);
void read_sensors(Round *round);
