#include "capture/system/nvml.h"

#include <dlfcn.h>

#include "base/error.h"

#define LIBRARY "libnvidia-ml.so.1"

struct Nvml {
    void *library; /* never unloaded: it may leave threads behind */
};

void *nvml_function(const Nvml *nvml, const char *name)
{
    return dlsym(nvml->library, name);
}

Nvml *nvml_open(GError **error)
{
    g_autofree Nvml *nvml = g_new(Nvml, 1);
    nvml->library = dlopen(LIBRARY, RTLD_LAZY | RTLD_LOCAL);
    if (!nvml->library) {
        error_set(error, ERROR_UNSUPPORTED,
                  "cannot load " LIBRARY ": NVIDIA's driver is not installed, or sonde is static.");
        return NULL;
    }
    int result = NVML_CALL(nvml, "nvmlInit_v2", (void));
    if (result == NVML_SUCCESS)
        return g_steal_pointer(&nvml);
    const char *(*describe)(int) = nvml_function(nvml, "nvmlErrorString");
    error_set(error, ERROR_SYSTEM, "NVML would not start: %s. See what nvidia-smi says.",
              describe ? describe(result) : "no reason given");
    return NULL;
}

void nvml_close(Nvml *nvml)
{
    NVML_CALL(nvml, "nvmlShutdown", (void));
    g_free(nvml);
}
