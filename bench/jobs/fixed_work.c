/* A fixed amount of sorting, so that a slower machine takes longer. Usage: fixed_work ROUNDS */
#include <stdint.h>
#include <stdlib.h>

#define COUNT 30000

static uint32_t numbers[COUNT];

static int compare(const void *left, const void *right)
{
    uint32_t a = *(const uint32_t *)left, b = *(const uint32_t *)right;
    return (a > b) - (a < b);
}

int main(int argc, char **argv)
{
    uint32_t state = 1;
    for (long rounds = argc > 1 ? strtol(argv[1], NULL, 10) : 1; rounds > 0; rounds--) {
        for (size_t i = 0; i < COUNT; i++)
            numbers[i] = state = state * 1664525 + 1013904223;
        qsort(numbers, COUNT, sizeof *numbers, compare);
    }
    return 0;
}
