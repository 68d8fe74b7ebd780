/* A blob is one piece of the JVM's generated code. An nmethod is the blob of a compiled method. */
#pragma once

#include "runtimes/jvm/hotspot.h"

typedef enum {
    BLOB_INTERPRETER,
    BLOB_COMPILED,
    BLOB_NATIVE_WRAPPER, /* an nmethod without scopes */
    BLOB_ADAPTER,        /* between the interpreter's calling convention and the compilers' */
    BLOB_UPCALL,         /* by which native code calls Java through java.lang.foreign */
    BLOB_CONTINUATION,   /* stubs that bring a virtual thread's frames back from the heap */
    BLOB_STUB,
} BlobKind;

typedef struct {
    uint64_t start;
    uint64_t end;
} Extent;

/* What tells a blob from another that later has its address. */
typedef struct {
    uint64_t name;
    uint64_t size_bytes;
    uint64_t compile_id; /* of an nmethod */
} BlobIdentity;

typedef struct {
    uint64_t start;
    uint64_t end;
    BlobIdentity identity;
    BlobKind kind;
    HotspotText name;
    uint64_t code;         /* the address of its first instruction */
    uint64_t prologue_end; /* likewise; 0 if the JVM does not say */
    uint32_t frame_bytes;  /* with the return address; 0 if that varies */

    /* Of an nmethod. */
    uint64_t method;
    uint64_t stubs;              /* where those begin through which it calls; they have no frame */
    uint64_t deoptimisers[2];    /* return addresses that stand in for the original one, */
    uint32_t original_pc_offset; /* which is then this far above the stack pointer */
    Extent places;               /* its tables; see scopes.c */
    Extent scopes;
    Extent metadata;
    uint64_t oop_maps;
} Blob;

static inline bool blob_is_nmethod(const Blob *blob)
{
    return blob->kind == BLOB_COMPILED || blob->kind == BLOB_NATIVE_WRAPPER;
}

static inline bool blob_is_in_stubs(const Blob *blob, uint64_t address)
{
    return blob->kind == BLOB_COMPILED && address >= blob->stubs;
}

bool blob_read(const Hotspot *hotspot, uint64_t start, Blob *blob);

/* False if its memory cannot be read, since nothing has then taken its place. */
bool blob_is_replaced(const Hotspot *hotspot, const Blob *blob);
