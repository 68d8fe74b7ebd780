/* Follows a wait to the thread that ended it, or that held the CPU, and says what that one did. */
#pragma once

#include "analysis/why/parts.h"

/* Where the story ends with a thread that was running. */
typedef struct {
    Turn turn;        /* that thread's, during the wait */
    const char *lead; /* the story up to the function; NULL if it ends otherwise */
    bool lacks_function;
} StoryEnd;

/* Sets the part's `meanwhile`, if its culprit is a thread of the target. */
StoryEnd meanwhile_tell(Part *part, Inquiry *inquiry, const Entry *wait);

/* Ends a story that lacked a function with one that other samples gave. */
void meanwhile_name_function(Part *part, Inquiry *inquiry, const char *lead, const Growth *growth);
