#include "capture/events/pmu.h"

#include <fnmatch.h>

#include "base/cpu_list.h"
#include "base/error.h"
#include "capture/events/folder.h"

static void free_pmu(void *data)
{
    Pmu *pmu = data;
    g_free(pmu->name);
    g_free(pmu->path);
    g_free(pmu->cpus);
    g_free(pmu);
}

GPtrArray *pmus_load(const char *root)
{
    GPtrArray *pmus = g_ptr_array_new_with_free_func(free_pmu);
    g_autofree char *folder = g_build_filename(root, "sys/bus/event_source/devices", NULL);
    g_autoptr(GPtrArray) names = folder_list(folder);
    for (guint i = 0; i < names->len; i++) {
        const char *name = names->pdata[i];
        g_autofree char *type = folder_read("%s/%s/type", folder, name);
        if (!type)
            continue;
        char *cores = folder_read("%s/%s/cpus", folder, name);
        char *readers = cores ? NULL : folder_read("%s/%s/cpumask", folder, name);
        Pmu *pmu = g_new(Pmu, 1);
        *pmu = (Pmu){.name = g_strdup(name),
                     .path = g_build_filename(folder, name, NULL),
                     .type = g_ascii_strtoull(type, NULL, 10),
                     .is_core = cores || g_str_equal(name, "cpu"),
                     .is_machine_wide = readers != NULL,
                     .cpus = cores ? cores : readers};
        g_ptr_array_add(pmus, pmu);
    }
    return pmus;
}

guint pmus_count_cores(const GPtrArray *pmus)
{
    guint count = 0;
    for (guint i = 0; i < pmus->len; i++)
        count += ((const Pmu *)pmus->pdata[i])->is_core;
    return count;
}

/* Its name without a number at the end, as a new string. */
static char *family_of(const Pmu *pmu)
{
    const char *last = strrchr(pmu->name, '_');
    bool is_numbered = last && g_ascii_isxdigit(last[1]) && strpbrk(last, "0123456789") &&
                       !pmu->is_core && !last[1 + strspn(last + 1, "0123456789abcdef")];
    return is_numbered ? g_strndup(pmu->name, last - pmu->name) : g_strdup(pmu->name);
}

bool pmu_matches(const Pmu *pmu, const char *pattern)
{
    g_autofree char *family = family_of(pmu);
    g_autofree char *uncore = g_strconcat("uncore_", pattern, NULL);
    return fnmatch(pattern, pmu->name, 0) == 0 || fnmatch(uncore, pmu->name, 0) == 0 ||
           g_str_equal(pattern, family) || g_str_equal(uncore, family);
}

bool pmus_are_alike(const Pmu *left, const Pmu *right)
{
    g_autofree char *left_family = family_of(left), *right_family = family_of(right);
    return (left->is_core && right->is_core) || g_str_equal(left_family, right_family);
}

/* Names with a dot are an event's attributes, and a slash would lead elsewhere. */
static char *read_event(const Pmu *pmu, const char *name, const char *suffix)
{
    if (strpbrk(name, "./"))
        return NULL;
    g_autofree char *lower = g_ascii_strdown(name, -1);
    char *text = folder_read("%s/events/%s%s", pmu->path, name, suffix);
    return text ? text : folder_read("%s/events/%s%s", pmu->path, lower, suffix);
}

bool pmu_has_event(const Pmu *pmu, const char *name)
{
    g_autofree char *terms = read_event(pmu, name, "");
    return terms != NULL;
}

/* A format reads "config:0-7,32-35": a value's bits fill those ranges, lowest first. */
static bool deposit(const char *format, uint64_t value, EventCode *code)
{
    static const char *const words[] = {"config:", "config1:", "config2:"};
    size_t word = 0;
    while (word < G_N_ELEMENTS(words) && !g_str_has_prefix(format, words[word]))
        word++;
    g_autoptr(GArray) ranges = g_array_new(FALSE, FALSE, sizeof(CpuRange));
    if (word == G_N_ELEMENTS(words))
        return value == 0;
    if (!cpu_list_parse(format + strlen(words[word]), ranges, NULL))
        return false;
    for (guint i = 0; i < ranges->len; i++) {
        CpuRange range = g_array_index(ranges, CpuRange, i);
        for (uint64_t bit = range.first; bit <= MIN(range.last, 63); bit++, value >>= 1)
            code->config[word] = (code->config[word] & ~(UINT64_C(1) << bit)) | (value & 1) << bit;
    }
    return value == 0;
}

static bool fail_unknown_term(const Pmu *pmu, const char *name, GError **error)
{
    g_autofree char *folder = g_build_filename(pmu->path, "format", NULL);
    g_autoptr(GPtrArray) names = folder_list(folder);
    g_ptr_array_add(names, g_strdup("config"));
    g_ptr_array_add(names, NULL);
    g_autofree char *list = g_strjoinv(", ", (char **)names->pdata);
    return fail(error, ERROR_USAGE,
                "the PMU %s has no event or term '%s'. Its terms are %s, and 'sonde stat --list' "
                "has its events.",
                pmu->name, name, list);
}

static bool apply_term(const Pmu *pmu, const char *term, EventCode *code, GError **error)
{
    g_autofree char *name = g_strndup(term, strcspn(term, "="));
    g_autofree char *format =
        g_strv_contains((const char *[]){"config", "config1", "config2", NULL}, name)
            ? g_strconcat(name, ":0-63", NULL)
        : strpbrk(name, "./") ? NULL
                              : folder_read("%s/format/%s", pmu->path, name);
    uint64_t value = 1;
    if (!format && term[0] == 'r' && number_parse(term + 1, 16, &value))
        return deposit("config:0-63", value, code);
    if (!format)
        return fail_unknown_term(pmu, name, error);
    if (term[strlen(name)] && !number_parse(term + strlen(name) + 1, 10, &value))
        return fail(error, ERROR_USAGE, "'%s' needs a number, such as %s=0x1f.", term, name);
    return deposit(format, value, code) ||
           fail(error, ERROR_USAGE, "'%s' does not fit: %s gives it the bits %s.", term, pmu->name,
                format);
}

static bool is_given(char *const *terms, const char *parameter)
{
    for (; *terms; terms++) {
        if (strncmp(*terms, parameter, strcspn(parameter, "=") + 1) == 0)
            return true;
    }
    return false;
}

static bool apply_event(const Pmu *pmu, const char *name, char *const *given, EventSpec *spec,
                        GError **error)
{
    g_autofree char *text = read_event(pmu, name, ""), *scale = read_event(pmu, name, ".scale");
    g_auto(GStrv) terms = g_strsplit(text ? text : "", ",", -1);
    EventCode *code = &g_array_index(spec->codes, EventCode, spec->codes->len - 1);
    for (char **term = terms; *term; term++) {
        bool is_open = g_str_has_suffix(*term, "=?");
        if (is_open && !is_given(given, *term)) {
            return fail(error, ERROR_USAGE,
                        "%s needs a value: write %s/%s,%s/ with a number for ?.", name, pmu->name,
                        name, *term);
        }
        if (!is_open && !apply_term(pmu, g_strstrip(*term), code, error))
            return false;
    }
    spec->scale = scale ? g_ascii_strtod(scale, NULL) : 1;
    g_free(spec->unit);
    spec->unit = read_event(pmu, name, ".unit");
    return true;
}

bool pmu_encode(const Pmu *pmu, char *const *terms, EventSpec *spec, GError **error)
{
    EventCode *code = event_spec_add_code(spec, pmu->type, pmu->cpus);
    spec->kind = pmu->is_machine_wide              ? EVENT_MACHINE
                 : pmu->type == PERF_TYPE_SOFTWARE ? EVENT_SOFTWARE
                                                   : EVENT_HARDWARE;
    if (pmu->is_core && !spec->generic && !terms[1] && pmu_has_event(pmu, terms[0])) {
        g_autofree char *lower = g_ascii_strdown(terms[0], -1);
        spec->generic = g_intern_string(lower);
    }
    for (char *const *term = terms; *term; term++) {
        if (pmu_has_event(pmu, *term) ? !apply_event(pmu, *term, terms, spec, error)
                                      : !apply_term(pmu, *term, code, error)) {
            g_array_set_size(spec->codes, spec->codes->len - 1);
            return false;
        }
    }
    return true;
}

void pmu_visit_events(const Pmu *pmu, EventVisitor visit, void *data)
{
    g_autofree char *folder = g_build_filename(pmu->path, "events", NULL);
    g_autoptr(GPtrArray) names = folder_list(folder);
    for (guint i = 0; i < names->len; i++) {
        g_autofree char *terms = read_event(pmu, names->pdata[i], "");
        g_autofree char *name = g_strdup_printf("%s/%s/", pmu->name, (char *)names->pdata[i]);
        if (terms)
            visit(data, name, terms);
    }
}
