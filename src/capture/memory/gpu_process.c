#include "capture/memory/gpu_process.h"

#include "base/cursor.h"
#include "model/memory.h"

#define MAX_DEVICES 256
/* Of each kind, so that a target cannot make these tables grow without end. */
#define MAX_OBJECTS (1 << 20)
#define MAX_THREADS 65536

#define KEY(number) GSIZE_TO_POINTER(number)

typedef struct {
    uint64_t address;
    uint64_t handle;
} HandleMapping;

struct GpuProcess {
    bool is_whole;
    GArray *visible;     /* int32_t; NULL where all are, in the machine's order */
    GHashTable *threads; /* GpuThread by id */
    uint32_t threads_seen;
    GHashTable *devices; /* one more than a context's or a pool's */
    GHashTable *handles; /* their counts of references */
    GSequence *mappings; /* HandleMapping, by address */
    struct {
        uint64_t context;
        uint32_t references;
    } primaries[MAX_DEVICES];
};

static bool is_device(int32_t device)
{
    return device >= 0 && device < MAX_DEVICES;
}

/* A device that is given by its UUID has no number that we know. */
static GArray *parse_visible_devices(const char *list)
{
    GArray *visible = g_array_new(FALSE, FALSE, sizeof(int32_t));
    g_auto(GStrv) items = g_strsplit(list, ",", MAX_DEVICES);
    for (char **item = items; *item; item++) {
        guint64 number;
        bool is_number =
            g_ascii_string_to_unsigned(g_strstrip(*item), 10, 0, MAX_DEVICES - 1, &number, NULL);
        g_array_append_val(visible, (int32_t){is_number ? (int32_t)number : MEMORY_NO_DEVICE});
    }
    return visible;
}

static GArray *read_visible_devices(int32_t pid)
{
    static const char variable[] = "CUDA_VISIBLE_DEVICES=";
    g_autofree char *path = g_strdup_printf("/proc/%d/environ", pid), *bytes = NULL;
    gsize size = 0;
    g_file_get_contents(path, &bytes, &size, NULL);
    for (Cursor environment = cursor_over(bytes, size); cursor_remaining(&environment);) {
        const char *setting = cursor_string(&environment);
        if (g_str_has_prefix(setting, variable))
            return parse_visible_devices(setting + strlen(variable));
    }
    /* A worker that sets its title writes over its first environment. */
    return size && !memchr(bytes, '=', size) ? parse_visible_devices("") : NULL;
}

static void free_thread(void *thread)
{
    g_array_unref(((GpuThread *)thread)->contexts);
    g_free(thread);
}

GpuProcess *gpu_process_new(int32_t pid, bool is_whole)
{
    GpuProcess *process = g_new(GpuProcess, 1);
    *process = (GpuProcess){.is_whole = is_whole,
                            .visible = read_visible_devices(pid),
                            .threads = g_hash_table_new_full(NULL, NULL, NULL, free_thread),
                            .devices = g_hash_table_new(NULL, NULL),
                            .handles = g_hash_table_new(NULL, NULL),
                            .mappings = g_sequence_new(g_free)};
    return process;
}

void gpu_process_free(GpuProcess *process)
{
    g_clear_pointer(&process->visible, g_array_unref);
    g_hash_table_unref(process->threads);
    g_hash_table_unref(process->devices);
    g_hash_table_unref(process->handles);
    g_sequence_free(process->mappings);
    g_free(process);
}

static gboolean is_idle(G_GNUC_UNUSED void *id, void *thread, G_GNUC_UNUSED void *data)
{
    bool was_idle = ((GpuThread *)thread)->is_idle;
    ((GpuThread *)thread)->is_idle = true;
    return was_idle;
}

GpuThread *gpu_process_thread(GpuProcess *process, uint32_t thread_id)
{
    GpuThread *thread = g_hash_table_lookup(process->threads, KEY(thread_id));
    if (!thread) {
        /* Threads come and go. Those that were silent while this many others came are forgotten. */
        if (++process->threads_seen % MAX_THREADS == 0)
            g_hash_table_foreach_remove(process->threads, is_idle, NULL);
        thread = g_new(GpuThread, 1);
        *thread = (GpuThread){g_array_new(FALSE, FALSE, sizeof(uint64_t)),
                              .runtime_device = process->is_whole ? 0 : MEMORY_NO_DEVICE};
        g_hash_table_insert(process->threads, KEY(thread_id), thread);
    }
    thread->is_idle = false;
    return thread;
}

GpuPlace gpu_process_place(const GpuProcess *process, const GpuThread *thread)
{
    const GArray *contexts = thread->contexts;
    uint64_t context = contexts->len ? g_array_index(contexts, uint64_t, contexts->len - 1) : 0;
    if (context)
        return (GpuPlace){context, gpu_process_device_of(process, context, MEMORY_NO_DEVICE)};
    return (GpuPlace){gpu_process_primary(process, thread->runtime_device), thread->runtime_device};
}

int32_t gpu_process_machine_device(const GpuProcess *process, int32_t device)
{
    if (!is_device(device) || (process->visible && (guint)device >= process->visible->len))
        return MEMORY_NO_DEVICE;
    return process->visible ? g_array_index(process->visible, int32_t, device) : device;
}

void gpu_process_assign(GpuProcess *process, uint64_t object, int32_t device)
{
    if (is_device(device) && g_hash_table_size(process->devices) < MAX_OBJECTS)
        g_hash_table_insert(process->devices, KEY(object), GINT_TO_POINTER(device + 1));
}

void gpu_process_forget(GpuProcess *process, uint64_t object)
{
    g_hash_table_remove(process->devices, KEY(object));
}

int32_t gpu_process_device_of(const GpuProcess *process, uint64_t object, int32_t otherwise)
{
    void *value = g_hash_table_lookup(process->devices, KEY(object));
    return value ? GPOINTER_TO_INT(value) - 1 : otherwise;
}

void gpu_process_retain_primary(GpuProcess *process, int32_t device, uint64_t context)
{
    if (!is_device(device))
        return;
    process->primaries[device].context = context;
    process->primaries[device].references++;
    gpu_process_assign(process, context, device);
}

/* Until the driver has named it, a small number stands for it. */
uint64_t gpu_process_primary(const GpuProcess *process, int32_t device)
{
    return is_device(device) ? process->primaries[device].context ?: (uint64_t)device + 1 : 0;
}

bool gpu_process_release_primary(GpuProcess *process, int32_t device)
{
    return is_device(device) && process->primaries[device].references &&
           --process->primaries[device].references == 0 && process->is_whole;
}

void gpu_process_create_handle(GpuProcess *process, uint64_t handle)
{
    if (g_hash_table_size(process->handles) < MAX_OBJECTS)
        g_hash_table_insert(process->handles, KEY(handle), KEY(1));
}

static size_t count_references(const GpuProcess *process, uint64_t handle)
{
    return GPOINTER_TO_SIZE(g_hash_table_lookup(process->handles, KEY(handle)));
}

void gpu_process_retain_handle(GpuProcess *process, uint64_t handle)
{
    size_t count = count_references(process, handle);
    if (count)
        g_hash_table_insert(process->handles, KEY(handle), KEY(count + 1));
}

void gpu_process_release_handle(GpuProcess *process, uint64_t handle, GArray *freed)
{
    size_t count = count_references(process, handle);
    if (count > 1) {
        g_hash_table_insert(process->handles, KEY(handle), KEY(count - 1));
        return;
    }
    g_hash_table_remove(process->handles, KEY(handle));
    g_array_append_val(freed, handle);
}

static int compare_addresses(const void *a, const void *b, G_GNUC_UNUSED void *data)
{
    uint64_t left = ((const HandleMapping *)a)->address,
             right = ((const HandleMapping *)b)->address;
    return (left > right) - (left < right);
}

void gpu_process_map(GpuProcess *process, uint64_t address, uint64_t handle)
{
    if (!count_references(process, handle) ||
        g_sequence_get_length(process->mappings) >= MAX_OBJECTS)
        return;
    HandleMapping *mapping = g_new(HandleMapping, 1);
    *mapping = (HandleMapping){address, handle};
    g_sequence_insert_sorted(process->mappings, mapping, compare_addresses, NULL);
    gpu_process_retain_handle(process, handle);
}

/* A range is unmapped in whole mappings. */
void gpu_process_unmap(GpuProcess *process, uint64_t address, uint64_t size_bytes, GArray *freed)
{
    GSequenceIter *next = g_sequence_search(process->mappings, &(HandleMapping){address - 1, 0},
                                            compare_addresses, NULL);
    while (!g_sequence_iter_is_end(next)) {
        const HandleMapping *mapping = g_sequence_get(next);
        if (mapping->address - address >= size_bytes)
            return;
        gpu_process_release_handle(process, mapping->handle, freed);
        next = g_sequence_iter_next(next);
        g_sequence_remove(g_sequence_iter_prev(next));
    }
}
