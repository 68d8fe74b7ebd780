/* A small HTTP(S) client. No message of its own holds a secret. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

/* Any may be NULL. Secrets are read anew for each request, so they can be changed at any time. A
 * file goes before a variable, and a token before a password. */
typedef struct {
    const char *user; /* asks for basic authentication */
    const char *password_file;
    const char *password_variable; /* a name in the environment; NAME_FILE may name a file */
    const char *token_file;        /* a bearer token */
    const char *token_variable;
    const char *ca_file; /* trusted instead of the system's authorities */
} HttpAccess;

/* All is borrowed. Only `url` is needed. */
typedef struct {
    const char *url;
    HttpAccess access;
    const char *const *headers; /* "Name: value", ending in NULL */
    GBytes *body;               /* makes it a POST */
    bool is_sent_once;    /* otherwise, if a kept connection dies unanswered, it is sent again */
    int64_t timeout_ns;   /* for the whole exchange; 0 for 30 s */
    const int *cancelled; /* once g_atomic_int_set() raises it, the request fails in 0.1 s */
    size_t max_bytes;     /* of the response's body, if it is kept; 0 for 1 MB */
    /* If set, it gets the body of a 2xx response piece by piece, instead of the response. */
    bool (*receive)(void *data, const void *bytes, size_t size_bytes, GError **error);
    void *data;
} HttpRequest;

typedef struct {
    int status;
    GString *body;        /* of a failure, only the start */
    char *secret;         /* what was sent, for http_response_describe() to hide */
    char *encoded_secret; /* the same as basic authentication writes it */
} HttpResponse;

/* It keeps connections open between requests. One thread at a time uses it. */
typedef struct HttpClient HttpClient;

/* Fails if this build or this machine has no libcurl. */
HttpClient *http_client_new(GError **error);
void http_client_free(HttpClient *client);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(HttpClient, http_client_free)

/* Any whole answer is a response, whatever its status. Only a GET with neither credentials nor
 * headers follows redirects, and never from https to http. The error names the server. */
HttpResponse *http_send(HttpClient *client, const HttpRequest *request, GError **error);
void http_response_free(HttpResponse *response);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(HttpResponse, http_response_free)

static inline bool http_succeeded(const HttpResponse *response)
{
    return response->status >= 200 && response->status < 300;
}

/* "HTTP 503: the start of the body": one new, printable line. */
char *http_response_describe(const HttpResponse *response);

/* These need no libcurl. */

/* True if it starts with http:// or https://, in any letter case. */
bool http_is_url(const char *text);

/* Refuses other schemes, a missing host, spaces, and a user or password in the URL. */
bool http_check_url(const char *url, GError **error);

/* A new printable copy without a user, a password, a query or a fragment. */
char *http_shown_url(const char *url);

/* A new secret: the first line of `file`, or else `variable`'s value, or else the first line of the
 * file that `variable`_FILE names. *secret is NULL if none of these is set. */
bool http_read_secret(const char *file, const char *variable, char **secret, GError **error);
