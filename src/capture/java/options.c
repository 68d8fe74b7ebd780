#include "capture/java/options.h"

#include "base/clock.h"
#include "base/error.h"
#include "base/units.h"
#include "wire/java_channel.h"

#define DEFAULT_RING_SIZE 2048
#define DEFAULT_CACHE_SIZE JAVA_MAX_SIZE
#define MIB (INT64_C(1) << 20)

typedef struct {
    const char *name;
    const char *alias;
    const char *range; /* for messages */
    int64_t least, most;
    int64_t value;
    bool (*parse)(const char *text, int64_t *value, GError **error); /* NULL for a plain number */
} Key;

static bool parse_value(const char *flag, Key *key, const char *text, GError **error)
{
    bool is_read = key->parse ? key->parse(text, &key->value, NULL)
                              : g_ascii_string_to_signed(text, 10, 0, INT64_MAX, &key->value, NULL);
    return (is_read && key->value >= key->least && key->value <= key->most) ||
           fail(error, ERROR_USAGE, "%s: %s takes %s, not '%s'.", flag, key->name, key->range,
                text);
}

static bool refuse_key(const char *flag, const Key *keys, const char *name, GError **error)
{
    g_autoptr(GString) names = g_string_new(NULL);
    for (const Key *key = keys; key->name; key++)
        g_string_append_printf(names, "%s%s", key == keys ? "" : ", ", key->name);
    return fail(error, ERROR_USAGE, "%s has no key '%s'. Its keys are %s.", flag, name, names->str);
}

/* `keys` ends with one that has no name. */
static bool parse_pairs(const char *flag, const char *text, Key *keys, GError **error)
{
    g_auto(GStrv) pairs = g_strsplit(text, ",", -1);
    for (char **pair = pairs; *pair; pair++) {
        if (!*g_strstrip(*pair))
            continue;
        g_auto(GStrv) parts = g_strsplit(*pair, "=", 2);
        g_autofree char *name = g_strdelimit(g_ascii_strdown(g_strstrip(parts[0]), -1), "-", '_');
        Key *key = keys;
        while (key->name && !g_str_equal(name, key->name) && g_strcmp0(name, key->alias) != 0)
            key++;
        if (!key->name)
            return refuse_key(flag, keys, parts[0], error);
        if (!parse_value(flag, key, parts[1] ? g_strstrip(parts[1]) : "", error))
            return false;
    }
    return true;
}

bool java_options_parse(const char *text, JavaOptions *options, GError **error)
{
    Key keys[] = {
        {"frequency", "freq", "1 to 1000", 1, JAVA_MAX_FREQUENCY_HZ, .value = 0},
        {"max_depth", "depth", "1 to 128", 1, JAVA_MAX_DEPTH, .value = JAVA_MAX_DEPTH},
        {"sample_ring_size", "ring_size", "64 to 8192", JAVA_LEAST_SIZE, JAVA_MAX_SIZE,
         .value = DEFAULT_RING_SIZE},
        {"method_cache_size", "method_cache", "64 to 8192", JAVA_LEAST_SIZE, JAVA_MAX_SIZE,
         .value = DEFAULT_CACHE_SIZE},
        {0},
    };
    if (!parse_pairs("--java", text, keys, error))
        return false;
    *options = (JavaOptions){true,          keys[0].value, keys[1].value,
                             keys[2].value, keys[3].value, .has_other_user = false};
    return true;
}

bool java_symbol_limits_parse(const char *text, JvmSymbolLimits *limits, GError **error)
{
    Key keys[] = {
        {"refresh_defer_duration", NULL, "100ms to 1h", 100 * NS_PER_MS, 3600 * NS_PER_S, 0,
         units_parse_duration},
        {"max_symbol_file_size", NULL, "16K to 100M", MIB / 64, 100 * MIB, 0, units_parse_size},
        {0},
    };
    if (!parse_pairs("--java-symbols", text, keys, error))
        return false;
    *limits = (JvmSymbolLimits){keys[0].value, keys[1].value};
    return true;
}
