#include "capture/java/jvms.h"

#include "base/clock.h"
#include "base/units.h"
#include "elf/worker.h"
#include "model/script.h"
#include "runtimes/jvm/hotspot.h"
#include "runtimes/jvm/service.h"

#define WORKER_TIMEOUT_NS (10 * NS_PER_S)

typedef struct {
    Mapping library; /* of libjvm.so's code; it holds a reference to the binary */
    ProcessMemory memory;
    Binary *names; /* that `jvm` borrows */
    Jvm *jvm;
    bool was_tried;
    bool was_full;
} Entry;

struct Jvms {
    Tasks *tasks;
    Sink *warnings;
    JvmSymbolLimits limits;
    Worker *worker;
    Binary *names;
    GHashTable *by_pid;
    MemoryBlocks *blocks;
    uint32_t library_id; /* the last that was inspected, */
    GBytes *distances;   /* and the worker's reply */
};

static void free_entry(void *data)
{
    Entry *entry = data;
    g_clear_pointer(&entry->jvm, jvm_free);
    g_clear_pointer(&entry->names, binary_unref);
    binary_unref(entry->library.binary);
    g_free(entry);
}

static Entry *find_entry(const Jvms *jvms, int32_t pid)
{
    return g_hash_table_lookup(jvms->by_pid, GINT_TO_POINTER(pid));
}

static void observe(void *data, int32_t pid, const Mapping *mapping)
{
    Jvms *jvms = data;
    if (!mapping) {
        g_hash_table_remove(jvms->by_pid, GINT_TO_POINTER(pid));
    } else if (g_str_has_suffix(mapping->binary->path, "/libjvm.so") && !find_entry(jvms, pid)) {
        Entry *entry = g_new(Entry, 1);
        *entry = (Entry){.library = *mapping, .memory = process_memory(pid, NULL, 0)};
        entry->memory.blocks = jvms->blocks = jvms->blocks ?: memory_blocks_new();
        binary_ref(mapping->binary);
        g_hash_table_insert(jvms->by_pid, GINT_TO_POINTER(pid), entry);
    }
}

Jvms *jvms_new(Tasks *tasks, Sink *warnings, JvmSymbolLimits limits)
{
    limits.refresh_defer_ns = limits.refresh_defer_ns ?: JVM_DEFAULT_REFRESH_DEFER_NS;
    limits.max_size_bytes = limits.max_size_bytes ?: JVM_DEFAULT_SYMBOL_BYTES;
    Jvms *jvms = g_new(Jvms, 1);
    *jvms = (Jvms){tasks,
                   warnings,
                   limits,
                   worker_new(JVM_SERVICE),
                   script_binary_new(LANGUAGE_JAVA),
                   .by_pid = g_hash_table_new_full(NULL, NULL, NULL, free_entry)};
    tasks_observe(tasks, observe, jvms);
    return jvms;
}

void jvms_free(Jvms *jvms)
{
    g_hash_table_unref(jvms->by_pid);
    g_clear_pointer(&jvms->distances, g_bytes_unref);
    binary_unref(jvms->names);
    worker_free(jvms->worker);
    g_free(jvms->blocks);
    g_free(jvms);
}

static bool find_symbols(Jvms *jvms, const Mapping *library, uint64_t *addresses)
{
    const Binary *binary = library->binary;
    if (binary->id != jvms->library_id) {
        g_clear_pointer(&jvms->distances, g_bytes_unref);
        WorkerRequest request = {"", 1, &binary->fd, binary->fd >= 0, WORKER_TIMEOUT_NS};
        jvms->distances = worker_call(jvms->worker, &request, NULL);
        jvms->library_id = binary->id;
    }
    if (!jvms->distances)
        return false;
    Cursor reply =
        cursor_over(g_bytes_get_data(jvms->distances, NULL), g_bytes_get_size(jvms->distances));
    for (size_t i = 0; i < HOTSPOT_SYMBOL_COUNT; i++)
        addresses[i] = library->bias + cursor_u64(&reply);
    return !reply.failed;
}

/* A JVM that has ended meanwhile is worth no warning. */
static void open_jvm(Jvms *jvms, Entry *entry)
{
    uint64_t addresses[HOTSPOT_SYMBOL_COUNT];
    g_autoptr(GError) error = NULL;
    const char *reason = "it is not HotSpot";
    if (find_symbols(jvms, &entry->library, addresses)) {
        entry->names = binary_ref(jvms->names);
        entry->jvm = jvm_new(&entry->memory.memory, addresses, entry->names, jvms->limits, &error);
        if (!error || (!entry->memory.was_refused &&
                       !script_memory_word(&entry->memory.memory, addresses[0])))
            return;
        reason =
            entry->memory.was_refused ? "reading its memory needs CAP_SYS_PTRACE" : error->message;
    }
    sink_warn(jvms->warnings,
              "the kernel's stacks of a JVM (%s) have no Java frames, because %s. Use %s, or "
              "have it keep frame pointers and write a perf map.",
              entry->library.binary->path, reason,
              tasks_has_roster(jvms->tasks) ? "java.profile.cpu" : "--java");
}

static void warn_of_limit(const Jvms *jvms)
{
    sink_warn(jvms->warnings,
              "some Java stacks are truncated, because a JVM's symbols reached %s. Raise "
              "%s max_symbol_file_size, or lower refresh_defer_duration.",
              units_size(jvms->limits.max_size_bytes).text,
              tasks_has_roster(jvms->tasks) ? "symbol_table.java's" : "--java-symbols");
}

/* Until it runs exec, a child has its parent's code. */
static Entry *find_inherited(const Jvms *jvms, const TaskProcess *process)
{
    Entry *entry = find_entry(jvms, process->parent_pid);
    const Mapping *mapping =
        entry ? address_space_find(process->space, entry->library.start, INT64_MAX) : NULL;
    return mapping && mapping->binary == entry->library.binary ? entry : NULL;
}

Jvm *jvms_find(Jvms *jvms, const TaskProcess *process)
{
    Entry *entry = process->end_ns ? NULL
                                   : find_entry(jvms, process->pid) ?: find_inherited(jvms, process);
    if (!entry || !tasks_may_read(jvms->tasks, process))
        return NULL;
    if (!entry->was_tried)
        open_jvm(jvms, entry);
    entry->was_tried = true;
    if (entry->jvm && !entry->was_full && (entry->was_full = jvm_is_full(entry->jvm)))
        warn_of_limit(jvms);
    return entry->jvm;
}

/* A JVM keeps the names that it began with, which go when the last such JVM does. */
void jvms_tidy(Jvms *jvms)
{
    worker_rest(jvms->worker);
    script_binary_renew(&jvms->names);
}
