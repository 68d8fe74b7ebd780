#include "agent/match/rules.h"

const char *const match_type_names[] = {
    "process_name", "cmdline", "cmdline_with_args", "parent_process_name", "tag", NULL,
};

const char *const feature_names[] = {
    "ebpf.profile.on_cpu",        "ebpf.profile.off_cpu",
    "ebpf.profile.memory",        "java.profile.cpu",
    "proc.gprocess_info",         "proc.golang_symbol_table",
    "proc.socket_list",           "proc.proc_event",
    "ebpf.socket.uprobe.golang",  "ebpf.socket.uprobe.tls",
    "ebpf.socket.uprobe.rdma",    "ebpf.file.io_event",
    "ebpf.file.management_event", "ebpf.profile.cuda",
    "ebpf.profile.hbm",           NULL,
};

const char *const language_names[] = {
    "java", "golang", "python", "lua", "php", "nodejs", "dotnet", NULL,
};

void rule_free(Rule *rule)
{
    g_free(rule->expression);
    pattern_free(rule->pattern);
    g_strfreev(rule->user_names);
    g_free(rule->new_name);
    g_free(rule);
}

Matcher *matcher_new(void)
{
    Matcher *matcher = g_new0(Matcher, 1);
    matcher->rules = g_ptr_array_new_with_free_func((GDestroyNotify)rule_free);
    return matcher;
}

void matcher_free(Matcher *matcher)
{
    g_strfreev(matcher->blacklist);
    g_ptr_array_unref(matcher->rules);
    g_free(matcher->own_arguments);
    g_clear_pointer(&matcher->tags, tags_free);
    g_free(matcher);
}

char *names_of_set(const char *const *names, uint32_t set)
{
    GString *text = g_string_new(NULL);
    for (int i = 0; names[i]; i++) {
        if (set >> i & 1)
            g_string_append_printf(text, "%s%s", text->len ? ", " : "", names[i]);
    }
    return g_string_free(text, FALSE);
}
