/* The metrics that Sonde's own readers give and its findings look for; docs/system.md says what
 * each means. Importers use these where they fit, with amounts in the units given on the right.
 * Any other Metric is stored and shown just the same. */
#pragma once

#include "model/series.h"

/* clang-format off */
#define FOR_EACH_METRIC(X)                                                                         \
    /* Of the machine and of each CPU: ticks, over all ticks. */                                   \
    X(CPU_BUSY,               "cpu.busy",                  "%",   RATIO,  2)                       \
    X(CPU_USER,               "cpu.user",                  "%",   RATIO,  2)                       \
    X(CPU_NICE,               "cpu.nice",                  "%",   RATIO,  2)                       \
    X(CPU_SYSTEM,             "cpu.system",                "%",   RATIO,  2)                       \
    X(CPU_IDLE,               "cpu.idle",                  "%",   RATIO,  2)                       \
    X(CPU_IOWAIT,             "cpu.iowait",                "%",   RATIO,  2)                       \
    X(CPU_IRQ,                "cpu.irq",                   "%",   RATIO,  2)                       \
    X(CPU_SOFTIRQ,            "cpu.softirq",               "%",   RATIO,  2)                       \
    X(CPU_STEAL,              "cpu.steal",                 "%",   RATIO,  2)                       \
    X(CPU_GUEST,              "cpu.guest",                 "%",   RATIO,  2)                       \
    /* Of each CPU. */                                                                             \
    X(CPU_FREQUENCY,          "cpu.frequency",             "Hz",  LEVEL,  3) /* kHz */             \
    X(CPU_IDLE_STATE,         "cpu.idle_state",            "%",   RATE,  -4) /* us */              \
    X(CPU_THROTTLES,          "cpu.throttles",             "/s",  RATE,   0)                       \
    /* Of the machine. */                                                                          \
    X(CPU_ONLINE,             "cpu.online",                "",    LEVEL,  0)                       \
    X(SCHED_RUNNABLE,         "sched.runnable",            "",    LEVEL,  0)                       \
    X(SCHED_BLOCKED,          "sched.blocked",             "",    LEVEL,  0)                       \
    X(SCHED_SWITCHES,         "sched.switches",            "/s",  RATE,   0)                       \
    X(SCHED_INTERRUPTS,       "sched.interrupts",          "/s",  RATE,   0)                       \
    X(SCHED_FORKS,            "sched.forks",               "/s",  RATE,   0)                       \
    X(LOAD_1,                 "load.1m",                   "",    LEVEL, -2)                       \
    X(LOAD_5,                 "load.5m",                   "",    LEVEL, -2)                       \
    X(LOAD_15,                "load.15m",                  "",    LEVEL, -2)                       \
    X(PRESSURE_CPU_SOME,      "pressure.cpu_some",         "%",   RATE,  -4) /* us */              \
    X(PRESSURE_MEMORY_SOME,   "pressure.memory_some",      "%",   RATE,  -4)                       \
    X(PRESSURE_MEMORY_FULL,   "pressure.memory_full",      "%",   RATE,  -4)                       \
    X(PRESSURE_IO_SOME,       "pressure.io_some",          "%",   RATE,  -4)                       \
    X(PRESSURE_IO_FULL,       "pressure.io_full",          "%",   RATE,  -4)                       \
    X(MEMORY_TOTAL,           "memory.total",              "B",   LEVEL,  0)                       \
    X(MEMORY_USED,            "memory.used",               "B",   LEVEL,  0)                       \
    X(MEMORY_FREE,            "memory.free",               "B",   LEVEL,  0)                       \
    X(MEMORY_BUFFERS,         "memory.buffers",            "B",   LEVEL,  0)                       \
    X(MEMORY_CACHED,          "memory.cached",             "B",   LEVEL,  0)                       \
    X(MEMORY_DIRTY,           "memory.dirty",              "B",   LEVEL,  0)                       \
    X(MEMORY_FAULTS,          "memory.faults",             "/s",  RATE,   0)                       \
    X(MEMORY_MAJOR_FAULTS,    "memory.major_faults",       "/s",  RATE,   0)                       \
    X(MEMORY_OOM_KILLS,       "memory.oom_kills",          "/s",  RATE,   0)                       \
    X(MEMORY_CONTROLLER_LOAD, "memory.controller_load",    "%",   LEVEL, -1) /* per mille */       \
    X(MEMORY_FREQUENCY,       "memory.frequency",          "Hz",  LEVEL,  3) /* kHz */             \
    X(SWAP_TOTAL,             "swap.total",                "B",   LEVEL,  0)                       \
    X(SWAP_USED,              "swap.used",                 "B",   LEVEL,  0)                       \
    X(SWAP_IN,                "swap.in_bytes",             "B/s", RATE,   0)                       \
    X(SWAP_OUT,               "swap.out_bytes",            "B/s", RATE,   0)                       \
    X(TCP_RETRANSMITS,        "tcp.retransmits",           "/s",  RATE,   0)                       \
    X(POWER_MODE,             "power.mode",                "",    STATE,  0)                       \
    X(POWER_CLOCKS_LOCKED,    "power.clocks_locked",       "",    LEVEL,  0) /* 0 or 1 */          \
    X(POWER_OVERCURRENTS,     "power.overcurrents",        "/s",  RATE,   0)                       \
    /* Of each disk. */                                                                            \
    X(DISK_READS,             "disk.reads",                "/s",  RATE,   0)                       \
    X(DISK_WRITES,            "disk.writes",               "/s",  RATE,   0)                       \
    X(DISK_READ_BYTES,        "disk.read_bytes",           "B/s", RATE,   0)                       \
    X(DISK_WRITE_BYTES,       "disk.write_bytes",          "B/s", RATE,   0)                       \
    X(DISK_READ_AWAIT,        "disk.read_await",           "ms",  RATIO,  0) /* ms, over reads */  \
    X(DISK_WRITE_AWAIT,       "disk.write_await",          "ms",  RATIO,  0)                       \
    X(DISK_QUEUE,             "disk.queue",                "",    RATE,  -3) /* request-ms */      \
    X(DISK_UTILISATION,       "disk.utilisation",          "%",   RATE,  -1) /* ms */              \
    X(DISK_KIND,              "disk.kind",                 "",    STATE,  0)                       \
    /* Of each interface. */                                                                       \
    X(NET_RECEIVE_BYTES,      "net.receive_bytes",         "B/s", RATE,   0)                       \
    X(NET_RECEIVE_PACKETS,    "net.receive_packets",       "/s",  RATE,   0)                       \
    X(NET_RECEIVE_ERRORS,     "net.receive_errors",        "/s",  RATE,   0)                       \
    X(NET_RECEIVE_DROPS,      "net.receive_drops",         "/s",  RATE,   0)                       \
    X(NET_TRANSMIT_BYTES,     "net.transmit_bytes",        "B/s", RATE,   0)                       \
    X(NET_TRANSMIT_PACKETS,   "net.transmit_packets",      "/s",  RATE,   0)                       \
    X(NET_TRANSMIT_ERRORS,    "net.transmit_errors",       "/s",  RATE,   0)                       \
    X(NET_TRANSMIT_DROPS,     "net.transmit_drops",        "/s",  RATE,   0)                       \
    /* Of each IRQ or softirq, on each CPU. */                                                     \
    X(IRQ_COUNT,              "irq.count",                 "/s",  RATE,   0)                       \
    X(SOFTIRQ_COUNT,          "softirq.count",             "/s",  RATE,   0)                       \
    /* Of each sensor. */                                                                          \
    X(SENSOR_TEMPERATURE,     "sensor.temperature",        "C",   LEVEL, -3)                       \
    X(SENSOR_THROTTLING,      "sensor.throttling",         "%",   LEVEL,  2) /* 0 or 1 */          \
    X(SENSOR_POWER,           "sensor.power",              "W",   LEVEL, -3)                       \
    /* Of each GPU. */                                                                             \
    X(GPU_NAME,               "gpu.name",                  "",    STATE,  0)                       \
    X(GPU_LOAD,               "gpu.load",                  "%",   LEVEL, -1) /* per mille */       \
    X(GPU_MEMORY_LOAD,        "gpu.memory_load",           "%",   LEVEL, -1)                       \
    X(GPU_ENCODER_LOAD,       "gpu.encoder_load",          "%",   LEVEL, -1)                       \
    X(GPU_DECODER_LOAD,       "gpu.decoder_load",          "%",   LEVEL, -1)                       \
    X(GPU_AWAKE,              "gpu.awake",                 "%",   LEVEL, -1)                       \
    X(GPU_MEMORY_USED,        "gpu.memory_used",           "B",   LEVEL,  0)                       \
    X(GPU_MEMORY_TOTAL,       "gpu.memory_total",          "B",   LEVEL,  0)                       \
    X(GPU_MEMORY_IDLE_OTHERS, "gpu.memory_of_idle_others", "B",   LEVEL,  0)                       \
    X(GPU_FREQUENCY,          "gpu.frequency",             "Hz",  LEVEL,  3) /* kHz */             \
    X(GPU_MEMORY_FREQUENCY,   "gpu.memory_frequency",      "Hz",  LEVEL,  3)                       \
    X(GPU_POWER,              "gpu.power",                 "W",   LEVEL, -3)                       \
    X(GPU_POWER_LIMIT,        "gpu.power_limit",           "W",   LEVEL, -3)                       \
    X(GPU_TEMPERATURE,        "gpu.temperature",           "C",   LEVEL, -3)                       \
    X(GPU_THROTTLED,          "gpu.throttled",             "%",   LEVEL,  2) /* 0 or 1 */          \
    /* Of each process and of each thread. */                                                      \
    X(TASK_CPU,               "task.cpu",                  "%",   RATE,  -4) /* us */              \
    X(TASK_CPU_SYSTEM,        "task.cpu_system",           "%",   RATE,  -1) /* ms */              \
    X(TASK_CPU_WAIT,          "task.cpu_wait",             "%",   RATE,  -4) /* us */              \
    X(TASK_MINOR_FAULTS,      "task.minor_faults",         "/s",  RATE,   0)                       \
    X(TASK_MAJOR_FAULTS,      "task.major_faults",         "/s",  RATE,   0)                       \
    X(TASK_VOLUNTARY,         "task.voluntary_switches",   "/s",  RATE,   0)                       \
    X(TASK_INVOLUNTARY,       "task.involuntary_switches", "/s",  RATE,   0)                       \
    X(TASK_READ_BYTES,        "task.read_bytes",           "B/s", RATE,   0)                       \
    X(TASK_WRITE_BYTES,       "task.write_bytes",          "B/s", RATE,   0)                       \
    /* Of each thread. */                                                                          \
    X(TASK_LAST_CPU,          "task.last_cpu",             "",    LEVEL,  0)                       \
    X(TASK_POLICY,            "task.policy",               "",    STATE,  0)                       \
    /* Of each process. */                                                                         \
    X(TASK_RSS,               "task.rss",                  "B",   LEVEL,  0)                       \
    X(TASK_PSS,               "task.pss",                  "B",   LEVEL,  0)                       \
    X(TASK_LOCKED,            "task.locked",               "B",   LEVEL,  0)                       \
    X(TASK_SWAPPED,           "task.swapped",              "B",   LEVEL,  0)                       \
    X(TASK_THREADS,           "task.threads",              "",    LEVEL,  0)                       \
    X(TASK_FILES,             "task.open_files",           "",    LEVEL,  0)                       \
    X(TASK_TCP_RTT,           "task.tcp_rtt",              "ms",  LEVEL, -3)                       \
    X(TASK_TCP_RTT_MAX,       "task.tcp_rtt_max",          "ms",  LEVEL, -3)                       \
    X(TASK_CGROUP,            "task.cgroup",               "",    STATE,  0)                       \
    X(TASK_GPU_FILES,         "task.gpu_files",            "",    LEVEL,  0)                       \
    X(TASK_GPU_LOAD,          "task.gpu_load",             "%",   LEVEL, -1) /* per mille */       \
    X(TASK_GPU_MEMORY,        "task.gpu_memory",           "B",   LEVEL,  0)

#define METRIC_ID(id, name, unit, kind, exponent) id,
typedef enum { FOR_EACH_METRIC(METRIC_ID) METRIC_COUNT } MetricId;
#undef METRIC_ID
/* clang-format on */

extern const Metric known_metrics[METRIC_COUNT];

/* The labels of DISK_KIND. */
#define DISK_ROTATING "rotating"
#define DISK_SOLID "solid-state"

/* The labels of GPU_THROTTLED that findings look for. */
#define THROTTLE_THERMAL "thermal"
#define THROTTLE_POWER "power"
