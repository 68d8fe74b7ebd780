#include "agent/settings_source.h"

#include "agent/config/origin.h"
#include "agent/config/read.h"
#include "agent/config/value.h"
#include "agent/log.h"
#include "agent/match/rules.h"
#include "base/error.h"
#include "base/text.h"
#include "net/http.h"

struct SettingsSource {
    const AgentFlags *flags;
    bool only_looks;
    bool is_asked;      /* and not yet answered: a URL's text comes with a later poll */
    bool is_unfinished; /* not all of `text` is in force */
    char *name;         /* of the configuration, for messages */
    Origin *origin;     /* NULL without one */
    GBytes *text;       /* that the running settings were made from */
    GBytes *former;     /* the `text` before that */
    GBytes *seen;       /* the last that the origin gave, good or bad */
};

static void keep(GBytes **field, GBytes *text)
{
    g_clear_pointer(field, g_bytes_unref);
    *field = text ? g_bytes_ref(text) : NULL;
}

static void approve(SettingsSource *source, GBytes *text, const AgentSettings *settings)
{
    if (source->origin && source->origin->approve)
        source->origin->approve(source->origin, text, settings->poll_interval_ns);
}

static void settle_on(SettingsSource *source, GBytes *text, const AgentSettings *settings)
{
    keep(&source->text, text);
    approve(source, text, settings);
}

static AgentSettings *adopt(SettingsSource *source, GBytes *text, GError **error)
{
    g_autoptr(GPtrArray) notices = g_ptr_array_new_with_free_func(g_free);
    AgentSettings *settings = settings_read(text, source->name, source->flags, notices, error);
    if (!settings)
        return NULL;
    for (guint i = 0; i < notices->len; i++)
        agent_say("%s", (const char *)notices->pdata[i]);
    if (!source->is_unfinished)
        keep(&source->former, source->text);
    source->is_unfinished = false;
    settle_on(source, text, settings);
    if (settings->matcher->tags && !source->only_looks)
        tags_watch(settings->matcher->tags);
    return settings;
}

static AgentSettings *open_file(SettingsSource *source, GError **error)
{
    source->name = g_strdup(source->flags->location);
    source->origin = file_origin_new(source->name, &source->seen, error);
    return source->origin ? adopt(source, source->seen, error) : NULL;
}

static AgentSettings *open_url(SettingsSource *source, GError **error)
{
    const AgentFlags *flags = source->flags;
    if (!value_check_url(flags->location, error)) {
        g_prefix_error(error, "-c: ");
        return NULL;
    }
    g_autofree char *data_path = g_strdup(flags->data_path) ?: settings_default_data_path();
    source->name = http_shown_url(flags->location);
    source->origin = url_origin_new(flags->location, data_path, error);
    if (!source->origin)
        return NULL;

    g_autoptr(GError) reason = NULL;
    source->seen = url_origin_fetch(source->origin, &reason);
    AgentSettings *settings = source->seen ? adopt(source, source->seen, &reason) : NULL;
    /* A check is of what the server has. */
    g_autoptr(GBytes) copy =
        settings || source->only_looks ? NULL : url_origin_recall(source->origin);
    if (copy && (settings = adopt(source, copy, NULL)))
        agent_say("warning: starting with the last good copy, in %s: %s", data_path,
                  reason->message);
    if (!settings)
        g_propagate_error(error, g_steal_pointer(&reason));
    return settings;
}

SettingsSource *settings_source_open(const AgentFlags *flags, bool only_looks,
                                     AgentSettings **settings, GError **error)
{
    g_autoptr(SettingsSource) source = g_new0(SettingsSource, 1);
    source->flags = flags;
    source->only_looks = only_looks;
    *settings = !flags->location                            ? adopt(source, NULL, error)
                : settings_location_is_url(flags->location) ? open_url(source, error)
                                                            : open_file(source, error);
    return *settings ? g_steal_pointer(&source) : NULL;
}

void settings_source_free(SettingsSource *source)
{
    if (source->origin)
        source->origin->free(source->origin);
    keep(&source->text, NULL);
    keep(&source->former, NULL);
    keep(&source->seen, NULL);
    g_free(source->name);
    g_free(source);
}

static bool is_blank(GBytes *text)
{
    size_t size_bytes;
    const char *bytes = g_bytes_get_data(text, &size_bytes);
    while (size_bytes && g_ascii_isspace(bytes[size_bytes - 1]))
        size_bytes--;
    return size_bytes == 0 ||
           (size_bytes == strlen(UTF8_BOM) && memcmp(bytes, UTF8_BOM, size_bytes) == 0);
}

static AgentSettings *consider(SettingsSource *source, GBytes *text, bool is_asked, GError **error)
{
    bool is_news = is_asked || !source->seen || !g_bytes_equal(text, source->seen);
    keep(&source->seen, text);
    if (!is_news)
        return NULL;
    if (g_bytes_equal(text, source->text) && !source->is_unfinished)
        agent_say("%s has the settings that are running", source->name);
    else if (is_blank(text))
        error_set(error, ERROR_INPUT, "%s is empty. For the defaults, write {} in it.",
                  source->name);
    else
        return adopt(source, text, error);
    return NULL;
}

AgentSettings *settings_source_poll(SettingsSource *source, bool is_asked)
{
    if (!source->origin || source->only_looks) {
        if (is_asked)
            agent_say("there is no configuration to reload; give one with -c");
        return NULL;
    }
    g_autoptr(GError) error = NULL;
    g_autoptr(GBytes) text = source->origin->poll(source->origin, is_asked, &error);
    source->is_asked |= is_asked;
    AgentSettings *settings = text ? consider(source, text, source->is_asked, &error) : NULL;
    source->is_asked &= !text && !error;
    if (error)
        agent_say("warning: the old settings stay: %s", error->message);
    return settings;
}

void settings_source_retract(SettingsSource *source, const AgentSettings *running)
{
    settle_on(source, source->former, running);
}

void settings_source_leave_unfinished(SettingsSource *source, const AgentSettings *running)
{
    approve(source, source->former, running);
    source->is_unfinished = true;
}

void agent_settings_print(const AgentSettings *settings, FILE *stream)
{
    fputs(settings->yaml, stream);
}
