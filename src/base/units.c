#include "base/units.h"

#include <inttypes.h>
#include <math.h>

#include "base/error.h"

typedef struct {
    const char *suffix;
    double scale;
} Unit;

static const Unit duration_suffixes[] = {
    {"ns", 1},   {"us", 1e3},   {"µs", 1e3},   {"ms", 1e6},    {"s", 1e9}, {"", 1e9},
    {"m", 60e9}, {"min", 60e9}, {"h", 3600e9}, {"d", 86400e9}, {NULL, 0},
};

static const Unit size_suffixes[] = {
    {"", 1},        {"B", 1},        {"K", 0x1p10}, {"KB", 0x1p10}, {"KiB", 0x1p10}, {"M", 0x1p20},
    {"MB", 0x1p20}, {"MiB", 0x1p20}, {"G", 0x1p30}, {"GB", 0x1p30}, {"GiB", 0x1p30}, {NULL, 0},
};

static bool parse_quantity(const char *text, const Unit *units, int64_t *value)
{
    /* strtod alone would also take signs, hexadecimal, "inf" and "nan". */
    g_autofree char *digits = g_strndup(text, strspn(text, "0123456789."));
    char *end;
    double number = g_ascii_strtod(digits, &end);
    if (end == digits || *end)
        return false;

    const char *suffix = text + strlen(digits);
    suffix += strspn(suffix, " ");
    for (const Unit *unit = units; unit->suffix; unit++) {
        if (g_ascii_strcasecmp(suffix, unit->suffix) == 0 && number * unit->scale < 0x1p62) {
            *value = llround(number * unit->scale);
            return true;
        }
    }
    return false;
}

bool units_parse_duration(const char *text, int64_t *duration_ns, GError **error)
{
    return parse_quantity(text, duration_suffixes, duration_ns) ||
           fail(error, ERROR_USAGE,
                "'%s' is not a duration. Write one like 50us, 2ms, 1.5s or 10m.", text);
}

bool units_parse_size(const char *text, int64_t *size_bytes, GError **error)
{
    return parse_quantity(text, size_suffixes, size_bytes) ||
           fail(error, ERROR_USAGE, "'%s' is not a size. Write one like 4096, 512K or 2G.", text);
}

/* Three significant digits in the largest unit that fits; the smallest unit has no fraction. */
static UnitsText format_quantity(int64_t value, const Unit *units)
{
    const Unit *unit = units;
    while (unit[1].suffix && fabs((double)value) >= unit[1].scale * 0.9995)
        unit++;
    double scaled = (double)value / unit->scale;
    int decimals = unit == units || fabs(scaled) >= 99.95 ? 0 : fabs(scaled) >= 9.995 ? 1 : 2;

    UnitsText result;
    g_snprintf(result.text, sizeof result.text, "%.*f %s", decimals, scaled, unit->suffix);
    return result;
}

UnitsText units_duration(int64_t duration_ns)
{
    static const Unit units[] = {{"ns", 1}, {"us", 1e3}, {"ms", 1e6}, {"s", 1e9}, {NULL, 0}};
    return format_quantity(duration_ns, units);
}

UnitsText units_round_duration(int64_t duration_ns)
{
    UnitsText result = units_duration(duration_ns);
    char *unit = strchr(result.text, ' '), *end = unit;
    while (strchr(result.text, '.') && end[-1] == '0')
        end--;
    end -= end[-1] == '.';
    memmove(end, unit, strlen(unit) + 1);
    return result;
}

UnitsText units_long_duration(int64_t duration_ns)
{
    static const Unit units[] = {{"d", 86400}, {"h", 3600}, {"min", 60}, {"s", 1}};
    int64_t seconds = llround((double)duration_ns / 1e9);
    if (seconds < 60)
        return units_round_duration(duration_ns);
    const Unit *unit = units;
    while (seconds < (int64_t)unit->scale)
        unit++;
    int64_t rest = seconds % (int64_t)unit->scale / (int64_t)unit[1].scale;
    UnitsText result;
    g_snprintf(result.text, sizeof result.text, rest ? "%" PRId64 " %s %d %s" : "%" PRId64 " %s",
               seconds / (int64_t)unit->scale, unit->suffix, (int)rest, unit[1].suffix);
    return result;
}

UnitsText units_size(int64_t size_bytes)
{
    static const Unit units[] = {
        {"B", 1}, {"KB", 0x1p10}, {"MB", 0x1p20}, {"GB", 0x1p30}, {NULL, 0}};
    return format_quantity(size_bytes, units);
}

UnitsText units_bit_rate(int64_t bits_per_s)
{
    static const Unit units[] = {
        {"b/s", 1}, {"kb/s", 1e3}, {"Mb/s", 1e6}, {"Gb/s", 1e9}, {NULL, 0}};
    return format_quantity(bits_per_s, units);
}

UnitsText units_count(int64_t count)
{
    char digits[24];
    int length = g_snprintf(digits, sizeof digits, "%" PRId64, count);

    UnitsText result = {0};
    char *out = result.text;
    for (int i = 0; i < length; i++) {
        if (i > 0 && digits[i - 1] != '-' && (length - i) % 3 == 0)
            *out++ = ',';
        *out++ = digits[i];
    }
    return result;
}
