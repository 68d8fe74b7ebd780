/* CPU time, the run queue, load, pressure, frequencies and idle states. */
#include "capture/system/round.h"

#include <math.h>

#define CPU_FOLDER "sys/devices/system/cpu/cpu%d"

/* The columns of a CPU's line in /proc/stat, and so of a Ticks. */
static const MetricId columns[] = {CPU_USER, CPU_NICE,    CPU_SYSTEM, CPU_IDLE, CPU_IOWAIT,
                                   CPU_IRQ,  CPU_SOFTIRQ, CPU_STEAL,  CPU_GUEST};
enum {
    USER,
    NICE,
    SYSTEM,
    IDLE,
    IOWAIT,
    IRQ,
    SOFTIRQ,
    STEAL,
    GUEST,
    GUEST_NICE,
};

typedef struct {
    int64_t of[G_N_ELEMENTS(columns)];
} Ticks;

static void add_shares(Round *round, const SeriesSubject *subject, const Ticks *ticks)
{
    int64_t all = 0;
    for (size_t i = 0; i < G_N_ELEMENTS(columns); i++)
        all += ticks->of[i];
    round_add_ratio(round, subject, CPU_BUSY,
                    all - ticks->of[IDLE] - ticks->of[IOWAIT] - ticks->of[STEAL], all);
    for (size_t i = 0; i < G_N_ELEMENTS(columns); i++)
        round_add_ratio(round, subject, columns[i], ticks->of[i], all);
}

static void read_times(Round *round, const SeriesSubject *cpu, char *line, Ticks *machine)
{
    uint64_t totals[GUEST_NICE + 1] = {0};
    bool is_known = scan_numbers(&line, totals, G_N_ELEMENTS(totals)) > IDLE;
    /* User time includes guests'. */
    totals[USER] -= totals[GUEST];
    totals[NICE] -= totals[GUEST_NICE];
    totals[GUEST] += totals[GUEST_NICE];
    Ticks ticks;
    for (size_t i = 0; i < G_N_ELEMENTS(columns); i++)
        is_known &= round_advance(round, cpu, columns[i], totals[i], &ticks.of[i]);
    if (!is_known)
        return;
    /* A sleep in progress may be moved between idle and iowait, so that one of them falls. */
    int64_t asleep = MAX(ticks.of[IDLE] + ticks.of[IOWAIT], 0);
    ticks.of[IOWAIT] = CLAMP(ticks.of[IOWAIT], 0, asleep);
    ticks.of[IDLE] = asleep - ticks.of[IOWAIT];
    for (size_t i = 0; i < G_N_ELEMENTS(columns); i++) {
        ticks.of[i] = CLAMP(ticks.of[i], 0, INT32_MAX);
        machine->of[i] += ticks.of[i];
    }
    add_shares(round, cpu, &ticks);
}

static void read_clock_and_sleep(Round *round, const SeriesSubject *cpu)
{
    SystemFiles *files = round->files;
    int64_t number;
    if (system_files_number(files, &number, CPU_FOLDER "/cpufreq/scaling_cur_freq", round->cpu))
        round_add(round, cpu, CPU_FREQUENCY, number);
    static const char *const scopes[] = {"core", "package"};
    for (size_t i = 0; i < G_N_ELEMENTS(scopes); i++) {
        if (system_files_number(files, &number, CPU_FOLDER "/thermal_throttle/%s_throttle_count",
                                round->cpu, scopes[i]))
            round_count(round, &(SeriesSubject){SUBJECT_CPU, cpu->instance, scopes[i]},
                        CPU_THROTTLES, number);
    }
    const GPtrArray *states = round_find(round, CPU_FOLDER "/cpuidle/state*", round->cpu);
    for (guint i = 0; i < states->len; i++) {
        const char *folder = states->pdata[i], *name;
        if (system_files_number(files, &number, "%s/time", folder) &&
            (name = system_files_text(files, "%s/name", folder)))
            round_count(round, &(SeriesSubject){SUBJECT_CPU, cpu->instance, name}, CPU_IDLE_STATE,
                        number);
    }
}

static void read_scheduler(Round *round, const char *text)
{
    uint64_t number;
    if (scan_field(text, "procs_running ", &number)) /* which counts this thread */
        round_add(round, MACHINE, SCHED_RUNNABLE, MAX((int64_t)number - 1, 0));
    if (scan_field(text, "procs_blocked ", &number))
        round_add(round, MACHINE, SCHED_BLOCKED, (int64_t)number);
    if (scan_field(text, "ctxt ", &number))
        round_count(round, MACHINE, SCHED_SWITCHES, number);
    if (scan_field(text, "intr ", &number))
        round_count(round, MACHINE, SCHED_INTERRUPTS, number);
    if (scan_field(text, "processes ", &number))
        round_count(round, MACHINE, SCHED_FORKS, number);
}

/* The machine's times are the sum over CPUs that were online at both readings. The kernel's own
 * sum jumps when one comes or goes. */
static void read_cpus(Round *round)
{
    g_autofree char *copy = g_strdup(system_files_text(round->files, "proc/stat"));
    read_scheduler(round, copy);
    Ticks machine = {0};
    int64_t online = 0;
    for (char *text = copy, *line; (line = scan_line(&text));) {
        if (!g_str_has_prefix(line, "cpu") || !g_ascii_isdigit(line[3]))
            continue;
        SeriesSubject cpu = {.kind = SUBJECT_CPU, .instance = scan_word(&line) + 3};
        round->cpu = (int32_t)g_ascii_strtoll(cpu.instance, NULL, 10);
        read_times(round, &cpu, line, &machine);
        read_clock_and_sleep(round, &cpu);
        online++;
    }
    round->cpu = -1;
    add_shares(round, MACHINE, &machine);
    if (online)
        round_add(round, MACHINE, CPU_ONLINE, online);
}

static void read_load(Round *round)
{
    char *text = system_files_text(round->files, "proc/loadavg"), *end;
    for (MetricId metric = LOAD_1; text && metric <= LOAD_15; metric++, text = end) {
        double load = g_ascii_strtod(text, &end);
        if (end != text)
            round_add(round, MACHINE, metric, llround(load * 100));
    }
}

/* "some avg10=0.00 avg60=0.00 avg300=0.00 total=MICROSECONDS", and then the same for "full". */
static void read_pressure(Round *round, const char *resource, MetricId first, MetricId last)
{
    char *text = system_files_text(round->files, "proc/pressure/%s", resource);
    uint64_t total;
    for (MetricId metric = first; metric <= last && text && (text = strstr(text, "total="));
         metric++) {
        text += strlen("total=");
        if (scan_numbers(&text, &total, 1))
            round_count(round, MACHINE, metric, total);
    }
}

void read_processors(Round *round)
{
    read_cpus(round);
    read_load(round);
    read_pressure(round, "cpu", PRESSURE_CPU_SOME, PRESSURE_CPU_SOME);
    read_pressure(round, "memory", PRESSURE_MEMORY_SOME, PRESSURE_MEMORY_FULL);
    read_pressure(round, "io", PRESSURE_IO_SOME, PRESSURE_IO_FULL);
}
