#include "capture/memory/waiting_stacks.h"

#define MAX_WAITING_FRAMES (2 << 20)

typedef struct {
    uint64_t key;
    Stack *stack;
    GList age;
} Waiting;

struct WaitingStacks {
    GHashTable *by_key;
    GQueue ages; /* oldest first */
    size_t frame_count;
};

static uint64_t key_of(int32_t pid, uint64_t number)
{
    return number + pid * UINT64_C(0x9e3779b97f4a7c15);
}

static Stack *take(WaitingStacks *stacks, Waiting *waiting)
{
    Stack *stack = waiting->stack;
    stacks->frame_count -= stack->frame_count + 1;
    g_queue_unlink(&stacks->ages, &waiting->age);
    g_hash_table_remove(stacks->by_key, &waiting->key);
    return stack;
}

WaitingStacks *waiting_stacks_new(void)
{
    WaitingStacks *stacks = g_new0(WaitingStacks, 1);
    stacks->by_key = g_hash_table_new_full(g_int64_hash, g_int64_equal, g_free, NULL);
    return stacks;
}

void waiting_stacks_free(WaitingStacks *stacks)
{
    while (stacks->ages.head)
        stack_free(take(stacks, stacks->ages.head->data));
    g_hash_table_unref(stacks->by_key);
    g_free(stacks);
}

void waiting_stacks_add(WaitingStacks *stacks, int32_t pid, uint64_t number, const Stack *stack)
{
    uint64_t key = key_of(pid, number);
    if (g_hash_table_contains(stacks->by_key, &key))
        return;
    Waiting *waiting = g_new(Waiting, 1);
    *waiting = (Waiting){key, stack_copy(stack), {.data = waiting}};
    g_hash_table_add(stacks->by_key, waiting);
    g_queue_push_tail_link(&stacks->ages, &waiting->age);
    stacks->frame_count += stack->frame_count + 1;
    while (stacks->frame_count > MAX_WAITING_FRAMES)
        stack_free(take(stacks, stacks->ages.head->data));
}

Stack *waiting_stacks_take(WaitingStacks *stacks, int32_t pid, uint64_t number)
{
    Waiting *waiting = g_hash_table_lookup(stacks->by_key, &(uint64_t){key_of(pid, number)});
    return waiting ? take(stacks, waiting) : NULL;
}
