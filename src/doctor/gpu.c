/* Jetson boards, NVIDIA's driver, and whether that is new enough for a Python's PyTorch. */
#include <dlfcn.h>
#include <stdio.h>

#include "capture/system/jetson.h"
#include "capture/system/nvml.h"
#include "doctor/check.h"

/* Prints PyTorch's version and its CUDA's, if it is installed. It reads them without running any of
 * the package, or anything in the current folder, since that takes seconds and we may be root. */
#define FIND_TORCH                                                                                 \
    "import sys\n"                                                                                 \
    "sys.path = [path for path in sys.path if path]\n"                                             \
    "import importlib.util, os, re\n"                                                              \
    "torch = importlib.util.find_spec('torch')\n"                                                  \
    "if torch and torch.origin:\n"                                                                 \
    "    text = open(os.path.join(os.path.dirname(torch.origin), 'version.py')).read()\n"          \
    "    for name in '__version__', 'cuda':\n"                                                     \
    "        print(*re.findall('(?m)^' + name + r'\\b.*= *[\\'\"](.*)[\\'\"]', text)[:1])\n"

/* As cuDriverGetVersion() gives it: 12040 is 12.4. */
#define CUDA_MAJOR(version) ((version) / 1000)
#define CUDA_MINOR(version) ((version) % 1000 / 10)

/* False on any other machine. */
static bool examine_jetson(GArray *checks)
{
    g_autoptr(SystemFiles) files = system_files_new(NULL);
    g_autofree char *release = jetson_release(files);
    g_autofree char *mode = release ? jetson_power_mode(files) : NULL;
    if (!release) {
        check_add(checks, "jetson", HEALTH_ABSENT, NULL, "this is no Jetson board");
    } else {
        bool is_unlimited = mode && strstr(mode, "MAXN");
        check_add(checks, "jetson", is_unlimited ? HEALTH_OK : HEALTH_LIMITED,
                  is_unlimited ? NULL
                               : "For full speed choose MAXN with 'sudo nvpmodel -m NUMBER' (see "
                                 "/etc/nvpmodel.conf); 'sudo jetson_clocks' then locks the clocks.",
                  "Jetson Linux %s, power mode %s", release, mode ? mode : "unknown");
    }
    return release != NULL;
}

/* Returns the newest CUDA that the driver supports, or 0. Asking does not start the GPU. */
static int examine_driver(GArray *checks)
{
    void *cuda = dlopen("libcuda.so.1", RTLD_LAZY);
    int (*get_version)(int *) = cuda ? dlsym(cuda, "cuDriverGetVersion") : NULL;
    int version = 0;
    if (!get_version || get_version(&version) != 0 || version <= 0) {
        check_add(checks, "cuda", HEALTH_ABSENT, NULL, "no CUDA driver (libcuda.so.1) was found");
        return 0;
    }
    check_add(checks, "cuda", HEALTH_OK, NULL, "the driver supports CUDA %d.%d",
              CUDA_MAJOR(version), CUDA_MINOR(version));
    return version;
}

static void examine_nvml(GArray *checks)
{
    g_autoptr(GError) error = NULL;
    g_autoptr(Nvml) nvml = nvml_open(&error);
    char version[80] = "of an unknown version";
    if (nvml) {
        NVML_CALL(nvml, "nvmlSystemGetDriverVersion", (char *, unsigned), version, sizeof version);
        check_add(checks, "nvml", HEALTH_OK, NULL, "GPU counters come from driver %.79s", version);
    } else {
        check_add(checks, "nvml", HEALTH_BROKEN,
                  "Make nvidia-smi work: after a driver upgrade, reboot; in a container, set "
                  "NVIDIA_DRIVER_CAPABILITIES=compute,utility.",
                  "no GPU counters: %s", error->message);
    }
}

/* A runtime works on any driver of its major version, and on all later ones. */
static void compare_cuda(GArray *checks, const char *torch, const char *cuda, int driver)
{
    static const char *const first_drivers[] = {[11] = "450", [12] = "525", [13] = "580"};
    char *rest;
    int major = (int)CLAMP(g_ascii_strtoll(cuda, &rest, 10), 0, 1000);
    int minor = *rest ? (int)CLAMP(g_ascii_strtoll(rest + 1, NULL, 10), 0, 99) : 0;
    const char *first = major < (int)G_N_ELEMENTS(first_drivers) ? first_drivers[major] : NULL;
    g_autofree char *remedy = g_strdup_printf(
        "Install a driver for CUDA %d.%d%s%s%s, or a PyTorch that was built for %s.", major, minor,
        first ? " (at the least, version " : "", first ? first : "", first ? ")" : "",
        driver ? "the driver's CUDA" : "the CPU");
    if (!driver) {
        check_add(checks, "pytorch", HEALTH_BROKEN, remedy,
                  "%s needs CUDA %s, and there is no driver", torch, cuda);
    } else if (major * 1000 + minor * 10 <= driver) {
        check_add(checks, "pytorch", HEALTH_OK, NULL, "%s needs CUDA %s, which the driver supports",
                  torch, cuda);
    } else {
        bool is_same_major = major == CUDA_MAJOR(driver) && major >= 11;
        check_add(checks, "pytorch", is_same_major ? HEALTH_LIMITED : HEALTH_BROKEN, remedy,
                  "%s needs CUDA %s, and the driver has %d.%d, so %s", torch, cuda,
                  CUDA_MAJOR(driver), CUDA_MINOR(driver),
                  is_same_major ? "kernels that are compiled from PTX at run time fail"
                                : "it will find no GPU");
    }
}

static void examine_pytorch(GArray *checks, const char *python, int driver)
{
    const char *command[] = {python ? python : "python3", "-B", "-c", FIND_TORCH, NULL};
    g_autofree char *output = NULL;
    g_autoptr(GError) error = NULL;
    int status;
    if (!g_spawn_sync(NULL, (char **)command, NULL,
                      G_SPAWN_SEARCH_PATH | G_SPAWN_STDERR_TO_DEV_NULL, NULL, NULL, &output, NULL,
                      &status, &error) ||
        status != 0) {
        check_add(checks, "pytorch", python ? HEALTH_BROKEN : HEALTH_ABSENT,
                  "Name a Python 3 with --python PATH.", "cannot ask %s: %s", command[0],
                  error ? error->message : "it failed");
        return;
    }
    g_auto(GStrv) lines = g_strsplit(output, "\n", 3);
    if (g_strv_length(lines) < 3) {
        check_add(checks, "pytorch", HEALTH_ABSENT,
                  python ? NULL : "Name another Python with --python PATH.", "%s has no PyTorch",
                  command[0]);
        return;
    }
    g_autofree char *torch = g_strdup_printf("PyTorch %s of %s", lines[0], command[0]);
    if (*lines[1]) {
        compare_cuda(checks, torch, lines[1], driver);
    } else {
        check_add(checks, "pytorch", driver ? HEALTH_LIMITED : HEALTH_OK,
                  driver ? "Install a PyTorch that was built for the driver's CUDA." : NULL,
                  "%s was built without CUDA", torch);
    }
}

void examine_gpu(GArray *checks, const char *python)
{
    bool is_jetson = examine_jetson(checks);
    int driver = examine_driver(checks);
    if (driver && !is_jetson)
        examine_nvml(checks);
    examine_pytorch(checks, python, driver);
}
