/* A library to load and unload. Copies differ only in NAME, so they get the same addresses. */
#include <sonde.h>

#define QUOTE(word) #word
#define TEXT(word) QUOTE(word)

static __attribute__((noinline)) void NAME(void)
{
    SONDE_SCOPE("span-" TEXT(NAME));
}

void work(void);
void work(void)
{
    NAME();
}
