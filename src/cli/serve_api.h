/* The routes of `sonde serve`: the viewer's page, and the API of docs/api.md. */
#pragma once

#include "cli/serve_parts.h"
#include "server/server.h"

typedef struct {
    Reader *reader; /* borrowed; its filters hold unless a request gives its own */
    Tracks *tracks; /* a recording's, loaded when first asked for */
    /* These are NULL for a recording. */
    const char *location; /* borrowed */
    char *name;           /* the same without credentials */
    Parts *parts;
} Api;

/* The reader is open, unless there is the `location` of a history. That need not be readable yet.
 */
void api_init(Api *api, Reader *reader, const char *location);
void api_clear(Api *api);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Api, api_clear)

/* Gives the reader its history, unless it has it. */
bool api_open_history(Api *api, GError **error);

/* A RequestHandler for an Api. */
const char *api_handle(void *data, const Request *request, FILE *body, GError **error);
