/* The functions that some patterns match in the files met so far, and their sites. One thread at a
 * time may add files, while any may look up sites. */
#pragma once

#include "capture/trace/plan.h"
#include "model/sink.h"

/* An instruction that one or more functions need a probe on. */
typedef struct {
    uint64_t offset;
    SiteRoles roles;
    Function *entered; /* with SITE_ENTRY */
    GPtrArray *functions;
} SharedSite;

typedef struct {
    Binary *binary;
    Plan *plan;        /* NULL if nothing in it is traced */
    GHashTable *sites; /* SharedSite by offset */
    bool uses_ptrace;
    int64_t used_ns; /* the catalog's own */
} TracedFile;

typedef struct Catalog Catalog;

typedef struct {
    const char *flag;            /* "--trace", for messages */
    const char *const *patterns; /* borrowed */
    guint reserved;              /* this many functions of the limit are taken already */
    int64_t hit_cost_ns;
    int program_fd; /* the BPF program that runs at every site */
    Sink *sink;
    /* If set, the patterns are linkage names, and there is no limit. It may change a file's
     * functions and take some out; they are attached in its order. */
    void (*prepare)(void *data, GPtrArray *functions);
    void *data;
} CatalogOptions;

Catalog *catalog_new(const CatalogOptions *options);
void catalog_free(Catalog *catalog);

const char *catalog_flag(const Catalog *catalog);

/* Fails, once, for a file that would take the matches past the limit; it is then left untraced. */
const TracedFile *catalog_add(Catalog *catalog, Binary *binary, GError **error);

/* For a run without end. It forgets the files that have long been neither added nor in `attached`,
 * a set of TracedFile. It counts as adding. */
void catalog_tidy(Catalog *catalog, GHashTable *attached);

/* NULL if there is no probe of ours there. The binary may be any that holds the same file. */
const SharedSite *catalog_find_site(Catalog *catalog, const Binary *binary, uint64_t offset);

/* Warns of each pattern that has matched nothing. */
void catalog_explain_misses(const Catalog *catalog);
