/* A schema's keys, with the nodes that a document gave for them. It borrows those. */
#pragma once

#include "agent/config/keys.h"

typedef struct {
    const Schema *schema;
    const Node **given;  /* for each key; NULL where it is left out */
    GPtrArray *defaults; /* for each key, a Document */
    GPtrArray *skipped;  /* the paths of foreign keys */
} Form;

Form *form_new(const Schema *schema, GError **error);
void form_free(Form *form);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Form, form_free)

/* Forgets what was given before. Fails at a key that the schema lacks. */
bool form_fill(Form *form, const Node *root, GError **error);

/* What was given, or else the default. */
const Node *form_value(const Form *form, size_t index);

/* Reads every value but the rules. */
bool form_read(const Form *form, void *record, GError **error);
