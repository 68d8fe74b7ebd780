#include "capture/syscalls/source.h"

#include "base/error.h"
#include "base/lock.h"
#include "capture/bpf/session.h"
#include "capture/syscalls/file_name.h"
#include "capture/syscalls/traits.h"

#define MAX_FILES 100000
#define OTHER_FILES "[other files]"

/* What the calls of a group have in common. It has no padding. */
typedef struct {
    uint64_t file_id;
    uint32_t pid;
    uint32_t tid;
    uint32_t request;
    uint32_t error;
    uint32_t number;
    uint32_t exec_count;
} Likeness;

/* The calls of one drain. Its event's time is the first one's start. */
typedef struct {
    Event event;
    Likeness likeness;
    SystemCalls calls;
} Group;

typedef struct {
    Source source;
    Capture *capture;
    BpfPrograms *programs;
    GHashTable *groups; /* the drain thread's: Group by Likeness */
    GMutex lock;
    GHashTable *files; /* id to interned name, under the lock */
} SyscallSource;

static guint hash_likeness(const void *key)
{
    const Likeness *likeness = key;
    return likeness->file_id +
           31 * (likeness->tid + 31 * (likeness->number + 31 * likeness->request));
}

static gboolean are_alike(const void *a, const void *b)
{
    return memcmp(a, b, sizeof(Likeness)) == 0;
}

static void describe(SyscallSource *source, uint32_t number, uint64_t file_id, SystemCalls *calls)
{
    const char *name = number == SYSCALL_32_BIT ? "[32-bit or invalid]" : system_call_name(number);
    g_autofree char *numbered = name ? NULL : g_strdup_printf("syscall_%u", number);
    calls->name = g_intern_string(name ? name : numbered);
    LOCK_FOR_SCOPE(&source->lock);
    const char *file = g_hash_table_lookup(source->files, GSIZE_TO_POINTER(file_id));
    calls->file = file || !file_id ? file : g_intern_static_string(OTHER_FILES);
}

static void handle_group(void *owner, const Event *event)
{
    SyscallSource *source = owner;
    const Group *group = (const Group *)event;
    Capture *capture = source->capture;
    TaskKey key = {.pid = (int32_t)group->likeness.pid,
                   .tid = (int32_t)group->likeness.tid,
                   .time_ns = event->time_ns};
    TaskThread *thread = key.tid > 0 ? tasks_find(capture->tasks, &key) : NULL;
    if (!thread || thread->process->is_held)
        return;
    SystemCalls calls = group->calls;
    calls.thread_id = tasks_thread_id(capture->tasks, thread);
    describe(source, group->likeness.number, group->likeness.file_id, &calls);
    capture->sink->system_calls(capture->sink, &calls);
}

static void handle_slow_call(void *owner, const Event *event)
{
    SyscallSource *source = owner;
    Capture *capture = source->capture;
    const BpfStackEvent *slow = (const BpfStackEvent *)event;
    TaskThread *thread = bpf_session_thread(capture->bpf, slow);
    if (!thread)
        return;
    const uint64_t *payload = slow->record.payload;
    int64_t duration_ns = (int64_t)(payload[0] & SYSCALL_ID_MASK);
    Stack stack = bpf_session_stack(capture->bpf, thread, slow);
    SystemCalls call = {.start_ns = event->time_ns - duration_ns,
                        .interval_ns = duration_ns,
                        .thread_id = tasks_thread_id(capture->tasks, thread),
                        .error = (int32_t)(payload[0] >> SYSCALL_ID_BITS),
                        .stack = &stack};
    describe(source, payload[1] >> SYSCALL_ID_BITS, payload[1] & SYSCALL_ID_MASK, &call);
    capture->sink->system_calls(capture->sink, &call);
}

static void count_call(SyscallSource *source, const SyscallCall *call)
{
    bool has_failed = call->result < 0 && call->result >= -SYSCALL_MAX_ERROR;
    uint8_t traits = source->programs->bss->syscall_traits[call->number % SYSCALL_NUMBER_LIMIT];
    Likeness likeness = {
        call->record.file_id,           call->pid,    call->tid,       call->request,
        has_failed ? -call->result : 0, call->number, call->exec_count};
    int64_t start_ns = (int64_t)call->start_ns, end_ns = (int64_t)call->record.header.time_ns;
    Group *group = g_hash_table_lookup(source->groups, &likeness);
    if (!group) {
        group = g_new(Group, 1);
        *group = (Group){{start_ns, sizeof *group, handle_group, source},
                         likeness,
                         {.start_ns = start_ns,
                          .request = traits & SYSCALL_CONTROLS ? (int64_t)call->request : -1,
                          .error = (int32_t)likeness.error}};
        g_hash_table_insert(source->groups, &group->likeness, group);
    }
    SystemCalls *calls = &group->calls;
    calls->interval_ns = end_ns - calls->start_ns;
    calls->count++;
    calls->total_ns += end_ns - start_ns;
    calls->max_ns = MAX(calls->max_ns, end_ns - start_ns);
    calls->bytes += traits & SYSCALL_TRANSFERS && !has_failed ? call->result : 0;
}

static void name_file(SyscallSource *source, const SyscallRecord *record, Cursor rest)
{
    LOCK_FOR_SCOPE(&source->lock);
    if (g_hash_table_size(source->files) == MAX_FILES)
        return;
    g_autofree char *name = syscall_file_name(record->kind, rest);
    g_hash_table_insert(source->files, GSIZE_TO_POINTER(record->file_id),
                        (char *)g_intern_string(name));
}

static void read_record(void *owner, Cursor bytes)
{
    SyscallCall call;
    Cursor rest = bytes;
    cursor_copy(&rest, &call.record, sizeof call.record);
    if (call.record.kind != SYSCALL_RECORD_CALL) {
        name_file(owner, &call.record, rest);
        return;
    }
    cursor_copy(&bytes, &call, sizeof call);
    if (!bytes.failed)
        count_call(owner, &call);
}

static gboolean post_group(G_GNUC_UNUSED void *likeness, void *group, void *sequencer)
{
    sequencer_post(sequencer, group);
    return true;
}

/* While the sequencer is behind, the groups go on growing, which takes no memory. */
static void drain(Source *base)
{
    SyscallSource *source = (SyscallSource *)base;
    Sequencer *sequencer = source->capture->sequencer;
    if (!sequencer_is_full(sequencer) || !source->programs->links.end_syscall ||
        g_hash_table_size(source->groups) > MAX_FILES)
        g_hash_table_foreach_steal(source->groups, post_group, sequencer);
}

static bool start(Source *base, GError **error)
{
    SyscallSource *source = (SyscallSource *)base;
    BpfPrograms *programs = source->programs;
    sink_set_number(source->capture->sink, SLOW_SYSCALL_PROPERTY,
                    (int64_t)programs->bss->slow_syscall_ns);
    programs->links.end_syscall = bpf_program__attach(programs->progs.end_syscall);
    if (programs->links.end_syscall)
        programs->links.begin_syscall = bpf_program__attach(programs->progs.begin_syscall);
    return programs->links.begin_syscall || fail_errno(error, "cannot watch system calls");
}

static void stop(Source *base)
{
    BpfPrograms *programs = ((SyscallSource *)base)->programs;
    g_clear_pointer(&programs->links.begin_syscall, bpf_link__destroy);
    g_clear_pointer(&programs->links.end_syscall, bpf_link__destroy);
}

static void free_source(Source *base)
{
    SyscallSource *source = (SyscallSource *)base;
    g_hash_table_unref(source->groups);
    g_hash_table_unref(source->files);
    g_mutex_clear(&source->lock);
    g_free(source);
}

Source *syscall_source_new(Capture *capture, int64_t slow_ns)
{
    SyscallSource *source = g_new(SyscallSource, 1);
    *source = (SyscallSource){
        .source = {start, drain, stop, free_source},
        .capture = capture,
        .programs = bpf_session_programs(capture->bpf),
        .groups = g_hash_table_new_full(hash_likeness, are_alike, NULL, g_free),
        .files = g_hash_table_new(NULL, NULL),
    };
    g_mutex_init(&source->lock);
    syscall_traits_fill(source->programs->bss->syscall_traits);
    source->programs->bss->slow_syscall_ns = slow_ns;
    bpf_session_listen(capture->bpf, BPF_SLOT_SYSCALL,
                       &(BpfListener){"syscalls", handle_slow_call, read_record, source, false});
    return &source->source;
}
