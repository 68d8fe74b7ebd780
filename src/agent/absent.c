/* Takes the place of the two files that need libyaml and RE2, in a build without them. */
#include "agent/config/document.h"
#include "agent/match/pattern.h"
#include "base/error.h"

Document *document_parse(G_GNUC_UNUSED const char *text, G_GNUC_UNUSED size_t size_bytes,
                         GError **error)
{
    error_set(error, ERROR_UNSUPPORTED,
              "this sonde was built without libyaml and RE2, so it has no agent. Install them and "
              "a C++ compiler, and build it with -Dagent=enabled.");
    return NULL;
}

void document_free(G_GNUC_UNUSED Document *document)
{
}

Pattern *pattern_new(G_GNUC_UNUSED const char *expression, char **problem)
{
    *problem = g_strdup("this sonde was built without RE2");
    return NULL;
}

void pattern_free(G_GNUC_UNUSED Pattern *pattern)
{
}

int pattern_find_group(G_GNUC_UNUSED const Pattern *pattern, G_GNUC_UNUSED const char *name)
{
    return -1;
}

bool pattern_search(G_GNUC_UNUSED const Pattern *pattern, G_GNUC_UNUSED const char *text,
                    G_GNUC_UNUSED PatternGroup *groups, G_GNUC_UNUSED int count)
{
    return false;
}
