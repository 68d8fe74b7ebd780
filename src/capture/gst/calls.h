/* Pairs one thread's calls across links with their returns, and gives each a Push. All threads of a
 * process must be fed in one order of time. */
#pragma once

#include "capture/gst/lineage.h"
#include "wire/pipeline_channel.h"

typedef struct Call Call;

/* A zeroed one is empty. */
typedef struct {
    uint32_t thread_id; /* set before the first call */
    uint32_t depth;
    uint32_t capacity;
    Call *calls;
    uint32_t caller_id; /* the element that made the last outermost call */
    int64_t free_ns;    /* since when it has been on its own */
    uint32_t hold_subject;
    int64_t hold_ns; /* when a hold began, or 0 */
} CallStack;

/* A cargo's running time is set here. Calls on a slot that has no link are ignored. */
void calls_push(Graph *graph, CallStack *stack, uint32_t slot, Cargo *cargo, int64_t now_ns);
void calls_pull(Graph *graph, CallStack *stack, uint32_t slot, int64_t now_ns);
void calls_send_event(Graph *graph, CallStack *stack, uint32_t slot, PadEventKind kind,
                      int64_t now_ns);

/* `pulled` is NULL unless a pull brought something. */
void calls_return(Graph *graph, CallStack *stack, uint32_t slot, Cargo *pulled, int64_t now_ns);

void calls_hold(CallStack *stack, uint32_t subject, int64_t now_ns);
void calls_release(CallStack *stack, uint32_t subject, int64_t now_ns);

/* Gives up on the open calls, which are known to have lasted until then, and frees the stack. */
void calls_abandon(Graph *graph, CallStack *stack, int64_t until_ns);
