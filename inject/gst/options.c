#include "options.h"

#include <string.h>

#include "wire/pipeline_channel.h"

#define FILTER_KEY "filter="

TracerOptions tracer_options;

/* GstShark's tracers, and two aliases. */
static const struct {
    const char *name;
    uint32_t wants;
} measures[] = {
    {"proctime", 0},
    {"interlatency", 0},
    {"framerate", 0},
    {"scheduletime", 0},
    {"bitrate", 0},
    {"queuelevel", WANTS_QUEUE_LEVELS},
    {"cpuusage", WANTS_CPU},
    {"buffer", WANTS_BUFFER_DETAILS},
    {"graphic", 0},
    {"cpu", WANTS_CPU},
    {"graph", 0},
};

/* Commas inside brackets belong to a pattern, as in a{1,3}. */
static size_t item_length(const char *list)
{
    size_t length = 0;
    for (int depth = 0; list[length] && (list[length] != ',' || depth > 0); length++)
        depth += !!strchr("([{", list[length]) - !!strchr(")]}", list[length]);
    return length;
}

static void set_filter(char *pattern, GPtrArray *warnings)
{
    size_t length = strlen(pattern);
    if (length >= 2 && strchr("\"'", *pattern) && pattern[length - 1] == *pattern) {
        pattern[length - 1] = '\0';
        pattern++;
    }
    g_autoptr(GError) error = NULL;
    g_clear_pointer(&tracer_options.filter, g_regex_unref);
    tracer_options.filter = g_regex_new(pattern, G_REGEX_RAW, 0, &error);
    if (error) {
        g_ptr_array_add(warnings, g_strdup_printf("the tracer's filter is ignored, so all elements "
                                                  "are recorded: %s.",
                                                  error->message));
    }
}

static bool add_measure(const char *name, GPtrArray *warnings)
{
    g_autoptr(GString) names = g_string_new(NULL);
    for (size_t i = 0; i < G_N_ELEMENTS(measures); i++) {
        if (g_str_equal(name, measures[i].name)) {
            tracer_options.wants |= measures[i].wants;
            return true;
        }
        g_string_append_printf(names, "%s, ", measures[i].name);
    }
    g_ptr_array_add(warnings,
                    g_strdup_printf("the tracer has no measure '%s', and ignores it. It takes "
                                    "%sand " FILTER_KEY "REGEX.",
                                    name, names->str));
    return false;
}

GPtrArray *tracer_options_parse(const char *list)
{
    GPtrArray *warnings = g_ptr_array_new_with_free_func(g_free);
    bool has_measure = false;
    while (list && *list) {
        size_t length = item_length(list);
        g_autofree char *item = g_strstrip(g_strndup(list, length));
        list += length + (list[length] == ',');
        if (g_str_has_prefix(item, FILTER_KEY))
            set_filter(item + strlen(FILTER_KEY), warnings);
        else if (g_str_equal(item, "agent"))
            tracer_options.is_for_agent = true;
        else if (*item)
            has_measure |= add_measure(item, warnings);
    }
    if (!has_measure)
        tracer_options.wants = WANTS_QUEUE_LEVELS | (tracer_options.is_for_agent ? 0 : WANTS_CPU);
    return warnings;
}
