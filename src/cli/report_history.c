#include "cli/report_history.h"

#include <inttypes.h>
#include <math.h>

#include "store/coverage.h"

#define MAX_LISTED_HOSTS 8

static int64_t number_of(const Recording *recording, const char *key)
{
    return g_ascii_strtoll(recording_property(recording, key) ?: "0", NULL, 10);
}

static int compare_texts(const void *a, const void *b)
{
    return strcmp(*(char *const *)a, *(char *const *)b);
}

static GPtrArray *list_hosts(const Recording *recording)
{
    g_autoptr(GHashTable) seen = g_hash_table_new(NULL, NULL);
    GPtrArray *hosts = g_ptr_array_new();
    for (guint i = 0; i < recording->coverage->len; i++) {
        char *host = (char *)g_array_index(recording->coverage, Coverage, i).host;
        if (g_hash_table_add(seen, host))
            g_ptr_array_add(hosts, host);
    }
    g_ptr_array_sort(hosts, compare_texts);
    return hosts;
}

char *history_describe_range(const Profile *profile)
{
    g_autofree char *from = recording_moment(profile->recording, profile->from_ns);
    g_autofree char *to = recording_moment(profile->recording, profile->to_ns);
    return g_strdup_printf("%s to %s (%s)", from, to,
                           units_long_duration(profile->to_ns - profile->from_ns).text);
}

static void print_coverage(const Profile *profile, const Page *page, guint host_count)
{
    int64_t length_ns = profile->to_ns - profile->from_ns;
    int64_t covered_ns = recording_covered_ns(profile->recording, profile->from_ns, profile->to_ns);
    const char *who = host_count > 1 ? "at least one agent" : "the agent";
    /* Rounded down, so that 100% means all. */
    double percent = floor(1000 * (double)covered_ns / (double)MAX(length_ns, 1)) / 10;
    if (percent > 100) {
        page_item(page, STYLE_ALERT, "Covered", "%s, since a clock was stepped back into this time",
                  units_long_duration(covered_ns).text);
    } else if (percent >= 99.9) {
        page_item(page, STYLE_FAINT, "Covered", "%s ran all that time", who);
    } else {
        page_item(page, STYLE_ALERT, "Covered", "%s ran for %s of it (%.1f%%); the rest is unknown",
                  who, units_long_duration(covered_ns).text, percent);
    }
}

static void print_hosts(const Recording *recording, const Page *page, const GPtrArray *hosts)
{
    g_autoptr(GString) text = g_string_new(NULL);
    for (guint i = 0; i < MIN(hosts->len, MAX_LISTED_HOSTS); i++)
        g_string_append_printf(text, "%s%.64s", i ? ", " : "", (const char *)hosts->pdata[i]);
    if (hosts->len > MAX_LISTED_HOSTS)
        g_string_append_printf(text, " and %u more", hosts->len - MAX_LISTED_HOSTS);
    if (recording_property(recording, "kernel"))
        g_string_append_printf(text, "; kernel %.200s", recording_property(recording, "kernel"));
    if (recording_property(recording, HOSTS_LEFT_OUT_PROPERTY))
        g_string_append(text, "; --host NAME adds one machine's counters");
    page_item(page, STYLE_FAINT, hosts->len > 1 ? "Hosts" : "Host", "%s", text->str);
}

void history_print(const Profile *profile, const Page *page)
{
    const Recording *recording = profile->recording;
    g_autofree char *range = history_describe_range(profile);
    page_item(page, STYLE_FAINT, "Stored", "%s, in steps of %s", range,
              units_long_duration(number_of(recording, STEP_PROPERTY)).text);
    g_autoptr(GPtrArray) hosts = list_hosts(recording);
    if (hosts->len) {
        print_coverage(profile, page, hosts->len);
        print_hosts(recording, page, hosts);
    }
    int64_t lowest_hz = number_of(recording, LOWEST_FREQUENCY_PROPERTY);
    if (lowest_hz) {
        page_item(page, STYLE_FAINT, "Rate",
                  "%" PRId64 " to %" PRId64 " Hz; samples are scaled to the highest, by their time",
                  lowest_hz, number_of(recording, "frequency_hz"));
    }
}

json_t *history_to_json(const Profile *profile)
{
    const Recording *recording = profile->recording;
    g_autofree char *from = recording_wall_time(recording, profile->from_ns);
    g_autofree char *to = recording_wall_time(recording, profile->to_ns);
    g_autoptr(GPtrArray) hosts = list_hosts(recording);
    int64_t lowest_hz = number_of(recording, LOWEST_FREQUENCY_PROPERTY);
    return json_pack(
        "{so ss ss so sI sI so so}", "location", json_text(recording->path), "from", from, "to", to,
        "origin_realtime_ns",
        json_sprintf("%" PRId64, recording_realtime_ns(recording, recording->start_ns)), "step_ns",
        (json_int_t)number_of(recording, STEP_PROPERTY), "covered_ns",
        (json_int_t)recording_covered_ns(recording, profile->from_ns, profile->to_ns), "hosts",
        json_texts(hosts), LOWEST_FREQUENCY_PROPERTY,
        lowest_hz ? json_integer(lowest_hz) : json_null());
}
