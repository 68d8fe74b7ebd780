/* An event that the kernel can count or sample, as perf's -e names it. */
#pragma once

#include <linux/perf_event.h>

#include "model/event.h"

typedef enum {
    EVENT_HARDWARE,   /* of a CPU's PMU, or another that follows threads */
    EVENT_SOFTWARE,   /* counted by the kernel */
    EVENT_TRACEPOINT, /* likewise */
    EVENT_MACHINE,    /* of a memory controller, say, which cannot tell whose work it counts */
} EventKind;

/* An event has several where a machine has two kinds of core, or a PMU for each memory channel. */
typedef struct {
    uint32_t type;
    uint64_t config[3];
    char *cpus; /* those on which it can be opened, as "0-3"; NULL for any */
} EventCode;

/* Where a field lies in a tracepoint's record. */
typedef struct {
    char *name;
    FieldKind kind;
    uint32_t offset;
    uint32_t size;
    bool is_bytes;    /* a text that is shown in hexadecimal */
    bool is_indirect; /* the field only says where the text lies */
    bool is_relative; /* and counts from its own end */
} EventField;

typedef struct {
    char *name;          /* as typed */
    const char *generic; /* its usual name, if the kernel or a core's PMU names it; else NULL */
    EventKind kind;
    GArray *codes;  /* EventCode */
    GArray *fields; /* EventField */
    double scale;   /* of a count, to give `unit` */
    char *unit;     /* NULL for a plain count */
    bool excludes_user;
    bool excludes_kernel;
    bool joins_previous; /* in braces with the event before it, and so counted at the same times */
    /* A tracepoint that the kernel also hands to the thread it is about, from whichever thread
     * passes it. */
    bool crosses_threads;
    int precision;
    uint64_t period;       /* 0 if not given */
    uint64_t frequency_hz; /* likewise */
    char *filter;          /* a tracepoint's, or NULL */
} EventSpec;

EventSpec *event_spec_new(const char *name);
void event_spec_free(EventSpec *spec);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(EventSpec, event_spec_free)

/* A new array that owns its EventSpecs. */
GPtrArray *event_specs_new(void);

/* The result is valid until the next is added. */
EventCode *event_spec_add_code(EventSpec *spec, uint32_t type, const char *cpus);

/* What identifies the event to perf_event_open(). */
struct perf_event_attr event_spec_attributes(const EventSpec *spec, const EventCode *code);

bool event_spec_is_clock(const EventSpec *spec);

/* True if leaving out the kernel would leave nothing of it. */
bool event_spec_needs_kernel(const EventSpec *spec);

/* Why the kernel refused it with this errno, as a phrase; NULL if that is not the event's fault. */
const char *event_spec_explain(const EventSpec *spec, int number);

/* "fd, buf, count", as a new string. */
char *event_spec_list_fields(const EventSpec *spec);

/* Sets a tracepoint's filter on a descriptor of it, if it has one. */
bool event_spec_apply_filter(const EventSpec *spec, int fd, GError **error);

/* One line of `sonde stat --list`. */
typedef void (*EventVisitor)(void *data, const char *name, const char *remark);
