#include "capture/scripts/inspector.h"

#include "base/clock.h"
#include "elf/worker.h"

#define TIMEOUT_NS (10 * NS_PER_S)
#define MAX_BINARIES 16384 /* past that, it starts afresh */

struct Inspector {
    uint32_t wanted;
    Worker *worker;
    GHashTable *inspections; /* by binary id; NULL for one without a runtime */
};

static void release(void *inspection)
{
    if (inspection)
        g_rc_box_release(inspection);
}

Inspector *inspector_new(uint32_t wanted)
{
    Inspector *inspector = g_new(Inspector, 1);
    *inspector = (Inspector){wanted, worker_new(RUNTIME_SERVICE),
                             g_hash_table_new_full(NULL, NULL, NULL, release)};
    return inspector;
}

void inspector_free(Inspector *inspector)
{
    g_hash_table_unref(inspector->inspections);
    worker_free(inspector->worker);
    g_free(inspector);
}

static Inspection *ask_worker(Inspector *inspector, const Binary *binary)
{
    g_autoptr(GByteArray) message = g_byte_array_new();
    g_byte_array_append(message, (const uint8_t *)&inspector->wanted, sizeof inspector->wanted);
    g_byte_array_append(message, (const uint8_t *)binary->path, strlen(binary->path) + 1);
    WorkerRequest request = {message->data, message->len, &binary->fd, 1, TIMEOUT_NS};
    g_autoptr(GBytes) reply = worker_call(inspector->worker, &request, NULL);
    if (!reply || g_bytes_get_size(reply) != sizeof(Inspection))
        return NULL;

    Inspection *inspection = g_rc_box_new(Inspection);
    *inspection = *(const Inspection *)g_bytes_get_data(reply, NULL);
    RuntimeFacts *facts = &inspection->facts;
    facts->version[sizeof facts->version - 1] = facts->refusal[sizeof facts->refusal - 1] = '\0';
    if (inspection->runtime >= RUNTIME_COUNT)
        g_clear_pointer(&inspection, release);
    return inspection;
}

Inspection *inspector_inspect(Inspector *inspector, const Binary *binary)
{
    void *key = GUINT_TO_POINTER(binary->id), *inspection = NULL;
    if (!inspector->wanted || binary->kind != BINARY_ELF || binary->fd < 0 ||
        g_hash_table_lookup_extended(inspector->inspections, key, NULL, &inspection))
        return inspection;
    if (g_hash_table_size(inspector->inspections) == MAX_BINARIES)
        g_hash_table_remove_all(inspector->inspections);
    inspection = ask_worker(inspector, binary);
    g_hash_table_insert(inspector->inspections, key, inspection);
    return inspection;
}

bool inspection_load_bias(const Inspection *inspection, const Mapping *mapping, uint64_t *bias)
{
    for (size_t i = 0; i < INSPECTION_MAX_SEGMENTS; i++) {
        uint64_t start = mapping->bias + inspection->code[i].offset;
        uint64_t size = inspection->code[i].size_bytes;
        /* V8 maps the middle of its code again, beside the code that it generates. */
        if (size && start < mapping->end && mapping->start <= start) {
            *bias = start - inspection->code[i].address;
            return true;
        }
    }
    return false;
}

void inspector_rest(Inspector *inspector)
{
    worker_rest(inspector->worker);
}
