/* One key of the configuration: what it takes, and where its value goes. */
#pragma once

#include "agent/config/document.h"

typedef enum {
    VALUE_SWITCH, /* bool */
    VALUE_NUMBER, /* these three go into an integer of 32 or 64 bits */
    VALUE_DURATION,
    VALUE_SIZE,
    VALUE_SHARE,  /* a double, from a percentage */
    VALUE_CHOICE, /* an enum: the index of one of `names` */
    VALUE_SET,    /* a uint32_t with a bit for each of `names` */
    VALUE_TEXT,   /* a new string, or NULL for an empty one */
    VALUE_URL,
    VALUE_TEXTS, /* a new GStrv */
    VALUE_RULES, /* left to the caller */
} ValueKind;

typedef struct {
    const char *path;
    ValueKind kind;
    size_t offset; /* of its field */
    size_t size_bytes;
    const char *initial; /* as YAML; NULL for nothing */
    const char *least;
    const char *most;
    bool takes_zero; /* though it lies outside the range */
    bool holds_urls; /* in a list of texts */
    const char *const *names;
    const char *pattern; /* that all of a text must match, and the same in words; or NULL */
    const char *form;
} Key;

/* Fills the key's field of `record`, which starts as zeroes. */
bool value_read(const Key *key, const Node *node, void *record, GError **error);

/* Appends a space and the YAML of a node that value_read() took. */
void value_show(const Key *key, const Node *node, GString *text);

/* Fails unless it is an HTTP(S) URL without credentials, which the error never quotes. */
bool value_check_url(const char *url, GError **error);

/* Sets an error about a line, unless that is 0, and gives false. */
bool refuse_line(GError **error, int line, const char *format, ...) G_GNUC_PRINTF(3, 4);

/* A new copy of a user's text that is fit for a message: short, and without passwords. */
char *value_quote(const char *text);

#define CREDENTIALS_ADVICE                                                                         \
    "Credentials come from password_file or token_file, or from SONDE_CLICKHOUSE_PASSWORD, "       \
    "SONDE_PYROSCOPE_PASSWORD, SONDE_PYROSCOPE_TOKEN or SONDE_CONFIG_TOKEN in the environment."
