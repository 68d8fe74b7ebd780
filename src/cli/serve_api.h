/* The routes of `sonde serve`: the viewer's page, and the API of docs/api.md. */
#pragma once

#include "cli/reader.h"
#include "server/server.h"
#include "view/tracks.h"

typedef struct {
    const Reader *reader; /* its filters hold unless a request gives its own */
    Tracks *tracks;       /* loaded when first asked for; the caller frees them */
} Api;

/* A RequestHandler for an Api. */
const char *api_handle(void *data, const Request *request, FILE *body, GError **error);
