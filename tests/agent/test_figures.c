#include "agent/figures.h"
#include "agent/monitor.h"
#include "model/metrics.h"
#include "net/http.h"
#include "unit.h"

#define FLUSH_NS (10 * NS_PER_S)

/* Takes the digest, and gives the text after it. */
static char *flush(Exposition *exposition, Digest *digest)
{
    figures_add_activity(exposition, digest);
    figures_add_readings(exposition, digest);
    exposition_end_round(exposition, digest->end_ns);
    digest_free(digest);
    char *text;
    FILE *stream = open_memstream(&text, &(size_t){0});
    exposition_write(exposition, stream);
    (void)fclose(stream);
    return text;
}

static Digest *window(int number)
{
    return digest_new(number * FLUSH_NS, (number + 1) * FLUSH_NS);
}

static void assert_line(const char *text, const char *line)
{
    g_autofree char *whole = g_strconcat("\n", line, "\n", NULL);
    if (!strstr(text, whole))
        g_error("no line '%s' in:\n%s", line, text);
}

static void add_cpu(Digest *digest, const char *service, int32_t pid, int64_t cpu_ns)
{
    const DigestTask *task = digest_task(digest, &(DigestTask){.process = service, .pid = pid});
    digest_add_sample(digest,
                      &(DigestSample){.task = task,
                                      .stack = digest_stack(digest, NULL, 0, STACK_COMPLETE),
                                      .count = 1,
                                      .value = cpu_ns});
}

static void add_reading(Digest *digest, int second, MetricId metric, SeriesSubject subject,
                        int64_t amount, int64_t base)
{
    digest_add_reading(
        digest, &(DigestReading){digest->start_ns + second * NS_PER_S, NS_PER_S,
                                 digest_task(digest, &(DigestTask){.process = "web"}),
                                 series_intern(&(MetricSeries){known_metrics[metric], subject, -1}),
                                 amount, base});
}

TEST(figures, gives_readings_in_base_units)
{
    g_autoptr(Exposition) exposition = exposition_new();
    Digest *digest = window(0);
    const SeriesSubject machine = {.kind = SUBJECT_MACHINE}, disk = {SUBJECT_DISK, "sda", NULL};
    add_reading(digest, 0, CPU_BUSY, machine, 10, 100);
    add_reading(digest, 1, CPU_BUSY, machine, 90, 300);
    add_reading(digest, 0, CPU_FREQUENCY, (SeriesSubject){SUBJECT_CPU, "1", NULL}, 1200000, 0);
    add_reading(digest, 0, LOAD_1, machine, 100, 0);
    add_reading(digest, 1, LOAD_1, machine, 250, 0);
    add_reading(digest, 0, PRESSURE_IO_SOME, machine, 1500, 0);
    add_reading(digest, 0, DISK_READ_BYTES, disk, 4096, 0);
    add_reading(digest, 1, DISK_READ_BYTES, disk, 4096, 0);
    add_reading(digest, 0, DISK_READ_AWAIT, disk, 30, 4);
    add_reading(digest, 0, DISK_UTILISATION, disk, 500, 0);
    add_reading(digest, 0, DISK_QUEUE, disk, 2500, 0);
    add_reading(digest, 0, GPU_LOAD, (SeriesSubject){SUBJECT_GPU, "0", NULL}, 425, 0);
    add_reading(digest, 0, SENSOR_TEMPERATURE, (SeriesSubject){SUBJECT_SENSOR, "soc", NULL}, -5500,
                0);
    add_reading(digest, 1, POWER_MODE, (SeriesSubject){SUBJECT_MACHINE, NULL, "15W"}, 1, 0);
    add_reading(digest, 0, POWER_MODE, (SeriesSubject){SUBJECT_MACHINE, NULL, "MAXN"}, 1, 0);
    add_reading(digest, 0, TASK_CPU, (SeriesSubject){.kind = SUBJECT_PROCESS}, 750000, 0);
    add_reading(digest, 0, TASK_CPU, (SeriesSubject){.kind = SUBJECT_THREAD}, 750000, 0);
    g_autofree char *text = flush(exposition, digest);
    assert_line(text, "sonde_cpu_busy_ratio 0.25");
    assert_line(text, "sonde_core_frequency_hertz{cpu=\"1\"} 1200000000");
    assert_line(text, "sonde_load_1m 2.5");
    assert_line(text, "sonde_pressure_io_some_seconds_total 0.0015");
    assert_line(text, "sonde_disk_read_bytes_total{device=\"sda\"} 8192");
    assert_line(text, "sonde_disk_read_await_seconds_sum{device=\"sda\"} 0.03");
    assert_line(text, "sonde_disk_read_await_seconds_count{device=\"sda\"} 4");
    assert_line(text, "sonde_disk_utilisation_seconds_total{device=\"sda\"} 0.5");
    assert_line(text, "sonde_disk_queue_seconds_total{device=\"sda\"} 2.5");
    assert_line(text, "sonde_gpu_load_ratio{gpu=\"0\"} 0.425");
    assert_line(text, "sonde_sensor_temperature_celsius{sensor=\"soc\"} -5.5");
    assert_line(text, "sonde_power_mode_info{value=\"15W\"} 1");
    g_assert_null(strstr(text, "MAXN"));
    assert_line(text, "sonde_service_cpu_seconds_total{service=\"web\"} 0.75");

    g_autofree char *later = flush(exposition, window(1));
    assert_line(later, "sonde_disk_read_bytes_total{device=\"sda\"} 8192");
    g_assert_null(strstr(later, "sonde_gpu_load"));
    g_assert_null(strstr(later, "sonde_cpu_busy"));
}

TEST(figures, has_a_family_of_its_own_for_every_metric_of_the_machine)
{
    g_autoptr(Exposition) exposition = exposition_new();
    Digest *digest = window(0);
    for (MetricId metric = 0; metric < TASK_CPU; metric++)
        add_reading(digest, 0, metric, (SeriesSubject){.kind = SUBJECT_MACHINE}, 1, 1);
    g_autofree char *text = flush(exposition, digest);
    g_auto(GStrv) families = g_strsplit(text, "# TYPE ", -1);
    g_assert_cmpuint(g_strv_length(families) - 1, ==, TASK_CPU + 1); /* with the lost records' */
}

TEST(figures, keeps_a_gauge_through_the_flushes_that_may_lack_a_reading)
{
    for (int flushes = 1; flushes <= 6; flushes += 5) {
        g_autoptr(Exposition) exposition = exposition_new();
        Digest *digest = window(0);
        add_reading(digest, 0, LOAD_1, (SeriesSubject){.kind = SUBJECT_MACHINE}, 100, 0);
        g_array_index(digest->readings, DigestReading, 0).duration_ns = flushes * FLUSH_NS;
        g_free(flush(exposition, digest));
        for (int number = 1; number < 9; number++) {
            g_autofree char *text = flush(exposition, window(number));
            g_assert_cmpint(strstr(text, "sonde_load_1m 1\n") != NULL, ==, number <= flushes);
        }
    }
}

TEST(figures, counts_spans_and_their_misses_across_flushes)
{
    g_autoptr(Exposition) exposition = exposition_new();
    g_autofree char *text = NULL;
    for (int number = 0; number < 2; number++) {
        Digest *digest = window(number);
        const DigestTask *task = digest_task(digest, &(DigestTask){.process = "arm", .pod = "p"});
        for (int64_t count = 90, ms = 2; ms < 100; count = 3, ms *= 10)
            digest_add_spans(digest, &(DigestSpans){.task = task,
                                                    .name = "turn",
                                                    .deadline_ns = 5 * NS_PER_MS,
                                                    .count = count,
                                                    .total_ns = count * ms * NS_PER_MS,
                                                    .max_ns = ms * NS_PER_MS});
        digest_add_note(digest, &(DigestNote){.kind = NOTE_LOSS, .key = "probes", .number = 7});
        g_free(text);
        text = flush(exposition, digest);
    }
#define TURN "{service=\"arm\",pod=\"p\",span=\"turn\""
    assert_line(text, "sonde_span_duration_seconds_bucket" TURN ",le=\"0.001\"} 0");
    assert_line(text, "sonde_span_duration_seconds_bucket" TURN ",le=\"0.0025\"} 180");
    assert_line(text, "sonde_span_duration_seconds_bucket" TURN ",le=\"0.01\"} 180");
    assert_line(text, "sonde_span_duration_seconds_bucket" TURN ",le=\"0.025\"} 186");
    assert_line(text, "sonde_span_duration_seconds_count" TURN "} 186");
    assert_line(text, "sonde_span_duration_seconds_sum" TURN "} 0.48");
    assert_line(text, "sonde_span_deadline_misses_total" TURN "} 6");
    assert_line(text, "sonde_agent_lost_records_total{source=\"probes\"} 14");
}

TEST(figures, sums_names_that_read_the_same_when_escaped)
{
    g_autoptr(Exposition) exposition = exposition_new();
    Digest *digest = window(0);
    add_cpu(digest, "a\"} 1\n\xff", 1, NS_PER_S);
    add_cpu(digest, "a\"} 1\\x0a\\xff", 2, 2 * NS_PER_S);
    g_autofree char *text = flush(exposition, digest);
    assert_line(text, "sonde_profile_cpu_seconds_total{service=\"a\\\"} 1\\\\x0a\\\\xff\"} 3");
}

static double sum_of_cpu(const char *text, int *series_count)
{
    double sum = 0;
    *series_count = 0;
    g_auto(GStrv) lines = g_strsplit(text, "\n", -1);
    for (char **line = lines; *line; line++) {
        if (g_str_has_prefix(*line, "sonde_profile_cpu")) {
            sum += g_ascii_strtod(strrchr(*line, ' '), NULL);
            ++*series_count;
        }
    }
    return sum;
}

TEST(figures, stays_bounded_and_keeps_a_lasting_service_among_short_ones)
{
    g_autoptr(Exposition) exposition = exposition_new();
    int series_count;
    for (int number = 0; number < 4; number++) {
        Digest *digest = window(number);
        add_cpu(digest, "lasting", 1, NS_PER_S);
        for (int i = 0; i < 5000; i++) {
            g_autofree char *name = g_strdup_printf("job-%d-%d", number, i);
            add_cpu(digest, name, 2 + i, NS_PER_S);
        }
        g_autofree char *text = flush(exposition, digest);
        g_autofree char *line =
            g_strdup_printf("sonde_profile_cpu_seconds_total{service=\"lasting\"} %d", number + 1);
        assert_line(text, line);
        g_assert_cmpfloat(sum_of_cpu(text, &series_count), >=, 5001);
        g_assert_cmpint(series_count, <=, EXPOSITION_MAX_SERIES + 1);
    }
    g_autofree char *text = flush(exposition, window(4 + COUNTER_LIFETIME_NS / FLUSH_NS));
    sum_of_cpu(text, &series_count);
    g_assert_cmpint(series_count, ==, 0);
}

static void assert_health(Monitor *monitor, const AgentStatus *status, int code, const char *part)
{
    monitor_set_status(monitor, status);
    g_autoptr(HttpClient) client = http_client_new(NULL);
    const char *metrics = monitor_url(monitor);
    g_autofree char *url =
        g_strdup_printf("%.*s/healthz", (int)(strrchr(metrics, '/') - metrics), metrics);
    g_autoptr(GError) error = NULL;
    g_autoptr(HttpResponse) response = http_send(client, &(HttpRequest){.url = url}, &error);
    g_assert_no_error(error);
    g_assert_cmpint(response->status, ==, code);
    g_assert_nonnull(strstr(response->body->str, part));
}

TEST(monitor, is_unhealthy_when_flushes_stall_but_not_when_an_outlet_fails)
{
    g_autoptr(Monitor) monitor = monitor_start("127.0.0.1:0", NULL);
    g_autoptr(HttpClient) client = http_client_new(NULL);
    if (!monitor || !client) {
        g_test_skip("this build has no HTTP");
        return;
    }
    AgentStatus status = {.flushed_ns = clock_now_ns(),
                          .flush_interval_ns = 10 * FLUSH_NS,
                          .outlets = {{.name = "clickhouse", .is_failing = true}},
                          .outlet_count = 1};
    assert_health(monitor, &status, 200, "clickhouse is failing");
    status.flushed_ns -= 600 * NS_PER_S;
    assert_health(monitor, &status, 503, "stalled");
}
