#include "agent/cast.h"

typedef struct {
    Thread thread;
    int64_t end_ns;
} CastThread;

/* By id. The members own their strings. */
struct Cast {
    char *host;
    GHashTable *processes;
    GHashTable *threads;
    GHashTable *probes;
};

static void free_process(void *data)
{
    g_autofree Process *process = data;
    g_free((char *)process->name);
    g_free((char *)process->command_line);
    g_free((char *)process->container);
    g_free((char *)process->pod);
}

static void free_thread(void *data)
{
    g_free((char *)((CastThread *)data)->thread.name);
    g_free(data);
}

static void free_probe(void *data)
{
    g_free((char *)((Probe *)data)->name);
    g_free(data);
}

Cast *cast_new(const char *host)
{
    Cast *cast = g_new(Cast, 1);
    *cast = (Cast){g_strdup(host), g_hash_table_new_full(NULL, NULL, NULL, free_process),
                   g_hash_table_new_full(NULL, NULL, NULL, free_thread),
                   g_hash_table_new_full(NULL, NULL, NULL, free_probe)};
    return cast;
}

void cast_free(Cast *cast)
{
    g_hash_table_unref(cast->processes);
    g_hash_table_unref(cast->threads);
    g_hash_table_unref(cast->probes);
    g_free(cast->host);
    g_free(cast);
}

static void *find(GHashTable *table, uint32_t id)
{
    return g_hash_table_lookup(table, GUINT_TO_POINTER(id));
}

void cast_set_process(Cast *cast, const Process *process)
{
    Process *copy = g_new(Process, 1);
    *copy = (Process){.pid = process->pid,
                      .start_ns = process->start_ns,
                      .end_ns = process->end_ns,
                      .name = g_strdup(process->name),
                      .command_line = g_strdup(process->command_line),
                      .container = g_strdup(process->container),
                      .pod = g_strdup(process->pod)};
    g_hash_table_insert(cast->processes, GUINT_TO_POINTER(process->id), copy);
}

void cast_set_thread(Cast *cast, const Thread *thread)
{
    const CastThread *known = find(cast->threads, thread->id);
    CastThread *copy = g_new(CastThread, 1);
    *copy = (CastThread){*thread, known ? known->end_ns : 0};
    copy->thread.name = g_strdup(thread->name);
    g_hash_table_insert(cast->threads, GUINT_TO_POINTER(thread->id), copy);
}

void cast_end_thread(Cast *cast, uint32_t thread_id, int64_t end_ns)
{
    CastThread *thread = find(cast->threads, thread_id);
    if (thread)
        thread->end_ns = end_ns;
}

void cast_set_probe(Cast *cast, const Probe *probe)
{
    Probe *copy = g_new(Probe, 1);
    *copy = *probe;
    copy->name = g_strdup(probe->name);
    copy->file = NULL;
    g_hash_table_insert(cast->probes, GUINT_TO_POINTER(probe->id), copy);
}

const Probe *cast_probe(const Cast *cast, uint32_t probe_id)
{
    return find(cast->probes, probe_id);
}

static const DigestTask *describe(const Cast *cast, Digest *digest, const Process *process,
                                  const Thread *thread)
{
    return digest_task(digest, &(DigestTask){cast->host, process->name, process->container,
                                             process->pod, process->command_line, thread->name,
                                             process->pid, thread->tid});
}

const DigestTask *cast_task(const Cast *cast, Digest *digest, uint32_t thread_id)
{
    if (!thread_id)
        return describe(cast, digest, &(Process){0}, &(Thread){0});
    const CastThread *known = find(cast->threads, thread_id);
    const Process *process = known ? find(cast->processes, known->thread.process_id) : NULL;
    return process ? describe(cast, digest, process, &known->thread) : NULL;
}

const DigestTask *cast_process_task(const Cast *cast, Digest *digest, int32_t pid)
{
    const Process *latest = NULL;
    GHashTableIter iterator;
    g_hash_table_iter_init(&iterator, cast->processes);
    for (const Process *process; g_hash_table_iter_next(&iterator, NULL, (void **)&process);) {
        if (process->pid == pid && (!latest || process->start_ns > latest->start_ns))
            latest = process;
    }
    return latest ? describe(cast, digest, latest, &(Thread){0}) : NULL;
}

void cast_forget(Cast *cast, int64_t ended_before_ns)
{
    GHashTableIter iterator;
    g_hash_table_iter_init(&iterator, cast->processes);
    for (const Process *process; g_hash_table_iter_next(&iterator, NULL, (void **)&process);) {
        if (process->end_ns && process->end_ns < ended_before_ns)
            g_hash_table_iter_remove(&iterator);
    }
    g_hash_table_iter_init(&iterator, cast->threads);
    for (const CastThread *known; g_hash_table_iter_next(&iterator, NULL, (void **)&known);) {
        if ((known->end_ns && known->end_ns < ended_before_ns) ||
            !find(cast->processes, known->thread.process_id))
            g_hash_table_iter_remove(&iterator);
    }
}
