/* Runs generated code, and only then describes it in /tmp/perf-PID.map, whose path it prints. */
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "planted.h"

/* Counts its argument down to zero. */
#ifdef __x86_64__
static const unsigned char loop[] = {0x48, 0xff, 0xcf, 0x75, 0xfb, 0xc3};
#else
static const unsigned loop[] = {0xf1000400, 0x54ffffe1, 0xd65f03c0};
#endif

int main(void)
{
    char *code = mmap(NULL, sizeof loop, PROT_READ | PROT_WRITE | PROT_EXEC,
                      MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    memcpy(code, loop, sizeof loop);
    __builtin___clear_cache(code, code + sizeof loop);
    FOR_CPU_MS (60)
        ((void (*)(long))code)(1000000);

    char path[64];
    snprintf(path, sizeof path, "/tmp/perf-%d.map", getpid());
    FILE *map = fopen(path, "w");
    fprintf(map, "%p %zx superseded\n", code, sizeof loop);
    fprintf(map, "%p %zx JS:*count down\n", code, sizeof loop);
    fclose(map);
    puts(path);
    return 0;
}
