#include "base/injected.h"

#include <stdlib.h>

#include "base/error.h"

char *injected_library_path(const char *name, GError **error)
{
    g_autofree char *executable = g_file_read_link("/proc/self/exe", NULL);
    g_autofree char *home = g_path_get_dirname(executable ? executable : "");
    const char *const folders[] = {".", "../" SONDE_INJECTED_FOLDER};
    for (size_t i = 0; i < G_N_ELEMENTS(folders); i++) {
        g_autofree char *place = g_build_filename(home, folders[i], name, NULL);
        char *path = realpath(place, NULL);
        if (path)
            return path;
    }
    error_set(error, ERROR_UNSUPPORTED,
              "cannot find %s, in %s or in ../%s from there. Install all of Sonde, not only the "
              "executable.",
              name, home, SONDE_INJECTED_FOLDER);
    return NULL;
}
