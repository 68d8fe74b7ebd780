#include "recorder/services.h"

#include "capture/trace/service.h"
#include "elf/worker.h"
#include "runtimes/jvm/service.h"
#include "runtimes/service.h"
#include "symbols/debuginfod.h"
#include "symbols/service.h"
#include "unwind/service.h"

static const struct {
    const char *name;
    int (*run)(void);
} services[] = {
    {UNWIND_SERVICE, unwind_service_run},
    {RUNTIME_SERVICE, runtime_service_run},
    {JVM_SERVICE, jvm_service_run},
    {SYMBOLS_SERVICE, symbols_service_run},
    {DEBUGINFOD_SERVICE, debuginfod_service_run},
    {TRACE_SERVICE, trace_service_run},
    {NULL, NULL},
};

bool services_requested(int argc, char **argv)
{
    return argc == 3 && g_str_equal(argv[1], WORKER_FLAG);
}

int services_run(char **argv)
{
    for (size_t i = 0; services[i].name; i++) {
        if (g_str_equal(argv[2], services[i].name))
            return services[i].run();
    }
    return 2;
}
