#include "agent/match/pattern.h"

#include <re2/re2.h>

#include <vector>

/* For the program and its cache of states. Past it, RE2 goes on with a slower, linear method. */
#define MAX_PATTERN_BYTES (1 << 20)

struct Pattern : RE2 {
    using RE2::RE2;
};

Pattern *pattern_new(const char *expression, char **problem)
{
    RE2::Options options;
    options.set_log_errors(false);
    options.set_max_mem(MAX_PATTERN_BYTES);
    auto *pattern = new Pattern(expression, options);
    if (pattern->ok())
        return pattern;
    *problem = g_strdup(pattern->error().c_str());
    delete pattern;
    return nullptr;
}

void pattern_free(Pattern *pattern)
{
    delete pattern;
}

int pattern_find_group(const Pattern *pattern, const char *name)
{
    guint64 number;
    if (g_ascii_string_to_unsigned(name, 10, 0, pattern->NumberOfCapturingGroups(), &number,
                                   nullptr))
        return static_cast<int>(number);
    const auto &numbers = pattern->NamedCapturingGroups();
    auto found = numbers.find(name);
    return found == numbers.end() ? -1 : found->second;
}

bool pattern_search(const Pattern *pattern, const char *text, PatternGroup *groups, int count)
{
    re2::StringPiece whole(text);
    std::vector<re2::StringPiece> pieces(count);
    if (!pattern->Match(whole, 0, whole.size(), RE2::UNANCHORED, pieces.data(), count))
        return false;
    for (int i = 0; i < count; i++) {
        size_t offset = pieces[i].empty() ? 0 : pieces[i].data() - text;
        groups[i] = PatternGroup{offset, pieces[i].size()};
    }
    return true;
}
