/* Where a function's weight lies, by source line and by instruction. */
#pragma once

#include "analysis/call_tree.h"
#include "recorder/listing.h"
#include "store/profile.h"

typedef struct {
    int64_t self;  /* the stack ended here, perhaps in code that was inlined here */
    int64_t total; /* also in what this calls; once for a stack, however it recurses */
} Weights;

typedef struct {
    const char *file; /* NULL for code whose line is unknown */
    uint32_t line;
    Weights weights;
} AnnotatedLine;

typedef struct {
    uint64_t address;
    const char *text;    /* NULL for a sampled address that could not be disassembled */
    FrameName source;    /* its place in the function; all zero where unknown */
    const char *inlined; /* the innermost function that was inlined there, or NULL */
    Weights weights;
} AnnotatedInstruction;

typedef struct {
    Function function;
    Weights weights;
    GArray *lines;        /* AnnotatedLine, by file and line; only those with weight */
    GArray *instructions; /* AnnotatedInstruction, by address; none for a script */
    Listing *listing;
} Annotation;

typedef struct {
    int64_t total; /* of the profile */
    CallTree *tree;
    GArray *all; /* Annotation, heaviest first: namesakes and overloads have one each */
} Annotations;

/* `name` is as for function_choice(). Only the heaviest ten are annotated. */
Annotations *annotations_new(const Profile *profile, const char *name, RecordedFiles *files,
                             GError **error);
void annotations_free(Annotations *annotations);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Annotations, annotations_free)
