#include "capture/events/vendor.h"

#include <dlfcn.h>
#include <perfmon/pfmlib.h>

/* pfm_perf_encode_arg_t, whose header also declares a second perf_event_attr. */
typedef struct {
    struct perf_event_attr *attributes;
    char **whole_name;
    size_t size;
    int index;
    int cpu;
    int flags;
    int padding;
} Encoding;

#define FUNCTION(name) ((__typeof__(name) *)dlsym(library, #name))

static void *library;

/* Linking the library would relocate megabytes of its tables at every start of Sonde. */
bool vendor_events_are_known(void)
{
    if (!library)
        library = dlopen("libpfm.so.4", RTLD_NOW);
    return library && FUNCTION(pfm_initialize)() == PFM_SUCCESS;
}

static bool is_core(pfm_pmu_t number, pfm_pmu_info_t *pmu)
{
    *pmu = (pfm_pmu_info_t){.size = sizeof *pmu};
    return FUNCTION(pfm_get_pmu_info)(number, pmu) == PFM_SUCCESS && pmu->is_present &&
           pmu->type == PFM_PMU_TYPE_CORE;
}

static bool describe(int index, pfm_event_info_t *event)
{
    *event = (pfm_event_info_t){.size = sizeof *event};
    return FUNCTION(pfm_get_event_info)(index, PFM_OS_NONE, event) == PFM_SUCCESS;
}

bool vendor_event_find(const char *name, EventSpec *spec)
{
    struct perf_event_attr attributes = {.size = sizeof attributes};
    Encoding encoding = {.attributes = &attributes, .size = sizeof encoding};
    pfm_event_info_t event;
    pfm_pmu_info_t pmu;
    if (!vendor_events_are_known() ||
        FUNCTION(pfm_get_os_event_encoding)(name, PFM_PLM0 | PFM_PLM3, PFM_OS_PERF_EVENT,
                                            &encoding) != PFM_SUCCESS ||
        !describe(encoding.index, &event) || !is_core(event.pmu, &pmu))
        return false;
    EventCode *code = event_spec_add_code(spec, attributes.type, NULL);
    code->config[0] = attributes.config;
    code->config[1] = attributes.config1;
    code->config[2] = attributes.config2;
    return true;
}

static void visit_event(const pfm_event_info_t *event, EventVisitor visit, void *data)
{
    g_autofree char *name = g_ascii_strdown(event->name, -1);
    bool has_masks = false;
    for (int i = 0; i < event->nattrs; i++) {
        pfm_event_attr_info_t mask = {.size = sizeof mask};
        if (FUNCTION(pfm_get_event_attr_info)(event->idx, i, PFM_OS_NONE, &mask) != PFM_SUCCESS ||
            mask.type != PFM_ATTR_UMASK)
            continue;
        g_autofree char *mask_name = g_ascii_strdown(mask.name, -1);
        g_autofree char *whole_name = g_strconcat(name, ".", mask_name, NULL);
        visit(data, whole_name, mask.desc);
        has_masks = true;
    }
    if (!has_masks)
        visit(data, name, event->desc);
}

void vendor_events_visit(EventVisitor visit, void *data)
{
    for (pfm_pmu_t number = 0; number < PFM_PMU_MAX && vendor_events_are_known(); number++) {
        pfm_pmu_info_t pmu;
        pfm_event_info_t event;
        for (int index = is_core(number, &pmu) ? pmu.first_event : -1;
             index >= 0 && describe(index, &event); index = FUNCTION(pfm_get_event_next)(index))
            visit_event(&event, visit, data);
    }
}
