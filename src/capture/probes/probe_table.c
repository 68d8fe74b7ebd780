#include "capture/probes/probe_table.h"

#include "capture/governor.h"

_Static_assert(GOVERNOR_OFF == CONTROL_OFF, "a verdict is written as a control");

void probe_table_init(ProbeTable *table, Registry *registry, const ProbeOptions *options,
                      int32_t pid, ProbeChannel *channel)
{
    *table = (ProbeTable){.registry = registry,
                          .options = options,
                          .pid = pid,
                          .channel = channel,
                          .slots = g_array_new(FALSE, TRUE, sizeof(ProbeSlot)),
                          .probes = g_ptr_array_new(),
                          .called = g_array_new(FALSE, FALSE, sizeof(uint32_t))};
}

void probe_table_clear(ProbeTable *table)
{
    g_array_unref(table->slots);
    g_ptr_array_unref(table->probes);
    g_array_unref(table->called);
}

static uint32_t last_number(const ProbeTable *table)
{
    return shared_acquire(table->channel->last_probe) % PROBE_LIMIT;
}

void probe_table_reset_controls(ProbeTable *table)
{
    for (uint32_t number = last_number(table); number; number--)
        shared_store(table->channel->controls[number], 0);
}

ProbeSlot *probe_table_learn(ProbeTable *table, uint32_t number)
{
    if (number >= table->slots->len) {
        g_array_set_size(table->slots, number + 1);
        g_ptr_array_set_size(table->probes, number + 1);
    }
    Probe *probe = registry_find(table->registry, table->pid, table->channel, number);
    table->probes->pdata[number] = probe;
    ProbeSlot *slot = &g_array_index(table->slots, ProbeSlot, number);
    *slot = (ProbeSlot){.is_known = true};
    if (probe) {
        slot->id = probe->id;
        slot->kind = probe->kind;
        slot->is_governed = table->options->budget < 1 &&
                            (probe->origin == ORIGIN_HOOK || table->options->governs_manual);
    } else {
        shared_store(table->channel->controls[number], CONTROL_OFF);
    }
    return slot;
}

void probe_table_filter_functions(ProbeTable *table)
{
    /* One that is still being described is learnt with its first record. */
    for (uint32_t last = last_number(table); table->functions_seen < last;) {
        uint32_t number = ++table->functions_seen;
        if (shared_acquire(table->channel->entries[number].kind) == ENTRY_FUNCTION)
            probe_table_slot(table, number);
    }
}

static ProbeLoad load_of(const ProbeTable *table, uint32_t number, uint64_t calls)
{
    const Probe *probe = table->probes->pdata[number];
    uint32_t control = shared_load(table->channel->controls[number]);
    uint32_t own_period = shared_load(table->channel->entries[number].sample_period);
    /* A call that is passed over costs as much as one that is switched off. */
    return (ProbeLoad){.probe = number,
                       .period = MAX(MAX(control, own_period), 1),
                       .calls = calls,
                       .cost_ns = probe->cost_ns};
}

static void charge(ProbeTable *table, GovernorWindow *window)
{
    if (!window->calls)
        window->calls = g_hash_table_new(NULL, NULL);
    for (guint i = 0; i < table->called->len; i++) {
        uint32_t number = g_array_index(table->called, uint32_t, i);
        ProbeSlot *slot = &g_array_index(table->slots, ProbeSlot, number);
        ProbeLoad load = load_of(table, number, slot->calls);
        window->spent_ns += load.calls / load.period * load.cost_ns;
        void *key = GUINT_TO_POINTER(number);
        size_t before = GPOINTER_TO_SIZE(g_hash_table_lookup(window->calls, key));
        g_hash_table_insert(window->calls, key, GSIZE_TO_POINTER(before + slot->calls));
        slot->calls = 0;
    }
    g_array_set_size(table->called, 0);
}

static void judge(ProbeTable *table, GovernorWindow *window, int64_t now_ns)
{
    g_autofree ProbeLoad *loads = g_new(ProbeLoad, g_hash_table_size(window->calls));
    size_t count = 0;
    GHashTableIter iterator;
    g_hash_table_iter_init(&iterator, window->calls);
    for (void *number, *calls; g_hash_table_iter_next(&iterator, &number, &calls);)
        loads[count++] = load_of(table, GPOINTER_TO_UINT(number), GPOINTER_TO_SIZE(calls));
    governor_judge(table->options->budget, now_ns - window->start_ns, loads, count);
    for (const ProbeLoad *load = loads; load < loads + count; load++) {
        if (load->period <= load_of(table, load->probe, 0).period)
            continue;
        shared_store(table->channel->controls[load->probe], load->period);
        registry_govern(table->registry, table->probes->pdata[load->probe], load->period, now_ns);
    }
}

void probe_table_govern(ProbeTable *table, GovernorWindow *window, int64_t now_ns)
{
    if (table->called->len)
        charge(table, window);
    if (window->calls) {
        if (!governor_is_due(table->options->budget, now_ns - window->start_ns, window->spent_ns))
            return;
        judge(table, window, now_ns);
    }
    governor_window_clear(window);
    window->start_ns = now_ns;
}

void governor_window_clear(GovernorWindow *window)
{
    g_clear_pointer(&window->calls, g_hash_table_unref);
    window->spent_ns = 0;
}
