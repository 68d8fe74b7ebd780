/* What has been read of a JVM's code cache and methods, as far as samples have needed it. It stands
 * in for the symbol file that other profilers have the JVM write. */
#pragma once

#include "runtimes/jvm/blob.h"
#include "runtimes/jvm/limits.h"
#include "runtimes/jvm/method_table.h"

typedef struct CodeCache CodeCache;

/* One address in a blob other than the interpreter. */
typedef struct {
    bool has_own_place; /* see scopes_find() */
    bool follows_call;
    size_t frame_count;
    Frame frames[]; /* innermost first */
} Site;

/* Borrows the first two; frames are of `names`. */
CodeCache *code_cache_new(const Hotspot *hotspot, Binary *names, JvmSymbolLimits limits);
void code_cache_free(CodeCache *cache);

/* Sets the time of the sample that the next calls are for. What they give lasts until the next. */
void code_cache_begin(CodeCache *cache, int64_t time_ns);

/* Whether it has turned anything away since it was last refreshed. */
bool code_cache_is_full(const CodeCache *cache);

/* Whether the address is in the memory that the JVM has reserved for code. */
bool code_cache_holds(const CodeCache *cache, uint64_t address);

/* These give NULL for what is not there, cannot be read, or finds no room. */
const Blob *code_cache_blob(CodeCache *cache, uint64_t address);
const Site *code_cache_site(CodeCache *cache, const Blob *blob, uint64_t pc, bool is_return);

/* The same as method_table_find(). */
const KnownMethod *code_cache_method(CodeCache *cache, uint64_t address);
