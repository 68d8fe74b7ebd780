#include "analysis/compare/assertion.h"

#include <fnmatch.h>

#include "base/error.h"

#define MAX_SUGGESTIONS 6

static bool parse_limit(const char *text, Assertion *assertion)
{
    char *suffix;
    int64_t whole;
    assertion->limit = g_ascii_strtod(text, &suffix);
    assertion->unit = "";
    if (suffix == text || !isfinite(assertion->limit))
        return false;
    suffix += strspn(suffix, " ");
    if (!*suffix || g_ascii_strcasecmp(suffix, "fps") == 0)
        return true;
    if (g_str_equal(suffix, "%")) {
        assertion->unit = "%";
        return true;
    }
    /* "10m" is minutes, and "10M" megabytes. */
    bool is_size = strchr("KMGT", *suffix) && g_ascii_strcasecmp(suffix, "ms") != 0;
    is_size |= g_ascii_tolower(suffix[strlen(suffix) - 1]) == 'b';
    assertion->unit = is_size ? "B" : "ns";
    bool is_read = (is_size ? units_parse_size : units_parse_duration)(text, &whole, NULL);
    assertion->limit = is_read ? (double)whole : 0;
    return is_read;
}

bool assertion_parse(const char *text, Assertion *assertion, GError **error)
{
    /* From the end, since a template's name has such signs too. */
    const char *end = text + strlen(text);
    while (end > text && !strchr("<>=", end[-1]))
        end--;
    const char *start = end - (end > text);
    start -= start > text && *start == '=' && strchr("<>=!", start[-1]);
    *assertion = (Assertion){.text = text, .subject = g_strstrip(g_strndup(text, start - text))};
    memcpy(assertion->comparison, start, end - start);
    g_autofree char *limit = g_strstrip(g_strdup(end));
    if (*assertion->subject && parse_limit(limit, assertion))
        return true;
    assertion_clear(assertion);
    return fail(
        error, ERROR_USAGE,
        "cannot read the assertion '%s'. Write a figure, one of < <= > >= == != and a limit, "
        "in quotes, as in 'span:control.p99<2ms'.",
        text);
}

void assertion_clear(Assertion *assertion)
{
    g_clear_pointer(&assertion->subject, g_free);
}

static void judgement_clear(void *judgement)
{
    g_free(((Judgement *)judgement)->problem);
}

GArray *judgements_new(void)
{
    GArray *judgements = g_array_new(FALSE, FALSE, sizeof(Judgement));
    g_array_set_clear_func(judgements, judgement_clear);
    return judgements;
}

static bool compare(const Assertion *assertion, double value)
{
    const char *comparison = assertion->comparison;
    if (value == assertion->limit)
        return *comparison != '!' && strchr(comparison, '=');
    return *comparison == '!' || *comparison == (value < assertion->limit ? '<' : '>');
}

static bool judge(const Assertion *assertion, const Run *run, const Figure *figure,
                  GArray *judgements, GError **error)
{
    bool is_share = g_str_equal(assertion->unit, "%") && !isnan(figure->share);
    const char *unit = is_share ? "%" : figure->unit;
    const char *needed = g_str_equal(unit, "ms") ? "ns" : g_str_equal(unit, "B/s") ? "B" : unit;
    /* A bare number could be taken for any unit of time. */
    bool is_time = g_str_equal(needed, "ns");
    if (*assertion->unit ? !g_str_equal(assertion->unit, needed)
                         : is_time && assertion->limit != 0) {
        return fail(error, ERROR_USAGE, "in '%s', the limit has the wrong unit: %s is %s.",
                    assertion->text, figure->key, figure_format(unit, figure->value).text);
    }
    Judgement judgement = {assertion, figure, unit, is_share ? figure->share : figure->value,
                           .problem = run_doubt(run)};
    if (!judgement.problem)
        judgement.problem = g_strdup(figure->doubt);
    judgement.holds = !judgement.problem &&
                      compare(assertion, judgement.value * (g_str_equal(unit, "ms") ? 1e6 : 1));
    g_array_append_val(judgements, judgement);
    return true;
}

/* Names the keys that begin most like the subject. */
static char *describe_absence(const Figures *figures, const char *subject)
{
    GString *text = g_string_new("the recording has no such figure");
    size_t empty_length = text->len, longest = 1;
    for (guint i = 0, count = 0; i < figures->all->len; i++) {
        const char *key = g_array_index(figures->all, Figure, i).key;
        size_t common = 0;
        while (key[common] && g_ascii_tolower(key[common]) == g_ascii_tolower(subject[common]))
            common++;
        if (common < strcspn(subject, ":.") || common < longest)
            continue;
        if (common > longest) {
            g_string_truncate(text, empty_length);
            count = 0;
        }
        longest = common;
        if (count++ < MAX_SUGGESTIONS)
            g_string_append_printf(text, "%s%.80s", count == 1 ? "; it has " : ", ", key);
    }
    return g_string_free(text, FALSE);
}

bool assertion_judge(const Assertion *assertion, const Run *run, GArray *judgements, GError **error)
{
    const Figure *exact = figures_find(run->figures, assertion->subject);
    if (exact)
        return judge(assertion, run, exact, judgements, error);
    guint count_before = judgements->len;
    for (guint i = 0; i < run->figures->all->len; i++) {
        const Figure *figure = &g_array_index(run->figures->all, Figure, i);
        if (fnmatch(assertion->subject, figure->key, FNM_CASEFOLD) == 0 &&
            !judge(assertion, run, figure, judgements, error))
            return false;
    }
    if (judgements->len == count_before) {
        Judgement absent = {assertion, NULL,  "",
                            NAN,       false, describe_absence(run->figures, assertion->subject)};
        g_array_append_val(judgements, absent);
    }
    return true;
}
