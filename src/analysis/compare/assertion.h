/* A limit on a figure, such as "span:control.p99<2ms". */
#pragma once

#include "analysis/compare/run.h"

typedef struct {
    const char *text; /* borrowed */
    char *subject;
    char comparison[3];
    double limit;
    const char *unit; /* "ns", "B" or "%" where the limit has one; otherwise "" */
} Assertion;

bool assertion_parse(const char *text, Assertion *assertion, GError **error);
void assertion_clear(Assertion *assertion);

typedef struct {
    const Assertion *assertion;
    const Figure *figure; /* NULL if there is none */
    const char *unit;
    double value;
    bool holds;
    char *problem; /* why it fails whatever the value, as a phrase; or NULL */
} Judgement;

GArray *judgements_new(void);

/* Appends a Judgement for each figure that the subject names, or one if there is none. It is an
 * error if the limit is in another unit. */
bool assertion_judge(const Assertion *assertion, const Run *run, GArray *judgements,
                     GError **error);
