#include "capture/memory/owners.h"

struct MemoryOwner {
    MemoryChange identity; /* its stack is `stack` */
    Stack *stack;
    MemoryAmount held;
    MemoryAmount unreported[MEMORY_HELD]; /* by action */
};

struct MemoryOwners {
    Sink *sink;
    bool sums;
    int64_t latest_ns;
    GHashTable *owners; /* a set */
};

static guint hash_identity(const void *key)
{
    const MemoryChange *identity = key;
    return stack_hash(&identity->stack) + identity->thread_id * 0x9e3779b1;
}

static gboolean identities_equal(const void *a, const void *b)
{
    const MemoryChange *left = a, *right = b;
    return left->thread_id == right->thread_id && left->kind == right->kind &&
           left->device == right->device && stacks_equal(&left->stack, &right->stack);
}

static void free_owner(void *owner)
{
    stack_free(((MemoryOwner *)owner)->stack);
    g_free(owner);
}

MemoryOwners *memory_owners_new(Sink *sink, bool sums)
{
    MemoryOwners *owners = g_new(MemoryOwners, 1);
    *owners = (MemoryOwners){
        sink, sums, 0, g_hash_table_new_full(hash_identity, identities_equal, free_owner, NULL)};
    return owners;
}

void memory_owners_free(MemoryOwners *owners)
{
    g_hash_table_unref(owners->owners);
    g_free(owners);
}

MemoryOwner *memory_owners_find(MemoryOwners *owners, const MemoryChange *change)
{
    MemoryOwner *owner = g_hash_table_lookup(owners->owners, change);
    if (!owner) {
        owner = g_new(MemoryOwner, 1);
        *owner = (MemoryOwner){.identity = *change, .stack = stack_copy(&change->stack)};
        owner->identity.stack = *owner->stack;
        g_hash_table_add(owners->owners, owner);
    }
    return owner;
}

static void tell(MemoryOwners *owners, MemoryOwner *owner, MemoryAction action, MemoryAmount amount,
                 int64_t time_ns)
{
    if (!amount.count && !amount.bytes)
        return;
    owner->identity.time_ns = owners->latest_ns = MAX(owners->latest_ns, time_ns);
    owner->identity.action = action;
    owner->identity.amount = amount;
    owners->sink->memory(owners->sink, &owner->identity);
}

void memory_owners_change(MemoryOwners *owners, MemoryOwner *owner, MemoryAction action,
                          MemoryAmount amount, int64_t time_ns)
{
    memory_amount_add(&owner->held, amount, memory_action_sign(action));
    if (owners->sums)
        memory_amount_add(&owner->unreported[action], amount, 1);
    else
        tell(owners, owner, action, amount, time_ns);
}

void memory_owners_empty(MemoryOwners *owners, MemoryAction action, int64_t time_ns)
{
    GHashTableIter iterator;
    g_hash_table_iter_init(&iterator, owners->owners);
    for (MemoryOwner *owner; g_hash_table_iter_next(&iterator, (void **)&owner, NULL);)
        memory_owners_change(owners, owner, action, owner->held, time_ns);
}

void memory_owners_report(MemoryOwners *owners, int64_t time_ns, bool restates)
{
    GHashTableIter iterator;
    g_hash_table_iter_init(&iterator, owners->owners);
    for (MemoryOwner *owner; g_hash_table_iter_next(&iterator, (void **)&owner, NULL);) {
        for (MemoryAction action = 0; action < MEMORY_HELD; action++) {
            tell(owners, owner, action, owner->unreported[action], time_ns);
            owner->unreported[action] = (MemoryAmount){0};
        }
        if (!owner->held.count && !owner->held.bytes)
            g_hash_table_iter_remove(&iterator);
        else if (restates)
            tell(owners, owner, MEMORY_HELD, owner->held, time_ns);
    }
}
