#include "agent/config/spelling.h"

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

#define MAX_LENGTH 48

static bool is_same(char one, char other)
{
    return g_ascii_tolower(one) == g_ascii_tolower(other);
}

/* How many letters must be added, dropped, changed, or swapped with their neighbour. */
static size_t count_slips(const char *word, const char *name)
{
    size_t rows = strlen(word), columns = strlen(name);
    if (rows > MAX_LENGTH || columns > MAX_LENGTH)
        return SIZE_MAX;
    size_t slips[MAX_LENGTH + 1][MAX_LENGTH + 1];
    for (size_t i = 0; i <= rows; i++) {
        for (size_t j = 0; j <= columns; j++) {
            if (!i || !j) {
                slips[i][j] = i + j;
                continue;
            }
            size_t least = MIN(slips[i - 1][j], slips[i][j - 1]) + 1;
            least = MIN(least, slips[i - 1][j - 1] + !is_same(word[i - 1], name[j - 1]));
            if (i > 1 && j > 1 && is_same(word[i - 1], name[j - 2]) &&
                is_same(word[i - 2], name[j - 1]))
                least = MIN(least, slips[i - 2][j - 2] + 1);
            slips[i][j] = least;
        }
    }
    return slips[rows][columns];
}

const char *spelling_nearest(const char *word, const char *const *names)
{
    const char *nearest = NULL;
    size_t limit = strlen(word) <= 4 ? 2 : strlen(word) <= 12 ? 3 : 4;
    for (; *names; names++) {
        size_t slips = count_slips(word, *names);
        if (slips < limit) {
            nearest = *names;
            limit = slips;
        }
    }
    return nearest;
}
