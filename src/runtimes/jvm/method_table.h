/* Names the JVM's Method objects from its memory, and remembers them. */
#pragma once

#include "runtimes/jvm/hotspot.h"
#include "runtimes/jvm/method.h"

/* What was read of a JVM is believed for samples up to this much later. To free a method or its
 * code takes a collection, or two passes of the sweeper, and then something must take its place. */
#define JVM_TRUST_NS 10000000

typedef struct {
    JvmMethod *names;
    uint64_t bytecodes; /* their address */
    uint64_t bytecode_count;
    int64_t first_read_ns;
    int64_t read_ns;
} KnownMethod;

typedef struct {
    const Hotspot *hotspot;
    GHashTable *methods; /* KnownMethod, by address */
    size_t size_bytes;
} MethodTable;

void method_table_init(MethodTable *table, const Hotspot *hotspot);
void method_table_clear(MethodTable *table);

/* The method that was at `address` at that time, or NULL if there is none, or it is new and
 * `may_grow` is false. It is valid until the next call. */
const KnownMethod *method_table_find(MethodTable *table, uint64_t address, int64_t time_ns,
                                     bool may_grow);
