/* Records the calls of one family of functions by uprobes, the heap's or the GPU's. It keeps the
 * probes on the target's processes, joins each call to its stack and thread, and holds what the
 * family makes of it until its turn has come. */
#pragma once

#include "capture/bpf/programs.h"
#include "capture/memory/known_function.h"
#include "capture/memory/table.h"
#include "capture/memory/waiting_stacks.h"
#include "capture/trace/attacher.h"
#include "wire/memory.h"

/* Detaching is for good, so a process may spend this much in a burst, as when it starts. */
#define PROBER_ALLOWANCE_NS ((double)NS_PER_S)

#define PROBER_AGENT_NAME "the memory profile"

typedef struct Prober Prober;

typedef struct {
    uint32_t id;
    TaskKey key; /* with the time of its last call */
    /* How long its probes may yet take. It starts with an allowance, and earns the budget. */
    double credit_ns;
    bool is_given_up;
    void *state; /* the family's own, or NULL */
} ProbedProcess;

/* One step that a call makes. */
typedef struct {
    BpfCall record;
    Function *function; /* its `purpose` is its KnownFunction */
    ProbedProcess *process;
    uint32_t thread_id;
    Stack *stack;  /* from its caller on; NULL where none was taken */
    bool is_entry; /* this step is the call's beginning, which only some have */
} ProbedCall;

/* Apart from `prepare`, these run on the sequencer's thread. */
typedef struct {
    const char *flag;
    const char *subject; /* "heap", in the names of properties and losses */
    const KnownFunction *functions;
    const char *required_name; /* a file without this one is left alone; may be NULL */
    /* Chooses a function's programs and sites. */
    void (*prepare)(const BpfPrograms *programs, Function *function);
    /* Whether the call has a step at its entry, as well as one at its return. */
    bool (*begins_with_step)(const ProbedCall *call);
    /* Comes as soon as a call does, for the governor. */
    void (*charge)(Prober *prober, const ProbedCall *call);
    /* Comes for each step, in time order. */
    void (*apply)(Prober *prober, const ProbedCall *call, int64_t time_ns);
    void (*free_state)(void *state);
} CallFamily;

extern const CallFamily heap_family;
extern const CallFamily gpu_family;

/* What a family may use. */
struct Prober {
    const CallFamily *family;
    Capture *capture;
    const MemoryOptions *options;
    BpfPrograms *programs;
    MemoryTable *table;
    Attacher *attacher;
    const char *name; /* for messages */
    int64_t hit_cost_ns;
    bool has_probed; /* atomic: some file had the family's functions */
};

/* Call it as the source starts. It borrows all. */
Prober *prober_new(const CallFamily *family, Capture *capture, const MemoryOptions *options,
                   WaitingStacks *stacks, int64_t hit_cost_ns);

/* Adds its events to `fds`, for the caller to close. */
void prober_free(Prober *prober, int64_t end_ns, GArray *fds);

/* These two are for the drain thread. */
void prober_post(Prober *prober, const BpfCall *call);
void prober_drain(Prober *prober);

/* Takes a call's cost from its process's credit. False once that has run out. */
bool prober_spend(const Prober *prober, const ProbedCall *call);

static inline unsigned prober_shape_of(const Function *function)
{
    return ((const KnownFunction *)function->purpose)->shape;
}

/* For `prepare`: keeps the sites that have one of these roles. */
void prober_keep_sites(Function *function, SiteRoles roles);

/* The call's stack, or an empty one that says that there is none. */
static inline Stack probed_call_stack(const ProbedCall *call)
{
    return call->stack ? *call->stack : (Stack){.end = STACK_NOT_TAKEN};
}
