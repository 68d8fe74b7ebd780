#include "recorder/environment.h"

#include <stdio.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "base/secrets.h"

#define CPU_FOLDER "/sys/devices/system/cpu"

/* A new string, or NULL if the file is missing or blank. */
static char *read_text(const char *path)
{
    g_autofree char *text = NULL;
    bool has_text = g_file_get_contents(path, &text, NULL, NULL) && *g_strstrip(text);
    return has_text && !g_str_equal(text, "(null)") ? g_steal_pointer(&text) : NULL;
}

/* Takes the value, which may be NULL. */
static void give(Sink *sink, const char *key, char *value)
{
    if (value)
        sink->property(sink, key, value);
    g_free(value);
}

/* The first group of the pattern's first match in the text. */
static char *find(const char *pattern, const char *text)
{
    g_autoptr(GRegex) regex = g_regex_new(pattern, G_REGEX_MULTILINE | G_REGEX_RAW, 0, NULL);
    g_autoptr(GMatchInfo) match = NULL;
    return text && g_regex_match(regex, text, 0, &match) ? g_match_info_fetch(match, 1) : NULL;
}

/* A dynamic kernel shows its choice only in debugfs, or on its command line. */
static char *read_preemption(void)
{
    struct utsname system;
    uname(&system);
    if (strstr(system.version, "PREEMPT_RT") || strstr(system.version, "PREEMPT RT"))
        return g_strdup("realtime");
    if (!strstr(system.version, "PREEMPT_DYNAMIC"))
        return g_strdup(strstr(system.version, "PREEMPT") ? "full" : "none or voluntary");
    g_autofree char *choices = read_text("/sys/kernel/debug/sched/preempt");
    g_autofree char *arguments = read_text("/proc/cmdline");
    char *choice =
        choices ? find("\\((\\w+)\\)", choices) : find("(?:^| )preempt=(\\w+)", arguments);
    return choice ? choice : g_strdup("dynamic");
}

/* Only the first CPU's part is read, since the kernel may interrupt each that it describes. */
static char *read_cpu_model(void)
{
    char text[1024] = "";
    FILE *file = fopen("/proc/cpuinfo", "re");
    if (file) {
        text[fread(text, 1, sizeof text - 1, file)] = '\0';
        (void)fclose(file);
    }
    char *name = find("^model name\\s*: (.+)$", text);
    g_autofree char *implementer = find("^CPU implementer\\s*: (.+)$", text);
    g_autofree char *part = find("^CPU part\\s*: (.+)$", text);
    if (!name && implementer && part)
        return g_strdup_printf("implementer %s, part %s", implementer, part);
    return name;
}

static char *read_governors(void)
{
    g_autoptr(GPtrArray) names = g_ptr_array_new_with_free_func(g_free);
    for (long cpu = 0, count = sysconf(_SC_NPROCESSORS_CONF); cpu < count; cpu++) {
        g_autofree char *path = g_strdup_printf(CPU_FOLDER "/cpu%ld/cpufreq/scaling_governor", cpu);
        g_autofree char *name = read_text(path);
        if (name && !g_ptr_array_find_with_equal_func(names, name, g_str_equal, NULL))
            g_ptr_array_add(names, g_steal_pointer(&name));
    }
    g_ptr_array_add(names, NULL);
    return names->len > 1 ? g_strjoinv(",", (char **)names->pdata) : NULL;
}

static char *read_own_command_line(void)
{
    g_autofree char *text = NULL;
    gsize size = 0;
    if (!g_file_get_contents("/proc/self/cmdline", &text, &size, NULL))
        return NULL;
    g_autoptr(GPtrArray) words = g_ptr_array_new();
    for (char *word = text; word < text + size; word += strlen(word) + 1)
        g_ptr_array_add(words, word);
    g_ptr_array_add(words, NULL);
    return secrets_hide_command((const char *const *)words->pdata);
}

void environment_describe(Sink *sink)
{
    give(sink, "sonde_command", read_own_command_line());
    give(sink, "preemption", read_preemption());
    give(sink, "cpu_model", read_cpu_model());
    give(sink, "cpus", read_text(CPU_FOLDER "/online"));
    give(sink, "governor", read_governors());
    give(sink, "isolated_cpus", read_text(CPU_FOLDER "/isolated"));
    give(sink, "nohz_full_cpus", read_text(CPU_FOLDER "/nohz_full"));
    give(sink, "rt_runtime_us", read_text("/proc/sys/kernel/sched_rt_runtime_us"));
}
