/* Guesses what a misspelt word was meant to be. */
#pragma once

/* The one of `names`, which end with NULL, that is within a slip or two of `word`; or NULL. */
const char *spelling_nearest(const char *word, const char *const *names);
