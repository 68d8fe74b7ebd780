/* What the bpf back end's sources share: the programs, their ring and the kernel's unwind tables.
 *
 * To add a source: give it a BpfSlot, a program in sonde.bpf.c, a flag in BackendOptions by which
 * programs.c loads that, and a constructor in sources.h. */
#pragma once

#include "capture/bpf/stack_reader.h"

BpfPrograms *bpf_session_programs(const BpfSession *session);

typedef struct {
    const char *loss_source; /* under which the slot's dropped records are counted */
    /* On the sequencer's thread, with a BpfStackEvent. */
    void (*handle_stack)(void *owner, const Event *event);
    /* On the drain thread, with each whole BPF_RECORD_OWN. NULL where the slot sends none. */
    void (*read_record)(void *owner, Cursor record);
    void *owner;
    bool comes_in_bursts; /* its unfinished stacks are cut short while the sequencer is crowded */
} BpfListener;

/* Call it before the session starts. */
void bpf_session_listen(BpfSession *session, BpfSlot slot, const BpfListener *listener);

/* These two are for the sequencer's thread. NULL for a thread that is not to be recorded. */
TaskThread *bpf_session_thread(BpfSession *session, const BpfStackEvent *event);

/* The event's stack, checked and finished; valid until the next stack. */
Stack bpf_session_stack(BpfSession *session, const TaskThread *thread, const BpfStackEvent *event);
