/* NVIDIA's management library, which comes with its driver and is loaded at run time. */
#pragma once

#include <glib.h>

#define NVML_SUCCESS 0

typedef struct Nvml Nvml;

/* Loads and starts it, which can take seconds. The error says which step failed. */
Nvml *nvml_open(GError **error);
void nvml_close(Nvml *nvml);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Nvml, nvml_close)

/* A function of NVML's by name; NULL if this version lacks it. */
void *nvml_function(const Nvml *nvml, const char *name);

/* Calls one, given its parameters' types in parentheses. Gives its result, or -1 if it is missing.
 */
#define NVML_CALL(nvml, name, types, ...)                                                          \
    ({                                                                                             \
        int(*function_) types = nvml_function(nvml, name);                                         \
        function_ ? function_(__VA_ARGS__) : -1;                                                   \
    })
