/* For each line of input: "pairs N" makes N small mallocs and frees, and "keep N" allocates N bytes
 * in blocks of 64 to 8,000 that it never frees or touches. It prints its PID at first, and a line
 * after each job. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static void *volatile last_block;

static void make_pairs(long count)
{
    for (long i = 0; i < count; i++) {
        last_block = malloc(16 + i % 8 * 16);
        free(last_block);
    }
}

static void keep(long size_bytes)
{
    for (long i = 0; size_bytes > 0; i++) {
        long block_bytes = 64 + i * 61 % 7937;
        last_block = malloc(block_bytes);
        size_bytes -= block_bytes;
    }
}

int main(void)
{
    char line[64];
    for (printf("%d\n", getpid()); fflush(stdout) == 0 && fgets(line, sizeof line, stdin);
         puts("")) {
        long amount = strtol(line + strcspn(line, " "), NULL, 10);
        line[0] == 'p' ? make_pairs(amount) : keep(amount);
    }
    return 0;
}
