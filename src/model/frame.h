/* A frame is a place in a binary; its names say which functions are there. */
#pragma once

#include <stddef.h>
#include <stdint.h>

#include "model/binary.h"

typedef struct {
    Binary *binary; /* borrowed */
    /* See BinaryKind. It always lies inside the instruction that was running: for a caller it is
     * the return address less one, so nothing that names a frame adjusts it. */
    uint64_t offset;
} Frame;

typedef struct {
    const char *function; /* demangled, in any bytes */
    const char *file;     /* NULL where unknown */
    uint32_t line;        /* 0 where unknown */
    const char *home;     /* the file that defines the function, or NULL, which stands for `file` */
} FrameName;

/* How much is known of a frame. The values are stored in recordings. */
typedef enum {
    NAMING_NONE = 0,   /* not looked up, or the binary was unreadable */
    NAMING_BOUNDS = 1, /* no symbol: named "liblzma.so.5+0x1a2b0", after its function's start */
    NAMING_SYMBOL = 2, /* named from a symbol table */
    NAMING_SOURCE = 3, /* with files, lines and inlined functions */
} NamingLevel;

typedef struct {
    NamingLevel level;
    uint64_t address;       /* ELF: the link-time address, by which a debug file can name it */
    const char *symbol;     /* the linkage name of the outermost function, or NULL */
    const FrameName *names; /* innermost inlined function first */
    size_t name_count;
} FrameNaming;
