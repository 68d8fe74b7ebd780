/* A YAML text as a tree in which each node knows its line. Aliases and merge keys are resolved. */
#pragma once

#include <glib.h>
#include <stdbool.h>

#define DOCUMENT_MAX_BYTES (1 << 20)

typedef enum {
    NODE_NULL,
    NODE_SCALAR,
    NODE_LIST,
    NODE_MAP,
} NodeKind;

typedef struct {
    NodeKind kind;
    int line;         /* from 1; 0 for a node that came from no text */
    char *text;       /* never NULL */
    GPtrArray *items; /* of a list; a map's keys and values alternate */
    size_t weight;    /* about how many bytes it would take with its aliases written out */
} Node;

typedef struct {
    const Node *root; /* never NULL */
    GPtrArray *nodes;
} Document;

/* Its errors start with "line N: ". */
Document *document_parse(const char *text, size_t size_bytes, GError **error);
void document_free(Document *document);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Document, document_free)
