/* An annotation as text for people. */
#pragma once

#include "analysis/annotation.h"
#include "cli/page.h"

typedef struct {
    const Profile *profile;
    const char *source_folder; /* or NULL */
    bool shows_all;            /* otherwise only what is near some weight */
} AnnotateOptions;

void annotate_print(const Annotations *annotations, const AnnotateOptions *options,
                    const Page *page);
