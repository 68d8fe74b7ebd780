#include "formats/pyroscope.h"

#include "base/clock.h"
#include "base/text.h"
#include "formats/pprof_writer.h"
#include "formats/pyroscope.pb-c.h"
#include "store/labels.h"

/* A byte may be escaped as four, and a label's value may have 2,048. */
#define MAX_LABEL_BYTES 512
/* Of a deeper stack Pyroscope would keep the outermost frames, and charge the wrong function. */
#define MAX_DEPTH 1000
/* So a stack, with two texts a frame, cannot pass the burst alone, unless it is all escapes. */
#define MAX_TEXT_BYTES 512
#define PROFILE_OVERHEAD_BYTES 256 /* its measures and times */

/* Pyroscope files a profile as NAME:MEASURE:UNIT:PERIOD:UNIT. These are the types that Grafana
 * knows, where there is one. */
static const struct {
    const char *name;
    const char *measure;
    const char *unit;
    const char *period;
} types[] = {
    [PROFILE_CPU] = {"process_cpu", "cpu", "nanoseconds", "cpu"},
    [PROFILE_OFF_CPU] = {"off_cpu", "off_cpu", "nanoseconds", "off_cpu"},
    [PROFILE_MEM_ALLOC] = {"memory", "alloc_space", "bytes", "space"},
    [PROFILE_MEM_INUSE] = {"memory", "inuse_space", "bytes", "space"},
    [PROFILE_HBM_ALLOC] = {"gpu_memory", "alloc_space", "bytes", "space"},
    [PROFILE_HBM_INUSE] = {"gpu_memory", "inuse_space", "bytes", "space"},
};

enum {
    LABEL_SERVICE,
    LABEL_HOST,
    LABEL_CONTAINER,
    LABEL_POD,
    LABEL_COUNT
};

typedef struct {
    const DigestStack *stack;
    int64_t value;
} Entry;

/* The samples of one series. Threads are not told apart, since each would be a series. */
typedef struct {
    ProfileType type;
    char *labels[LABEL_COUNT];
    GArray *entries; /* Entry */
    guint packed_count;
    int64_t count;
    int64_t value;
} Group;

typedef struct {
    const Digest *digest;
    uint64_t id;
    uint32_t profile_count;
    GPtrArray *requests;
    GByteArray *request;
    size_t request_bytes; /* uncompressed */
} Packer;

typedef struct {
    PprofWriter writer;
    GHashTable *location_ids; /* by DigestFrame; NULL stands for the mark of a truncated stack */
    GHashTable *mapping_ids;  /* by binary */
} Part;

static void free_group(void *data)
{
    Group *group = data;
    for (size_t i = 0; i < LABEL_COUNT; i++)
        g_free(group->labels[i]);
    g_array_unref(group->entries);
    g_free(group);
}

/* Names that read the same when printable are one series to Pyroscope, so they are one here. */
static Group *find_group(GHashTable *groups, const DigestSample *sample)
{
    const DigestTask *task = sample->task;
    const char *names[LABEL_COUNT] = {*task->process ? task->process : "unknown", task->host,
                                      task->container, task->pod};
    Group *group = g_new(Group, 1);
    *group = (Group){sample->type, .entries = g_array_new(FALSE, FALSE, sizeof(Entry))};
    g_autoptr(GString) key = g_string_new(profile_type_name(sample->type));
    for (size_t i = 0; i < LABEL_COUNT; i++) {
        g_autofree char *cut = g_strdup_printf("%.*s", MAX_LABEL_BYTES, names[i]);
        group->labels[i] = text_printable(cut);
        g_string_append_printf(key, "\n%s", group->labels[i]);
    }
    if (g_hash_table_contains(groups, key->str))
        free_group(group);
    else
        g_hash_table_insert(groups, g_strdup(key->str), group);
    return g_hash_table_lookup(groups, key->str);
}

static bool is_sent(const DigestSample *sample)
{
    return sample->type < G_N_ELEMENTS(types) && sample->value > 0;
}

bool pyroscope_has_use_for(const Digest *digest)
{
    for (guint i = 0; i < digest->samples->len; i++) {
        if (is_sent(digest->samples->pdata[i]))
            return true;
    }
    return false;
}

static GHashTable *group_samples(const Digest *digest)
{
    GHashTable *groups = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, free_group);
    const DigestSample *last = NULL;
    Group *group = NULL;
    for (guint i = 0; i < digest->samples->len; i++) {
        const DigestSample *sample = digest->samples->pdata[i];
        if (!is_sent(sample))
            continue;
        if (!last || last->task != sample->task || last->type != sample->type)
            group = find_group(groups, sample);
        last = sample;
        g_array_append_vals(group->entries, &(Entry){sample->stack, sample->value}, 1);
        group->count += sample->count;
        group->value += sample->value;
    }
    return groups;
}

static int64_t short_string(Part *part, const char *bytes)
{
    g_autofree char *cut = g_strdup_printf("%.*s", MAX_TEXT_BYTES, bytes);
    return pprof_string(&part->writer, cut);
}

static uint64_t mapping_of(Part *part, const char *binary)
{
    uint64_t id = GPOINTER_TO_SIZE(g_hash_table_lookup(part->mapping_ids, binary));
    if (!id) {
        Pprof__Mapping *mapping = pprof_add_mapping(&part->writer);
        mapping->path = short_string(part, binary);
        id = mapping->id;
        g_hash_table_insert(part->mapping_ids, (void *)binary, GSIZE_TO_POINTER(id));
    }
    return id;
}

static char *label_of(const DigestFrame *frame)
{
    RecordedBinary binary = {.kind = frame->kind, .path = frame->binary};
    FrameName name = {.function = frame->function, .file = *frame->file ? frame->file : NULL};
    if (!*frame->function && frame->kind == BINARY_ELF)
        name.function = binary_short_name(&binary);
    FrameNaming naming = {.names = &name, .name_count = *name.function ? 1 : 0};
    return frame_label(&(RecordedFrame){.binary = &binary, .naming = naming}, 0);
}

static uint64_t location_of(Part *part, const DigestFrame *frame)
{
    uint64_t id = GPOINTER_TO_SIZE(g_hash_table_lookup(part->location_ids, frame));
    if (id)
        return id;
    g_autofree char *label = frame ? label_of(frame) : g_strdup(LABEL_TRUNCATED);
    Pprof__Function *function = pprof_add_function(&part->writer);
    function->name = short_string(part, label);
    function->file = short_string(part, frame ? frame->file : "");
    Pprof__Location *location = pprof_add_location(&part->writer, 1);
    location->mapping_id = mapping_of(part, frame ? frame->binary : "");
    location->lines[0]->function_id = function->id;
    g_hash_table_insert(part->location_ids, (void *)frame, GSIZE_TO_POINTER(location->id));
    return location->id;
}

static void write_stack(Part *part, const DigestStack *stack, int64_t value)
{
    uint64_t location_ids[MAX_DEPTH];
    Pprof__Sample sample = PPROF__SAMPLE__INIT;
    /* A sample without a frame would be dropped. */
    bool is_cut =
        stack_end_is_truncated(stack->end) || stack->frame_count > MAX_DEPTH || !stack->frame_count;
    for (uint32_t i = 0; i < MIN(stack->frame_count, MAX_DEPTH - (uint32_t)is_cut); i++)
        location_ids[sample.n_location_ids++] = location_of(part, stack->frames[i]);
    if (is_cut)
        location_ids[sample.n_location_ids++] = location_of(part, NULL);
    sample.location_ids = location_ids;
    sample.values = &value;
    sample.n_values = 1;
    pprof_write_sample(&part->writer, &sample);
}

static void finish_part(Part *part, const Group *group, int64_t time_ns, int64_t duration_ns)
{
    Pprof__Measure value = PPROF__MEASURE__INIT, period = PPROF__MEASURE__INIT;
    value.name = pprof_string(&part->writer, types[group->type].measure);
    period.name = pprof_string(&part->writer, types[group->type].period);
    value.unit = period.unit = pprof_string(&part->writer, types[group->type].unit);
    Pprof__Profile rest = PPROF__PROFILE__INIT;
    rest.measures = (Pprof__Measure *[]){&value};
    rest.n_measures = 1;
    rest.realtime_ns = time_ns;
    rest.duration_ns = duration_ns;
    rest.period_measure = &period;
    rest.period = group->type == PROFILE_CPU && group->count > 0 ? group->value / group->count : 1;
    pprof_finish(&part->writer, &rest);
    g_hash_table_unref(part->location_ids);
    g_hash_table_unref(part->mapping_ids);
}

static void end_request(Packer *packer)
{
    if (packer->request)
        g_ptr_array_add(packer->requests,
                        g_byte_array_free_to_bytes(g_steal_pointer(&packer->request)));
    packer->request_bytes = 0;
}

/* Requests that follow each other read as one. */
static void append_series(Packer *packer, const Group *group, ProtobufCBinaryData pprof)
{
    /* Without __delta__, allocations would be taken for running totals. */
    const char *pairs[][2] = {
        {"__delta__", "false"},
        {"__name__", types[group->type].name},
        {"container", group->labels[LABEL_CONTAINER]},
        {"host", group->labels[LABEL_HOST]},
        {"pod", group->labels[LABEL_POD]},
        {"service_name", group->labels[LABEL_SERVICE]},
    };
    Pyroscope__Label labels[G_N_ELEMENTS(pairs)], *listed[G_N_ELEMENTS(pairs)];
    Pyroscope__Series series = PYROSCOPE__SERIES__INIT;
    for (size_t i = 0; i < G_N_ELEMENTS(pairs); i++) {
        pyroscope__label__init(&labels[i]);
        labels[i].name = (char *)pairs[i][0];
        labels[i].value = (char *)pairs[i][1];
        if (*pairs[i][1])
            listed[series.n_labels++] = &labels[i];
    }
    g_autofree char *uuid = g_strdup_printf(
        "%08x-%04x-8000-8000-%04x%08x", (unsigned)(packer->id >> 32), (uint16_t)(packer->id >> 16),
        (uint16_t)packer->id, packer->profile_count++);
    Pyroscope__Profile profile = PYROSCOPE__PROFILE__INIT;
    profile.pprof = pprof;
    profile.uuid = uuid;
    series.labels = listed;
    series.profiles = (Pyroscope__Profile *[]){&profile};
    series.n_profiles = 1;
    Pyroscope__Request request = PYROSCOPE__REQUEST__INIT;
    request.series = (Pyroscope__Series *[]){&series};
    request.n_series = 1;

    packer->request = packer->request ? packer->request : g_byte_array_new();
    guint start = packer->request->len;
    g_byte_array_set_size(packer->request, start + pyroscope__request__get_packed_size(&request));
    pyroscope__request__pack(&request, packer->request->data + start);
}

static bool has_more(const Group *group)
{
    return group->packed_count < group->entries->len;
}

/* The next stack, with the sum of its entries. */
static Entry take_entry(Group *group)
{
    const Entry *entries = (const Entry *)group->entries->data;
    Entry sum = {entries[group->packed_count].stack, 0};
    while (has_more(group) && entries[group->packed_count].stack == sum.stack)
        sum.value += entries[group->packed_count++].value;
    return sum;
}

/* Takes stacks from the group until it is empty or the profile is full. */
static bool pack_part(Packer *packer, Group *group, int64_t time_ns, GError **error)
{
    g_autofree char *pprof = NULL;
    size_t pprof_bytes;
    FILE *stream = open_memstream(&pprof, &pprof_bytes);
    Part part;
    if (!pprof_begin(&part.writer, stream, error)) {
        (void)fclose(stream);
        return false;
    }
    part.location_ids = g_hash_table_new(NULL, NULL);
    part.mapping_ids = g_hash_table_new(g_str_hash, g_str_equal);
    for (int count = 0; count < PYROSCOPE_MAX_SAMPLES && has_more(group) &&
                        part.writer.size_bytes < PYROSCOPE_MAX_BYTES / 2;
         count++) {
        Entry entry = take_entry(group);
        write_stack(&part, entry.stack, entry.value);
    }
    size_t size_bytes = part.writer.size_bytes + PROFILE_OVERHEAD_BYTES;
    finish_part(&part, group, time_ns, packer->digest->end_ns - packer->digest->start_ns);
    (void)fclose(stream);
    if (packer->request_bytes + size_bytes > PYROSCOPE_MAX_BYTES)
        end_request(packer);
    packer->request_bytes += size_bytes;
    append_series(packer, group, (ProtobufCBinaryData){pprof_bytes, (uint8_t *)pprof});
    return true;
}

static int compare_stacks(const void *a, const void *b)
{
    uint64_t left = ((const Entry *)a)->stack->hash, right = ((const Entry *)b)->stack->hash;
    return (left > right) - (left < right);
}

GPtrArray *pyroscope_requests(const Digest *digest, uint64_t id, GError **error)
{
    g_autoptr(GPtrArray) requests = g_ptr_array_new_with_free_func((GDestroyNotify)g_bytes_unref);
    g_autoptr(GHashTable) groups = group_samples(digest);
    g_autoptr(GList) keys = g_list_sort(g_hash_table_get_keys(groups), (GCompareFunc)strcmp);
    Packer packer = {.digest = digest, .id = id, .requests = requests};
    bool is_packed = true;
    for (const GList *key = keys; key; key = key->next) {
        Group *group = g_hash_table_lookup(groups, key->data);
        g_array_sort(group->entries, compare_stacks);
        /* Pyroscope keeps one profile of a series for each instant. That drops a retry's copy, and
         * would drop all parts but one. */
        for (int64_t time_ns = digest->start_ns; is_packed && has_more(group); time_ns += NS_PER_MS)
            is_packed = pack_part(&packer, group, time_ns, error);
    }
    end_request(&packer);
    return is_packed ? g_steal_pointer(&requests) : NULL;
}
