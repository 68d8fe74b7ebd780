/* The elements and links that a GStreamer log names. It never says how they are joined. */
#pragma once

#include "import/importer.h"

typedef struct {
    Element element;
    QueueLevel level; /* a queue's latest, which lasts until its next; all zero at first */
} LoggedElement;

typedef struct {
    Sink *sink;
    GHashTable *elements; /* LoggedElement, by PID and name */
    GHashTable *links;    /* ids, by element and pad */
} LoggedParts;

LoggedParts logged_parts_new(Sink *sink);
void logged_parts_clear(LoggedParts *parts);

/* ELEMENT_FILTER says nothing of its kind; any other is noted. */
LoggedElement *logged_element(LoggedParts *parts, int32_t pid, const char *name, ElementKind kind);

/* The id of the link at that pad, whose other end is unknown. */
uint32_t logged_link(LoggedParts *parts, const LoggedElement *from, const char *pad);

/* Cuts "queue0:src", or GstShark's "queue0_src", after the element, and gives the pad. */
const char *logged_split_pad(char *text);
