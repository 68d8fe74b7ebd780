#include "base/wall_time.h"

#include "base/clock.h"
#include "base/error.h"

#define MAX_SECONDS (INT64_MAX / NS_PER_S - 1)

enum {
    DATE = 1,
    HOUR,
    MINUTE,
    SECOND,
    ZONE
};

static const char pattern[] = "^(?:(\\d{4}-\\d\\d-\\d\\d)(?:[T ]|$))?"
                              "(?:(\\d\\d?):(\\d\\d)(:\\d\\d(?:[.,]\\d+)?)? ?(Z|[-+][\\d:]+)?)?$";

static bool read_iso8601(const char *text, int64_t *time_ns)
{
    g_autoptr(GTimeZone) local = g_time_zone_new_local();
    g_autoptr(GDateTime) date = g_date_time_new_from_iso8601(text, local);
    if (date) {
        *time_ns = CLAMP(g_date_time_to_unix(date), -86400, MAX_SECONDS) * NS_PER_S +
                   g_date_time_get_microsecond(date) * NS_PER_US;
    }
    return date != NULL;
}

static char *fetch(const GMatchInfo *match, int group, const char *absent)
{
    g_autofree char *text = g_match_info_fetch(match, group);
    return text && *text ? g_steal_pointer(&text) : g_strdup(absent);
}

static bool read_on_date(const GMatchInfo *match, const char *date, int64_t *time_ns)
{
    g_autofree char *hour = fetch(match, HOUR, "00"), *minute = fetch(match, MINUTE, "00");
    g_autofree char *second = fetch(match, SECOND, ":00"), *zone = fetch(match, ZONE, "");
    g_autofree char *whole =
        g_strconcat(date, hour[1] ? "T" : "T0", hour, ":", minute, second, zone, NULL);
    return read_iso8601(whole, time_ns);
}

/* In any zone, the day lies within two of UTC's. */
static bool read_time_alone(const GMatchInfo *match, int64_t latest_ns, int64_t after_ns,
                            int64_t *time_ns)
{
    bool goes_on = after_ns != INT64_MIN;
    for (int64_t days = -2; days <= 2; days++) {
        g_autoptr(GDateTime) day = g_date_time_new_from_unix_utc(
            (goes_on ? after_ns : latest_ns) / NS_PER_S + 86400 * (goes_on ? days : -days));
        g_autofree char *date = g_date_time_format(day, "%Y-%m-%d");
        if (!read_on_date(match, date, time_ns))
            return false;
        if (goes_on ? *time_ns > after_ns : *time_ns <= latest_ns)
            break;
    }
    return true;
}

bool wall_time_parse(const char *text, int64_t latest_ns, int64_t after_ns, int64_t *time_ns,
                     GError **error)
{
    g_autofree char *upper = g_strstrip(g_ascii_strup(text, -1));
    g_autoptr(GRegex) regex = g_regex_new(pattern, G_REGEX_RAW, 0, NULL);
    g_autoptr(GMatchInfo) match = NULL;
    bool is_read = read_iso8601(upper, time_ns);
    if (!is_read && *upper && g_regex_match(regex, upper, 0, &match)) {
        g_autofree char *date = fetch(match, DATE, NULL);
        is_read = date ? read_on_date(match, date, time_ns)
                       : read_time_alone(match, latest_ns, after_ns, time_ns);
    }
    return is_read || fail(error, ERROR_USAGE,
                           "'%s' is not a time. Write 1.5s (from the start), -10m (from the end), "
                           "03:12, '2030-01-31 03:12' or 2030-01-31T03:12:00Z.",
                           text);
}

char *wall_time_local(int64_t time_ns)
{
    g_autoptr(GDateTime) date = g_date_time_new_from_unix_local(time_ns / NS_PER_S);
    return g_date_time_format(date, g_date_time_get_utc_offset(date) ? "%FT%T%:z" : "%FT%TZ");
}
