#include "capture/memory/prober.h"

#include <unistd.h>

#include "capture/bpf/session.h"
#include "capture/memory/sorter.h"
#include "capture/trace/watcher.h"

#define TICK_INTERVAL_NS (100 * NS_PER_MS)
#define COUNTS_INTERVAL_NS NS_PER_S

typedef struct {
    Prober prober;
    const char **names;
    Catalog *catalog;
    WaitingStacks *stacks;
    Sorter *sorter;
    GHashTable *processes; /* ProbedProcess by id, until its end is in the sorter */
    int64_t counted_ns;
    LossCounter unplaced; /* calls of a process that was gone before its mappings were read */
    uint32_t queued;      /* atomic */
    int64_t overwritten;  /* atomic */
    /* The drain thread's. */
    LossCounter dropped;
    int64_t ticked_ns;
} Private;

typedef struct {
    Event event;
    BpfCall call;
} CallEvent;

/* A step, or without a function the end of its process. */
typedef struct {
    ProbedCall call;
    bool has_exited;
    bool keeps_process; /* only its account ends */
} Item;

static void free_process(const Prober *prober, ProbedProcess *process)
{
    if (process->state)
        prober->family->free_state(process->state);
    g_free(process);
}

static void apply_item(void *data, int64_t time_ns, void *untyped)
{
    Prober *prober = data;
    g_autofree Item *item = untyped;
    if (item->call.function) {
        prober->family->apply(prober, &item->call, time_ns);
        g_clear_pointer(&item->call.stack, stack_free);
        return;
    }
    memory_table_end_process(prober->table, item->call.process->id, time_ns, item->has_exited);
    if (!item->keeps_process)
        free_process(prober, item->call.process);
}

static void hold(Private *self, int64_t time_ns, Item contents)
{
    Item *item = g_new(Item, 1);
    *item = contents;
    sorter_add(self->sorter, time_ns, item);
}

static ProbedProcess *find_process(Private *self, const TaskProcess *task, int64_t time_ns)
{
    ProbedProcess *process = g_hash_table_lookup(self->processes, GUINT_TO_POINTER(task->id));
    if (!process) {
        process = g_new(ProbedProcess, 1);
        *process = (ProbedProcess){
            task->id, {task->pid, task->pid, .time_ns = time_ns}, .credit_ns = PROBER_ALLOWANCE_NS};
        g_hash_table_insert(self->processes, GUINT_TO_POINTER(task->id), process);
    }
    double earned_ns = self->prober.options->budget * (double)(time_ns - process->key.time_ns);
    process->credit_ns = MIN(process->credit_ns + MAX(earned_ns, 0), PROBER_ALLOWANCE_NS);
    process->key.time_ns = MAX(process->key.time_ns, time_ns);
    return process;
}

bool prober_spend(const Prober *prober, const ProbedCall *call)
{
    call->process->credit_ns -= (double)(call->record.hits * prober->hit_cost_ns);
    return call->process->credit_ns >= 0 || prober->options->budget >= 1;
}

/* The kernel's stack starts at the probe. Where it had no room for one, the caller is still known.
 */
static Stack *find_callers(Private *self, const BpfCall *record, const TaskProcess *process)
{
    g_autoptr(Stack) whole =
        waiting_stacks_take(self->stacks, (int32_t)record->pid, call_stack_number(record));
    size_t skipped = record->flags & CALL_HAS_LEFT ? 0 : 1;
    if (whole && whole->frame_count > skipped)
        return stack_copy(
            &(Stack){whole->frames + skipped, whole->frame_count - skipped, whole->end});
    StackBuilder *builder = self->prober.capture->stacks;
    stack_builder_begin(builder, process, (int64_t)record->header.time_ns, NULL, 0);
    stack_builder_add(builder, record->return_address - 1);
    Stack caller = stack_builder_end(builder, STACK_NOT_TAKEN);
    return stack_copy(&caller);
}

static void handle_call(void *owner, const Event *event)
{
    Private *self = owner;
    Tasks *tasks = self->prober.capture->tasks;
    const BpfCall *record = &((const CallEvent *)event)->call;
    __atomic_sub_fetch(&self->queued, 1, __ATOMIC_RELAXED);
    TaskKey key = {(int32_t)record->pid, (int32_t)record->tid, .time_ns = event->time_ns};
    if (key.tid <= 0 || key.pid == getpid())
        return;
    TaskThread *thread = tasks_find_running(tasks, &key, record->entry_address);
    const Mapping *mapping =
        address_space_find(thread->process->space, record->entry_address, event->time_ns);
    const SharedSite *site = mapping ? catalog_find_site(self->catalog, mapping->binary,
                                                         record->entry_address - mapping->bias)
                                     : NULL;
    self->unplaced.count += !mapping && thread->process->features & FEATURE_MEMORY;
    if (!site || !site->entered || !task_process_records(thread->process, FEATURE_MEMORY))
        return;

    ProbedCall call = {*record, site->entered, .thread_id = tasks_thread_id(tasks, thread)};
    call.process = find_process(self, thread->process, event->time_ns);
    bool was_given_up = call.process->is_given_up;
    self->prober.family->charge(&self->prober, &call);
    /* The agent would otherwise store the last level as the present one, for months. */
    if (call.process->is_given_up && !was_given_up && self->prober.capture->target->roster)
        hold(self, call.process->key.time_ns,
             (Item){.call.process = call.process, .keeps_process = true});
    if (call.process->is_given_up)
        return;
    call.is_entry = self->prober.family->begins_with_step(&call);
    if (call.is_entry)
        hold(self, (int64_t)record->entered_ns, (Item){.call = call});
    call.is_entry = false;
    call.stack =
        record->flags & CALL_HAS_STACK ? find_callers(self, record, thread->process) : NULL;
    hold(self, event->time_ns, (Item){.call = call});
}

void prober_post(Prober *prober, const BpfCall *call)
{
    Private *self = (Private *)prober;
    if (__atomic_load_n(&self->queued, __ATOMIC_RELAXED) >= prober->options->queue_size) {
        self->dropped.count++;
        __atomic_add_fetch(&self->overwritten, 1, __ATOMIC_RELAXED);
        return;
    }
    __atomic_add_fetch(&self->queued, 1, __ATOMIC_RELAXED);
    /* The queue's size bounds these, so they take little of the sequencer's own limit. */
    CallEvent *event = g_new(CallEvent, 1);
    *event = (CallEvent){{(int64_t)call->header.time_ns, 1, handle_call, self}, *call};
    sequencer_post(prober->capture->sequencer, &event->event);
}

/* An exec leaves the threads as they were. */
static gboolean hold_end(G_GNUC_UNUSED void *id, void *value, void *data)
{
    Private *self = data;
    ProbedProcess *process = value;
    const TaskProcess *task = tasks_find(self->prober.capture->tasks, &process->key)->process;
    bool is_known = task->id == process->id;
    if (is_known && !task->end_ns && task->features & FEATURE_MEMORY)
        return FALSE;
    hold(self, MAX(is_known ? task->end_ns : 0, process->key.time_ns + 1),
         (Item){{.process = process}, !is_known || !task->live_threads, false});
    return TRUE;
}

static void store_counts(const Private *self)
{
    SorterCounts counts = sorter_counts(self->sorter);
    const struct {
        const char *name;
        int64_t value;
    } rows[] = {
        {"dequeued_by_length", counts.dequeued_by_length},
        {"dequeued_by_interval", counts.dequeued_by_interval},
        {"time_backtracked", counts.time_backtracked},
        {"overwritten", __atomic_load_n(&self->overwritten, __ATOMIC_RELAXED)},
        {"pending", counts.pending + __atomic_load_n(&self->queued, __ATOMIC_RELAXED)},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(rows); i++) {
        g_autofree char *key = g_strconcat(self->prober.family->subject, "_", rows[i].name, NULL);
        sink_set_number(self->prober.capture->sink, key, rows[i].value);
    }
}

static void tick(void *owner, const Event *event)
{
    Private *self = owner;
    g_hash_table_foreach_remove(self->processes, hold_end, self);
    capture_count_losses(self->prober.capture, &self->unplaced, event->time_ns);
    sorter_advance(self->sorter, event->time_ns);
    memory_table_tick(self->prober.table, event->time_ns - self->prober.options->sort_interval_ns);
    if (event->time_ns - self->counted_ns >= COUNTS_INTERVAL_NS) {
        self->counted_ns = event->time_ns;
        store_counts(self);
    }
}

void prober_drain(Prober *prober)
{
    Private *self = (Private *)prober;
    capture_count_losses(prober->capture, &self->dropped, clock_now_ns());
    sequencer_post_tick(prober->capture->sequencer, &self->ticked_ns, TICK_INTERVAL_NS, tick, self);
}

void prober_keep_sites(Function *function, SiteRoles roles)
{
    for (guint i = function->sites->len; i--;) {
        if (!(g_array_index(function->sites, Site, i).roles & roles))
            g_array_remove_index(function->sites, i);
    }
}

static int compare_shapes(const void *a, const void *b)
{
    return (int)prober_shape_of(*(Function *const *)a) -
           (int)prober_shape_of(*(Function *const *)b);
}

/* A function gets its id here, so the sink hears of it only if its family says. */
static void prepare(void *data, GPtrArray *functions)
{
    Prober *prober = data;
    const CallFamily *family = prober->family;
    bool is_wanted = !family->required_name;
    for (guint i = functions->len; i--;) {
        Function *function = functions->pdata[i];
        const KnownFunction *known = family->functions;
        while (known->name && !g_str_equal(known->name, function->name))
            known++;
        if (!known->name) {
            g_ptr_array_remove_index(functions, i);
            continue;
        }
        is_wanted |= g_strcmp0(known->name, family->required_name) == 0;
        function->purpose = known;
        function->probe.id = probe_new_id();
        family->prepare(prober->programs, function);
    }
    if (!is_wanted)
        g_ptr_array_set_size(functions, 0);
    if (functions->len)
        __atomic_store_n(&prober->has_probed, true, __ATOMIC_RELAXED);
    g_ptr_array_sort(functions, compare_shapes);
}

static const char **list_names(const KnownFunction *functions)
{
    GPtrArray *names = g_ptr_array_new();
    for (; functions->name; functions++)
        g_ptr_array_add(names, (char *)functions->name);
    g_ptr_array_add(names, NULL);
    return (const char **)g_ptr_array_free(names, FALSE);
}

Prober *prober_new(const CallFamily *family, Capture *capture, const MemoryOptions *options,
                   WaitingStacks *stacks, int64_t hit_cost_ns)
{
    const char *name = target_wording(capture->target, family->flag, PROBER_AGENT_NAME);
    Private *self = g_new(Private, 1);
    *self = (Private){
        .prober = {family, capture, options, bpf_session_programs(capture->bpf),
                   memory_table_new(capture, options, name), .name = name,
                   .hit_cost_ns = hit_cost_ns},
        .names = list_names(family->functions),
        .stacks = stacks,
        .sorter = sorter_new(options->sort_length, options->sort_interval_ns, apply_item, self),
        .processes = g_hash_table_new(NULL, NULL),
        .dropped = {family->subject, clock_now_ns(), 0},
        .unplaced = {family->subject, clock_now_ns(), 0},
    };
    self->catalog = catalog_new(&(CatalogOptions){.flag = name,
                                                  .patterns = self->names,
                                                  .hit_cost_ns = hit_cost_ns,
                                                  .sink = capture->sink,
                                                  .prepare = prepare,
                                                  .data = self});
    self->prober.attacher = attacher_new(capture->target, self->catalog, capture->sink);
    watcher_add(capture->watcher, self->prober.attacher);
    return &self->prober;
}

void prober_free(Prober *prober, int64_t end_ns, GArray *fds)
{
    g_autofree Private *self = (Private *)prober;
    g_hash_table_foreach_remove(self->processes, hold_end, self);
    capture_count_losses(prober->capture, &self->unplaced, end_ns);
    sorter_advance(self->sorter, INT64_MAX);
    store_counts(self);
    sorter_free(self->sorter);
    memory_table_free(prober->table, end_ns);
    g_autoptr(GList) processes = g_hash_table_get_values(self->processes);
    for (const GList *link = processes; link; link = link->next)
        free_process(prober, link->data);
    g_hash_table_unref(self->processes);
    attacher_free(prober->attacher, fds);
    catalog_free(self->catalog);
    g_free(self->names);
}
