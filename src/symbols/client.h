/* Asks a worker of SYMBOLS_SERVICE about files and addresses. A request that crashes or stalls the
 * worker is made once more before it fails. */
#pragma once

#include "elf/worker.h"
#include "model/frame.h"
#include "symbols/protocol.h"

/* What an ELF file says of itself and of its debug files. A string is NULL where it says nothing.
 */
typedef struct {
    char *build_id;
    char *soname;
    char *link_name; /* from .gnu_debuglink */
    uint32_t link_crc;
    char *alternate_path; /* from .gnu_debugaltlink */
    char *alternate_id;
    bool has_symtab;
    bool has_dwarf;
    uint32_t crc;           /* with DESCRIBE_CRC */
    uint64_t kernel_anchor; /* with DESCRIBE_KERNEL_ANCHOR */
} FileFacts;

FileFacts *symbols_describe(Worker *worker, int fd, DescribeFlags flags, GError **error);
void file_facts_free(FileFacts *facts);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(FileFacts, file_facts_free)

/* Build ids come from strangers, and go into paths and URLs. */
bool symbols_is_build_id(const char *text);

typedef struct {
    SymbolRequestKind kind;
    uint32_t key; /* from symbols_new_key(); the worker caches by it, so new files need a new key */
    bool with_sources;
    int fds[SYMBOL_FILE_COUNT]; /* the binary or perf map, the debug file, its alternate; or -1 */
    const char *label;          /* "liblzma.so.5", for functions that have no symbol */
} SymbolRequest;

uint32_t symbols_new_key(void);

/* The naming is only lent. Its level is NAMING_NONE if the position is not known as code. */
typedef void (*SymbolReceiver)(const SymbolQuery *query, const FrameNaming *naming, void *data);

/* Sorts `queries`, an array of SymbolQuery, and gives the receiver an answer for each. */
bool symbols_name(Worker *worker, const SymbolRequest *request, GArray *queries,
                  SymbolReceiver receiver, void *data, GError **error);

typedef struct {
    uint64_t address; /* at link time */
    uint32_t size;
    const char *text;
} CodeLine;

/* Appends a CodeLine for each instruction of the function around the query, with its text in
 * `texts`. There are none if the request has no binary, or the function has no known bounds. */
bool symbols_disassemble(Worker *worker, const SymbolRequest *request, const SymbolQuery *query,
                         GArray *code, GStringChunk *texts, GError **error);
