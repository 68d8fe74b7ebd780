/* Loads, runs and unloads two libraries in turn, and fails unless both got the same address.
 * Usage: dlopen FIRST SECOND */
#include <dlfcn.h>
#include <stdlib.h>

#include "planted.h"

static void *first_address, *second_address;

PLANTED void use(const char *path, void **address)
{
    void *library = dlopen(path, RTLD_NOW);
    *address = library ? dlsym(library, "plugin_run") : NULL;
    if (!*address)
        exit(1);
    ((void (*)(void))(*address))();
    dlclose(library);
}

PLANTED void use_first(const char *path)
{
    use(path, &first_address);
    STAY();
}

PLANTED void use_second(const char *path)
{
    use(path, &second_address);
    STAY();
}

int main(int argc, char **argv)
{
    for (int round = 0; argc == 3 && round < 6; round++) {
        use_first(argv[1]);
        use_second(argv[2]);
    }
    return !first_address || first_address != second_address;
}
