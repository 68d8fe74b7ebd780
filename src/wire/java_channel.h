/* What the Java agent (inject/jvm) puts on its channel (wire/channel.h). */
#pragma once

#include "wire/channel.h"

/* The digit is the version of everything in this file. */
#define JAVA_CHANNEL_NAME "sonde-java-1"
#define JAVA_CHANNEL_VARIABLE "SONDE_JAVA"

/* The agent samples while none is 0. Otherwise it sleeps on the first, as a futex. */
enum {
    JAVA_SETTING_PERIOD_NS,
    JAVA_SETTING_DEPTH,
    JAVA_SETTING_RING_SIZE,
    JAVA_SETTING_CACHE_SIZE,
};

#define JAVA_MAX_FREQUENCY_HZ 1000
#define JAVA_MAX_DEPTH 128
#define JAVA_LEAST_SIZE 64 /* of the ring and of the cache */
#define JAVA_MAX_SIZE 8192

/* Why the agent does not sample. */
typedef enum {
    JAVA_REFUSAL_NONE,
    JAVA_REFUSAL_NOT_HOTSPOT,
    JAVA_REFUSAL_SIGNAL_TAKEN,
    JAVA_REFUSAL_NO_RESOURCES,
} JavaRefusal;

typedef struct {
    Channel channel;
    /* The recorder writes these. */
    uint32_t session;      /* a change makes the agent start afresh */
    uint32_t samples_read; /* `samples_written`, as it was before the last pass */
    /* The agent writes these. The counts never start afresh. */
    uint32_t refusal;
    uint32_t samples_written;
    uint32_t samples_dropped;
    uint32_t threads_without_timer;
    uint32_t periods_missed; /* their thread ended before the kernel's next tick */
} JavaChannel;

/* A message is a record whose subject says how many words it has, and then as many JAVA_RECORD_MORE
 * as those take. */
enum {
    JAVA_RECORD_MORE = RECORD_FIRST_OWN_TYPE,
    JAVA_RECORD_STARTED, /* every thread has its timer; a word says if code was compiled before */
    JAVA_RECORD_SAMPLE,  /* a JavaSample, then its frames or, if the walk failed, the stack's top */
    JAVA_RECORD_METHOD,  /* a JavaMethod, its lines, then class, name and file, each with a NUL */
};

#define JAVA_MAX_COPY_WORDS 8192
#define JAVA_MAX_MESSAGE_WORDS (JAVA_MAX_COPY_WORDS + 8)

/* What x86-64's interpreter keeps its state in, by DWARF number: rax, rbx and r13. */
#define JAVA_OTHER_REGISTERS 0, 3, 13

typedef struct {
    uint64_t pc;
    uint64_t registers[5]; /* the stack pointer, the frame pointer, and those */
    uint32_t periods;      /* more than 1 where the kernel's tick is longer than a period */
    int16_t result;        /* AsyncGetCallTrace's: a count of frames, or why there are none */
    int16_t cpu;
} JavaSample;

/* The failures in which a thread was running Java code, and so has a stack worth copying. */
#define JAVA_RESULT_UNKNOWN_JAVA (-5)
#define JAVA_RESULT_NOT_WALKABLE_JAVA (-6)

/* A frame is a word: the method's id, with the bytecode index above it. */
#define JAVA_METHOD_BITS 48
#define JAVA_METHOD_MASK ((UINT64_C(1) << JAVA_METHOD_BITS) - 1)
#define JAVA_NO_BYTECODE 0xffff

/* The names are empty if the method's class has been unloaded. */
typedef struct {
    uint64_t id;
    uint64_t line_count;
} JavaMethod;

typedef struct {
    uint32_t bytecode_index; /* where the line starts */
    uint32_t line;
} JavaLine;

#define JAVA_MAX_LINES 4096
#define JAVA_MAX_NAME_BYTES 1024
