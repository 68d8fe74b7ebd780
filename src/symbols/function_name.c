#include "symbols/function_name.h"

#include <glib.h>
#include <string.h>

#define HAVE_DECL_BASENAME 1 /* or libiberty declares its own */
#include <libiberty/demangle.h>

enum {
    /* The demangler takes about 100 bytes of stack for each byte of a name. */
    MAX_MANGLED_BYTES = 16384,
    MAX_NAME_BYTES = 4096,
};

static const char *const clone_kinds[] = {
    "cold", "part",   "isra",   "constprop",   "lto_priv", "localalias",
    "llvm", "__uniq", "__part", "specialized", NULL,
};

/* Where a final ".KIND" or ".KIND.NUMBER" starts, or NULL. */
static char *clone_suffix(char *name)
{
    char *dot = strrchr(name, '.');
    if (!dot)
        return NULL;
    char *end = dot + strlen(dot);
    if (dot + 1 + strspn(dot + 1, "0123456789") == end) {
        end = dot;
        dot = memrchr(name, '.', end - name);
    }
    if (!dot || dot == name)
        return NULL;
    g_autofree char *kind = g_strndup(dot + 1, end - dot - 1);
    return g_strv_contains(clone_kinds, kind) ? dot : NULL;
}

char *function_name_base(const char *symbol)
{
    char *name = g_strndup(symbol, strnlen(symbol, MAX_MANGLED_BYTES));
    char *version = strchr(name, '@');
    if (version && version != name)
        *version = '\0';
    for (char *suffix; (suffix = clone_suffix(name));)
        *suffix = '\0';
    return name;
}

char *function_name_demangle(const char *symbol)
{
    /* glibc calls its own functions by hidden aliases with this prefix. */
    static const char internal[] = "__GI_";
    if (g_str_has_prefix(symbol, internal) && symbol[strlen(internal)])
        symbol += strlen(internal);

    g_autofree char *base = function_name_base(symbol);
    /* With its recursion limit, the demangler refuses any name of over 1,024 bytes. */
    g_autofree char *demangled = cplus_demangle(base, DMGL_AUTO | DMGL_NO_RECURSE_LIMIT);
    const char *name = demangled && *demangled ? demangled : base;
    if (strlen(name) <= MAX_NAME_BYTES)
        return g_strdup(name);
    /* The hash keeps apart names that differ only in what is cut. */
    return g_strdup_printf("%.*s...%08x", MAX_NAME_BYTES, name, g_str_hash(name));
}

int function_name_obscurity(const char *symbol)
{
    /* The vDSO's plain aliases would be taken for the libc functions that call them. */
    if (g_str_has_prefix(symbol, "__vdso_"))
        return -1;
    return (int)MIN(strspn(symbol, "_"), 8) + (g_str_has_prefix(symbol, "__GI_") ? 8 : 0);
}
