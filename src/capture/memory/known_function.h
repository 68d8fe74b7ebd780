/* A row of a family's table of the functions that it probes. The table ends with a NULL name. */
#pragma once

typedef struct {
    const char *name;  /* the linkage name */
    unsigned shape;    /* the family's own enumeration; lower ones are attached first */
    unsigned argument; /* one whose place differs among the functions of a shape */
} KnownFunction;
