/* Script frames: those of an interpreter or a virtual machine, which the recorder names while the
 * target runs, since no file could name them later.
 *
 * Their binary is of kind BINARY_SCRIPT and holds the names, so they pass through any sink as other
 * frames do. Its path is its language in brackets: "[python]". Any thread may call these. */
#pragma once

#include <stdbool.h>

#include "model/frame.h"

typedef enum {
    LANGUAGE_PYTHON,
    LANGUAGE_JAVASCRIPT,
    LANGUAGE_PHP,
    LANGUAGE_LUA,
    LANGUAGE_JAVA,
    LANGUAGE_COUNT, /* also stands for none, or one that this version does not know */
} Language;

/* The function of a frame whose name could not be read. */
#define SCRIPT_UNKNOWN_FUNCTION "[unknown]"

const char *language_name(Language language); /* "python"; NULL for LANGUAGE_COUNT */

/* The language whose binaries have this path. */
Language language_of_path(const char *path);

/* One may serve many processes. Its names are freed with it. */
Binary *script_binary_new(Language language);

/* The frame with this name, which is copied. Equal names give equal frames. An inlined function is
 * a frame of its own. A NULL function gives the unknown frame, and so does any new name once the
 * binary holds 64 MB of them. */
Frame script_frame(Binary *binary, const FrameName *name);

/* Its strings live as long as the frame's binary. */
FrameName script_frame_name(const Frame *frame);

/* For binary_unref(). */
void script_names_free(ScriptNames *names);

/* Names are never taken out. So in a run without end, this replaces a binary that has grown large
 * with an empty one, and then returns true. */
bool script_binary_renew(Binary **binary);
