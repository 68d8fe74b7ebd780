/* Sonde's own parts, and the debug symbols that it can find. */
#include <dlfcn.h>
#include <fcntl.h>
#include <stdio.h>

#include "base/descriptor.h"
#include "base/injected.h"
#include "build_features.h"
#include "capture/gst/source.h"
#include "capture/java/attach.h"
#include "doctor/check.h"
#include "elf/target_file.h"
#include "symbols/debug_files.h"
#include "symbols/debuginfod.h"
#include "wire/heap_channel.h"

static void examine_build(GArray *checks)
{
    if (*SONDE_MISSING_FEATURES) {
        check_add(checks, "build", HEALTH_LIMITED,
                  "Build again with scripts/build, which installs what these need.",
                  "sonde " SONDE_VERSION " was built without " SONDE_MISSING_FEATURES);
    } else {
        check_add(checks, "build", HEALTH_OK, NULL, "sonde " SONDE_VERSION ", with every feature");
    }
}

/* Returns its path, having reported on it if there is none. */
static char *find_library(GArray *checks, const char *name, const char *file, const char *flag)
{
    char *path = injected_library_path(file, NULL);
    if (!path) {
        check_add(checks, name, HEALTH_BROKEN,
                  "Run scripts/build and 'sudo meson install -C build'.",
                  "%s, which %s loads, is not installed", file, flag);
    }
    return path;
}

static void examine_library(GArray *checks, const char *name, const char *file, const char *flag)
{
    g_autofree char *path = find_library(checks, name, file, flag);
    if (path)
        check_add(checks, name, HEALTH_OK, NULL, "%s loads %s", flag, path);
}

/* Loading the plugin shows that GStreamer is there, and has all that it needs. */
static void examine_gstreamer(GArray *checks)
{
    g_autofree char *path = find_library(checks, "gstreamer", TRACER_LIBRARY, "--gst");
    void *plugin = path ? dlopen(path, RTLD_NOW) : NULL;
    char *(*version)(void) = plugin ? dlsym(plugin, "gst_version_string") : NULL;
    if (version) {
        g_autofree char *text = version();
        check_add(checks, "gstreamer", HEALTH_OK, NULL, "%s loads %s", text, path);
    } else if (path) {
        check_add(
            checks, "gstreamer", HEALTH_BROKEN,
            "Install GStreamer 1.14 or later (libgstreamer1.0-0), and build Sonde against it.",
            "the plugin does not load: %s", dlerror());
    }
}

/* The C library stands for the distribution's packages. */
static bool has_libc_sources(void)
{
    Dl_info libc;
    g_autofree char *path = dladdr(stdin, &libc) ? realpath(libc.dli_fname, NULL) : NULL;
    g_auto(Descriptor) fd = path ? target_file_open_link(path) : -1;
    g_auto(Descriptor) root_fd = open("/", O_PATH | O_CLOEXEC);
    g_autoptr(Worker) worker = worker_new(SYMBOLS_SERVICE);
    g_autoptr(FileFacts) facts = fd < 0 ? NULL : symbols_describe(worker, fd, 0, NULL);
    g_autoptr(DebugFiles) files =
        facts ? debug_files_find(worker, &(DebugPlaces){path, {root_fd, -1}}, fd, facts) : NULL;
    return files && debug_files_have_sources(files);
}

static void examine_debug_symbols(GArray *checks)
{
    bool has_sources = has_libc_sources(), has_server = debuginfod_is_configured();
    check_add(checks, "debug-symbols", has_sources || has_server ? HEALTH_OK : HEALTH_LIMITED,
              has_sources || has_server
                  ? NULL
                  : "sudo apt install libc6-dbg, and the -dbgsym package of each library that you "
                    "profile; or set DEBUGINFOD_URLS to your distribution's server.",
              "%s for the C library; DEBUGINFOD_URLS is %s",
              has_sources ? "installed" : "none found", has_server ? "set" : "not set");
}

void examine_installation(GArray *checks)
{
    examine_build(checks);
    examine_debug_symbols(checks);
    examine_library(checks, "heap", HEAP_LIBRARY_NAME, "--heap");
    examine_library(checks, "java", JVM_AGENT_NAME ".so", "--java");
    examine_gstreamer(checks);
}
