/* Each service has a fixed tree of calls. Its stacks are drawn by Zipf's law, so a few are hot and
 * most are seen rarely, as in real programs. */
#include "planted_days.h"

#include <math.h>

#include "base/clock.h"
#include "model/metrics.h"

#define FUNCTION_COUNT 3000 /* of a service */
#define MAX_DEPTH 48
#define THREAD_COUNT 4

typedef struct {
    uint32_t caller; /* a position before its own; the first has none */
    uint16_t function;
    uint16_t depth;
} Call;

typedef struct {
    GRand *random;
    Call *calls; /* of all services alike; their names differ */
    int call_count;
    int service_count;
    int64_t frequency_hz;
    int64_t sample_count; /* of a host in a flush */
} Days;

static const struct {
    const char *name;
    const char *script; /* the binary of two functions in three */
    const char *extension;
} kinds[] = {{"api", "[python]", "py"},
             {"web", "[javascript]", "js"},
             {"billing", "[java]", "java"},
             {"encoder", NULL, "c"}};

static void grow_tree(Days *days)
{
    days->calls = g_new0(Call, days->call_count);
    for (int i = 1; i < days->call_count; i++) {
        int caller = g_rand_boolean(days->random) ? i - 1 : g_rand_int_range(days->random, 0, i);
        while (days->calls[caller].depth >= MAX_DEPTH - 1)
            caller /= 2;
        days->calls[i] = (Call){caller, g_rand_int_range(days->random, 1, FUNCTION_COUNT),
                                days->calls[caller].depth + 1};
    }
}

static const DigestFrame *make_frame(Digest *digest, int service, uint16_t function)
{
    const char *name = kinds[service % G_N_ELEMENTS(kinds)].name;
    const char *script = function % 3 ? kinds[service % G_N_ELEMENTS(kinds)].script : NULL;
    char binary[64], text[64], file[64];
    g_snprintf(binary, sizeof binary, "/usr/lib/lib%s%d.so", name, function % 5);
    g_snprintf(text, sizeof text, "%s_step_%x", name, function * 40503U);
    g_snprintf(file, sizeof file, "/srv/%s/module%d.%s", name, function / 20,
               script ? kinds[service % G_N_ELEMENTS(kinds)].extension : "c");
    return digest_frame(digest,
                        &(DigestFrame){script ?: binary, function ? text : "main", file,
                                       script ? BINARY_SCRIPT : BINARY_ELF, NAMING_SOURCE, false});
}

static const DigestTask *make_task(Digest *digest, const char *host, int service, int thread)
{
    char name[32], worker[32];
    g_snprintf(name, sizeof name, service < (int)G_N_ELEMENTS(kinds) ? "%s" : "%s%d",
               kinds[service % G_N_ELEMENTS(kinds)].name, service);
    g_snprintf(worker, sizeof worker, "worker-%d", thread);
    int pid = 1000 + 100 * service;
    return digest_task(digest, &(DigestTask){host, name, .command_line = name,
                                             .thread = thread ? worker : name, pid, pid + thread});
}

static void add_samples(const Days *days, Digest *digest, const char *host)
{
    g_autofree const DigestFrame **known =
        g_new0(const DigestFrame *, (size_t)days->service_count *FUNCTION_COUNT);
    for (int64_t i = 0; i < days->sample_count; i++) {
        int service = (int)(i % days->service_count);
        int position = (int)pow(days->call_count, g_rand_double(days->random));
        int thread = (position + g_rand_boolean(days->random)) % THREAD_COUNT;
        const DigestFrame *frames[MAX_DEPTH];
        size_t count = days->calls[position].depth + 1;
        for (size_t depth = 0; depth < count; depth++) {
            const Call *call = &days->calls[position];
            const DigestFrame **frame = &known[service * FUNCTION_COUNT + call->function];
            frames[depth] = *frame = *frame ?: make_frame(digest, service, call->function);
            position = (int)call->caller;
        }
        digest_add_sample(digest,
                          &(DigestSample){digest->start_ns, digest->end_ns - digest->start_ns,
                                          make_task(digest, host, service, thread),
                                          digest_stack(digest, frames, count, STACK_COMPLETE),
                                          PROFILE_CPU, -1, 1, NS_PER_S / days->frequency_hz});
    }
}

static void add_reading(const Days *days, Digest *digest, const DigestTask *task, MetricId metric)
{
    const MetricSeries *series = series_intern(&(MetricSeries){
        known_metrics[metric], {task->pid ? SUBJECT_PROCESS : SUBJECT_MACHINE, "", ""}, -1});
    bool is_size = g_str_equal(series->metric.unit, "B");
    int64_t amount = g_rand_int_range(days->random, 400, 600) * (is_size ? INT64_C(1) << 20 : 1);
    digest_add_reading(digest, &(DigestReading){digest->start_ns, digest->end_ns - digest->start_ns,
                                                task, series, amount,
                                                series->metric.kind == METRIC_RATIO ? 1000 : 0});
}

static void add_readings(const Days *days, Digest *digest, const char *host)
{
    static const MetricId metrics[] = {CPU_BUSY, SCHED_SWITCHES, MEMORY_USED, MEMORY_FAULTS};
    for (size_t i = 0; i < G_N_ELEMENTS(metrics); i++)
        add_reading(days, digest, digest_task(digest, &(DigestTask){.host = host}), metrics[i]);
    for (int service = 0; service < days->service_count; service++)
        add_reading(days, digest, make_task(digest, host, service, 0), TASK_RSS);
}

void planted_days_generate(const json_t *order, void (*accept)(void *data, Digest *digest),
                           void *data)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(planted_number(order, "seed", 1));
    int64_t interval_ns = planted_number(order, "interval_ns", 10 * NS_PER_S);
    Days days = {random, .call_count = (int)planted_number(order, "stacks", 20000),
                 .service_count = (int)planted_number(order, "services", 4),
                 .frequency_hz = planted_number(order, "frequency_hz", 99),
                 .sample_count = planted_number(order, "samples", 990)};
    grow_tree(&days);
    const json_t *hosts = json_object_get(order, "hosts");
    for (int64_t flush = 0; flush < planted_number(order, "flushes", 1); flush++) {
        int64_t time_ns = planted_number(order, "time_ns", 0) + flush * interval_ns;
        for (size_t i = 0; i < json_array_size(hosts); i++) {
            const char *host = json_string_value(json_array_get(hosts, i));
            g_autoptr(Digest) digest = digest_new(time_ns, time_ns + interval_ns);
            digest_add_note(digest, &(DigestNote){time_ns, interval_ns, NOTE_COVERED, host,
                                                  .number = days.frequency_hz});
            add_samples(&days, digest, host);
            add_readings(&days, digest, host);
            accept(data, digest);
        }
    }
    g_free(days.calls);
}
