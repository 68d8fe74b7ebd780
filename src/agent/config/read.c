#include "agent/config/read.h"

#include <sys/utsname.h>

#include "agent/config/form.h"
#include "agent/match/subject.h"
#include "base/error.h"
#include "model/feature.h"
#include "runtimes/list.h"

#define MAX_RULES 256
#define MAX_NAMED_SKIPS 24
#define RULES_PATH "inputs.proc.process_matcher"
#define RULE_INDENT "      "

typedef struct {
    const char *name;
    const AgentFlags *flags;
    GPtrArray *notices;
    Form *form;
    Form *rule_form;
    Draft draft;
    Matcher *matcher;
    GString *shown_rules;
} Assembly;

char *settings_default_data_path(void)
{
    if (geteuid() == 0)
        return g_strdup("/var/lib/sonde");
    const char *state = g_getenv("XDG_STATE_HOME");
    return state && g_path_is_absolute(state)
               ? g_build_filename(state, "sonde", NULL)
               : g_build_filename(g_get_home_dir(), ".local", "state", "sonde", NULL);
}

bool settings_location_is_url(const char *location)
{
    return location && strstr(location, "://");
}

static const Node **slot_of(const Form *form, const char *path)
{
    return &form->given[schema_find(form->schema, path)];
}

static void show_rule(const Form *form, GString *text)
{
    const char *lead = "\n" RULE_INDENT "- ";
    for (size_t i = 0; i < form->schema->count; i++) {
        if (i > 0 && !form->given[i])
            continue;
        g_string_append_printf(text, "%s%s:", lead, form->schema->keys[i].path);
        value_show(&form->schema->keys[i], form_value(form, i), text);
        lead = "\n" RULE_INDENT "  ";
    }
}

/* Of what the rule form holds. The matcher owns it. */
static Rule *add_rule(Assembly *assembly, int line, GError **error)
{
    g_autoptr(Rule) rule = g_new0(Rule, 1);
    if (!form_read(assembly->rule_form, rule, error))
        return NULL;
    g_autofree char *problem = NULL;
    rule->line = line;
    rule->pattern = pattern_new(rule->expression ?: "", &problem);
    if (!rule->pattern) {
        g_autofree char *quoted = value_quote(rule->expression);
        refuse_line(error, (*slot_of(assembly->rule_form, "match_regex"))->line,
                    "%s %s is not a regular expression in RE2's syntax: %.100s.",
                    line ? "match_regex" : "--match", quoted, problem);
        return NULL;
    }
    show_rule(assembly->rule_form, assembly->shown_rules);
    g_ptr_array_add(assembly->matcher->rules, rule);
    return g_steal_pointer(&rule);
}

static void notice_blacklisted(Assembly *assembly, const Rule *rule)
{
    g_autoptr(GString) names = g_string_new(NULL);
    for (char **name = assembly->matcher->blacklist; *name; name++) {
        if (pattern_search(rule->pattern, *name, NULL, 0))
            g_string_append_printf(names, "%s%s", names->len ? ", " : "", *name);
    }
    if (names->len)
        g_ptr_array_add(assembly->notices,
                        g_strdup_printf("--match leaves out what inputs.proc.process_blacklist "
                                        "names: %s",
                                        names->str));
}

/* They come first, so that no `ignore` holds them back. */
static bool add_flag_rules(Assembly *assembly, GError **error)
{
    static const char others[] = "{match_type: cmdline_with_args, only_in_container: false, "
                                 "enabled_features: [ebpf.profile.on_cpu, ebpf.profile.off_cpu, "
                                 "ebpf.profile.memory, proc.gprocess_info]}";
    g_autoptr(Document) document = document_parse(others, strlen(others), error);
    if (!document || !form_fill(assembly->rule_form, document->root, error))
        return false;
    for (char **pattern = assembly->flags->patterns; pattern && *pattern; pattern++) {
        if (!**pattern)
            return fail(error, ERROR_USAGE, "--match is empty. For every process, give '.'.");
        Node node = {.kind = NODE_SCALAR, .text = *pattern};
        *slot_of(assembly->rule_form, "match_regex") = &node;
        Rule *rule = add_rule(assembly, 0, error);
        if (!rule)
            return false;
        rule->is_flag = true;
        notice_blacklisted(assembly, rule);
    }
    if (assembly->matcher->rules->len)
        assembly->matcher->own_arguments = subject_own_arguments();
    return true;
}

static void notice_idle_rule(Assembly *assembly, const Rule *rule)
{
    const char *reason = NULL;
    if ((rule->type == MATCH_TAG || rule->needs_tag) && !*assembly->draft.tag_command)
        reason = "it needs tags, and tag_extraction.script_command is not set";
    else if (!rule->features && (rule->ignores || !rule->new_name))
        reason = "it has no enabled_features";
    if (reason)
        g_ptr_array_add(assembly->notices,
                        g_strdup_printf("warning: %s: line %d: this rule does nothing, since %s",
                                        assembly->name, rule->line, reason));
}

static bool add_listed_rules(Assembly *assembly, GError **error)
{
    size_t index = schema_find(&settings_schema, RULES_PATH);
    const Node *list = form_value(assembly->form, index);
    if (list->kind != NODE_LIST)
        return refuse_line(error, list->line,
                           RULES_PATH " takes a list of rules that each start with '- ', or [] for "
                                      "none. Leave it out for the defaults.");
    if (list->items->len > MAX_RULES)
        return refuse_line(error, list->line, RULES_PATH " takes at most %d rules, not %u.",
                           MAX_RULES, list->items->len);
    for (guint i = 0; i < list->items->len; i++) {
        const Node *node = list->items->pdata[i];
        if (!form_fill(assembly->rule_form, node, error))
            return false;
        Rule *rule = add_rule(assembly, assembly->form->given[index] ? node->line : 0, error);
        if (!rule)
            return false;
        notice_idle_rule(assembly, rule);
    }
    return true;
}

static bool add_tags(Assembly *assembly, GError **error)
{
    bool are_needed = false;
    for (guint i = 0; i < assembly->matcher->rules->len; i++) {
        const Rule *rule = assembly->matcher->rules->pdata[i];
        are_needed |= rule->type == MATCH_TAG || rule->needs_tag;
    }
    if (!are_needed || !*assembly->draft.tag_command)
        return true;
    if (settings_location_is_url(assembly->flags->location))
        return refuse_line(
            error, (*slot_of(assembly->form, "inputs.proc.tag_extraction.script_command"))->line,
            "a configuration from a URL may not run a command. Put it in a file on this machine.");
    assembly->matcher->tags = tags_new(assembly->draft.tag_command, assembly->draft.tag_user_name);
    return true;
}

static void apply_switches(Draft *draft)
{
    AgentSettings *settings = &draft->settings;
    settings->on_cpu.is_on = !draft->disabled.ebpf && !draft->disabled.on_cpu;
    settings->off_cpu.is_on = !draft->disabled.ebpf && !draft->disabled.off_cpu;
    settings->memory.records_gpu = !draft->disabled.ebpf && !draft->disabled.memory;
    settings->memory.heap_interval_bytes =
        settings->memory.records_gpu ? HEAP_DEFAULT_INTERVAL_BYTES : 0;
    settings->java.symbols.max_size_bytes = draft->java_symbol_mib << 20;
    settings->unwanted_runtimes =
        (draft->disabled.python ? 1u << RUNTIME_PYTHON : 0) |
        (draft->disabled.php ? 1u << RUNTIME_PHP : 0) |
        (draft->disabled.nodejs ? 1u << RUNTIME_V8 : 0) |
        (draft->disabled.lua ? 1u << RUNTIME_LUA | 1u << RUNTIME_LUAJIT : 0);
    settings->matcher->allowed_features = (settings->on_cpu.is_on ? FEATURE_ON_CPU : 0) |
                                          (settings->off_cpu.is_on ? FEATURE_OFF_CPU : 0) |
                                          (settings->memory.records_gpu ? FEATURE_MEMORY : 0) |
                                          (settings->java.is_on ? FEATURE_JAVA : 0) |
                                          (draft->has_info ? FEATURE_INFO : 0);
}

/* A default that depends on the machine is only a comment, so that the text serves on another. */
static void show_local_default(const Assembly *assembly, size_t index, GString *text)
{
    const Key *key = &settings_schema.keys[index];
    if (key->kind != VALUE_TEXT || *form_value(assembly->form, index)->text)
        return;
    const char *value = G_STRUCT_MEMBER(const char *, &assembly->draft, key->offset);
    g_autofree char *shown = value ? g_uri_escape_string(value, "/ ", FALSE) : NULL;
    if (shown)
        g_string_append_printf(text, " # here, %s", shown);
}

static char *show_settings(const Assembly *assembly)
{
    GString *text = g_string_new(NULL);
    const char *previous = "";
    for (size_t i = 0; i < settings_schema.count; i++) {
        const Key *key = &settings_schema.keys[i];
        int depth = 0;
        for (const char *name = key->path; *name; depth++) {
            const char *end = strchrnul(name, '.');
            if (strncmp(key->path, previous, end - key->path + 1) != 0)
                g_string_append_printf(text, "%*s%.*s:%s", 2 * depth, "", (int)(end - name), name,
                                       *end ? "\n" : "");
            name = end + (*end == '.');
        }
        if (key->kind == VALUE_RULES)
            g_string_append(text, assembly->shown_rules->len ? assembly->shown_rules->str : " []");
        else
            value_show(key, form_value(assembly->form, i), text);
        show_local_default(assembly, i, text);
        g_string_append_c(text, '\n');
        previous = key->path;
    }
    return g_string_free(text, FALSE);
}

static void notice_skipped(const Assembly *assembly)
{
    const GPtrArray *skipped = assembly->form->skipped;
    if (!skipped->len)
        return;
    GString *notice = g_string_new(NULL);
    g_string_printf(notice, "%s: skipped what Sonde has no use for: ", assembly->name);
    for (guint i = 0; i < MIN(skipped->len, MAX_NAMED_SKIPS); i++)
        g_string_append_printf(notice, "%s%s", i ? ", " : "", (const char *)skipped->pdata[i]);
    if (skipped->len > MAX_NAMED_SKIPS)
        g_string_append_printf(notice, " and %u more", skipped->len - MAX_NAMED_SKIPS);
    g_ptr_array_add(assembly->notices, g_string_free(notice, FALSE));
}

/* The variable is for a DaemonSet, whose nodes all share one file. */
static char *default_host(void)
{
    const char *given = g_getenv("SONDE_HOST");
    struct utsname system;
    return g_strdup(given && *given ? given : uname(&system) == 0 ? system.nodename : "localhost");
}

static bool read_document(Assembly *assembly, const Document *document, GError **error)
{
    const AgentFlags *flags = assembly->flags;
    Node overrides[] = {{.kind = NODE_SCALAR, .text = flags->data_path},
                        {.kind = NODE_SCALAR, .text = flags->cgroup_path},
                        {.kind = NODE_SCALAR, .text = flags->listen_address}};
    static const char *const flag_names[] = {"data", "cgroup", "listen"};
    if (!form_fill(assembly->form, document->root, error))
        return false;
    for (size_t i = 0; i < G_N_ELEMENTS(overrides); i++) {
        g_autofree char *path = g_strconcat("sonde.", flag_names[i], NULL);
        if (overrides[i].text && !*overrides[i].text)
            return fail(error, ERROR_USAGE, "--%s is empty. Give it a value, or leave it out.",
                        flag_names[i]);
        if (overrides[i].text)
            *slot_of(assembly->form, path) = &overrides[i];
    }

    Draft *draft = &assembly->draft;
    bool is_read = form_read(assembly->form, draft, error);
    assembly->matcher->blacklist = g_steal_pointer(&draft->blacklist);
    if (!is_read || !add_flag_rules(assembly, error) || !add_listed_rules(assembly, error) ||
        !add_tags(assembly, error))
        return false;
    apply_switches(draft);
    notice_skipped(assembly);
    if (!draft->settings.host)
        draft->settings.host = default_host();
    if (!draft->settings.data_path)
        draft->settings.data_path = settings_default_data_path();
    draft->settings.yaml = show_settings(assembly);
    return true;
}

AgentSettings *settings_read(GBytes *text, const char *name, const AgentFlags *flags,
                             GPtrArray *notices, GError **error)
{
    g_autoptr(Form) form = form_new(&settings_schema, error);
    g_autoptr(Form) rule_form = form ? form_new(&rule_schema, error) : NULL;
    if (!rule_form)
        return NULL;
    g_autoptr(GString) shown_rules = g_string_new(NULL);
    Assembly assembly = {name,       flags, notices, form, rule_form, .matcher = matcher_new(),
                         shown_rules};
    assembly.draft.settings.matcher = assembly.matcher;
    assembly.draft.settings.memory = memory_options_default();

    size_t size_bytes = 0;
    const char *bytes = text ? g_bytes_get_data(text, &size_bytes) : NULL;
    g_autoptr(GError) reason = NULL;
    g_autoptr(Document) document = document_parse(bytes, size_bytes, &reason);
    bool is_read = document && read_document(&assembly, document, &reason);

    g_strfreev(assembly.draft.tag_command);
    g_free(assembly.draft.tag_user_name);
    g_autoptr(AgentSettings) settings =
        g_atomic_rc_box_dup(sizeof(AgentSettings), &assembly.draft.settings);
    if (is_read)
        return g_steal_pointer(&settings);
    if (reason->code == ERROR_INPUT)
        g_prefix_error(&reason, "%s: ", name);
    g_propagate_error(error, g_steal_pointer(&reason));
    return NULL;
}
