#include "cli/stat/number.h"

static UnitsText compact(double value, double step, const char *suffix)
{
    static const char *const prefixes[] = {"", "k", "M", "G", "T", "P", "E"};
    UnitsText result = {"-"};
    size_t power = 0;
    for (; fabs(value) >= 999.5 && power + 1 < G_N_ELEMENTS(prefixes); power++)
        value /= step;
    bool is_whole =
        fabs(value) >= 99.95 || (power == 0 && ((value == rint(value) && !*suffix) || step > 1000));
    int decimals = is_whole ? 0 : fabs(value) >= 9.995 || *suffix ? 1 : 2;
    if (!isnan(value)) {
        g_snprintf(result.text, sizeof result, "%.*f%s%s", decimals, value,
                   power == 1 && step > 1000 ? "K" : prefixes[power], suffix);
    }
    return result;
}

UnitsText number_compact(const char *unit, double value)
{
    if (*unit == 'B')
        return compact(value, 1024, "");
    if (g_str_equal(unit, "ms") && value >= 999.5)
        return compact(value / 1000, 1000, "s");
    return compact(value, 1000, *unit == '/' || g_str_equal(unit, "Hz") ? "" : unit);
}

UnitsText number_compact_count(const EventCount *count)
{
    UnitsText number =
        number_compact(g_strcmp0(count->unit, "msec") == 0 ? "ms" : "", count->value);
    UnitsText result;
    g_snprintf(result.text, sizeof result, "%s%s", event_count_is_scaled(count) ? "~" : "",
               number.text);
    return result;
}

UnitsText number_rate(const EventRate *rate)
{
    UnitsText result = {"-"};
    if (!isnan(rate->value)) {
        g_snprintf(result.text, sizeof result, rate->kind == RATE_SHARE ? "%.2f%%" : "%.2f",
                   rate->kind == RATE_SHARE ? 100 * rate->value : rate->value);
    }
    return result;
}
